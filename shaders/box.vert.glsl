/* A corner of the screen's rectangle round a box. The table is that of occluder.vert.glsl, and
 * `box_margin` is in clip units. */

void main()
{
  int record = (first_instance + gl_InstanceID) * 4;
  mat4 to_world = transpose(mat4(texelFetch(table, table_texel(record), 0),
                                 texelFetch(table, table_texel(record + 1), 0),
                                 texelFetch(table, table_texel(record + 2), 0),
                                 vec4(0.0, 0.0, 0.0, 1.0)));
  vec2 low = vec2(ENDLESS);
  vec2 high = vec2(-ENDLESS);
  vec2 depths = vec2(ENDLESS, -ENDLESS);
  vec4 inside = vec4(-ENDLESS); /* how far it reaches past each side of the view */
  for (int n = 0; n < 8; n++) {
    vec4 world = to_world * vec4(vec3(ivec3(n, n >> 1, n >> 2) & 1) * 2.0 - 1.0, 1.0);
    vec4 clip = world_to_clip * world;
    float own = dot(depth_plane, world);
    depths = vec2(min(depths.x, own), max(depths.y, own));
    inside = max(inside, clip.w + vec4(clip.xy, -clip.xy));
    low = min(low, clip.w > 0.0 ? clip.xy / clip.w : vec2(-1.0));
    high = max(high, clip.w > 0.0 ? clip.xy / clip.w : vec2(1.0));
  }
  bool is_seen = depths.y > clip_range.x && all(lessThan(vec4(0.0), inside));
  depth = clamp(depths.x, clip_range.x, clip_range.y);
  vec2 place = mix(low - box_margin, high + box_margin, corner);
  gl_Position = vec4(is_seen ? clamp(place, -1.0, 1.0) : vec2(-1.0), 0.0, 1.0);
}
