/* The cameras of one lamp's shadow maps, which draw/light/shadow_maps.py puts in `table`. */

struct Map {
  mat3 axes; /* with `origin`, from the world to its view */
  vec3 origin;
  float focal;
  float near;
  float side;
  bool is_parallel;
};

Map map_at(int index)
{
  int first = FIRST_MAP + index * MAP_SIZE;
  vec4 x = table_at(first);
  vec4 y = table_at(first + 1);
  vec4 z = table_at(first + 2);
  vec4 optics = table_at(first + MAP_LENS);
  Map map;
  map.axes = transpose(mat3(x.xyz, y.xyz, z.xyz));
  map.origin = vec3(x.w, y.w, z.w);
  map.focal = optics.x;
  map.near = optics.y;
  map.side = optics.z;
  map.is_parallel = optics.w != 0.0;
  return map;
}

/* A depth as 0..1 for a depth buffer, finest round what the map is aimed at. */
float tested_depth(int index, float depth)
{
  vec2 aim = table_at(FIRST_MAP + index * MAP_SIZE + MAP_AIM).xy;
  return 0.5 + 0.5 * (depth - aim.x) / (abs(depth - aim.x) + aim.y);
}
