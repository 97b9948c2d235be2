/* A vertex of a mesh that cuts splats. draw/occluders.py describes the table. `viewer` is the
 * eye's position, or with w = 0 its direction. */

void main()
{
  int record = (first_instance + gl_InstanceID) * 4;
  vec4 x = texelFetch(table, table_texel(record), 0);
  vec4 y = texelFetch(table, table_texel(record + 1), 0);
  vec4 z = texelFetch(table, table_texel(record + 2), 0);
  vec4 p = vec4(position, 1.0);
  vec4 world = vec4(dot(x, p), dot(y, p), dot(z, p), 1.0);
  flags = texelFetch(table, table_texel(record + 3), 0);
  depth = dot(depth_plane, world);
  gl_Position = world_to_clip * world;
#ifdef SEE_THROUGH
  world_normal = normal * mat3(cross(y.xyz, z.xyz), cross(z.xyz, x.xyz), cross(x.xyz, y.xyz));
  to_viewer = clearness.viewer.xyz - clearness.viewer.w * world.xyz;
  image_place = uv;
#endif
}
