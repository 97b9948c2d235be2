/* A vertex of a volume's surface. The table and `viewer` are those of occluder.vert.glsl. */

void main()
{
  int record = (first_instance + gl_InstanceID) * 4;
  vec4 x = texelFetch(table, table_texel(record), 0);
  vec4 y = texelFetch(table, table_texel(record + 1), 0);
  vec4 z = texelFetch(table, table_texel(record + 2), 0);
  vec4 p = vec4(position, 1.0);
  vec4 world = vec4(dot(x, p), dot(y, p), dot(z, p), 1.0);
  handedness = sign(dot(cross(x.xyz, y.xyz), z.xyz));
  face_depth = dot(depth_plane, world);
  to_viewer = clearness.viewer.xyz - clearness.viewer.w * world.xyz;
  gl_Position = world_to_clip * world;
  gl_Position.z = 0.0; /* A face past the clip range still bounds its volume. */
}
