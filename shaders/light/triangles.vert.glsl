/* A vertex of a mesh in a shadow map. `casters` has three rows of each copy's matrix. */

void main()
{
  int first = 3 * (first_copy + gl_InstanceID);
  vec4 p = vec4(position, 1.0);
  vec3 world = vec3(dot(texelFetch(casters, table_texel(first), 0), p),
                    dot(texelFetch(casters, table_texel(first + 1), 0), p),
                    dot(texelFetch(casters, table_texel(first + 2), 0), p));
  Map map = map_at(map_index);
  vec3 seen = map.axes * world + map.origin;
  view_depth = seen.z;
  /* Nothing is too far for it, and nothing is too near for a sun. */
  vec2 clip = map.is_parallel ? vec2(0.0, 1.0) : vec2(-map.near, seen.z);
  gl_Position = vec4(seen.xy * (2.0 * map.focal / map.side), clip);
}
