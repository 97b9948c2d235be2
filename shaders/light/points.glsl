/* The points that are lit, as draw/light/points.py lays them out. */

struct Point {
  vec3 place;
  vec3 normal; /* unit, to either side */
  float flatness;
  float thickness;
};

/* For a program that takes one point a lane, in rows of ATLAS_WIDTH. */
uint own_index()
{
  return gl_GlobalInvocationID.y * uint(ATLAS_WIDTH) + gl_GlobalInvocationID.x;
}

Point point_of_texels(vec4 first, vec4 second)
{
  Point point;
  point.place = first.xyz;
  point.thickness = first.w;
  point.normal = second.xyz;
  point.flatness = second.w;
  return point;
}

/* In the world. */
Point point_at(uint index)
{
  int height = textureSize(points, 0).y;
  vec4 first = texelFetch(points, array_texel(height, uint(points_row), 2u * index), 0);
  vec4 second = texelFetch(points, array_texel(height, uint(points_row), 2u * index + 1u), 0);
  mat3 linear = mat3(cloud_to_world[0].xyz, cloud_to_world[1].xyz, cloud_to_world[2].xyz);
  vec3 normal = cofactors(linear) * second.xyz;
  float stretch = max(length(normal), 1e-30);
  Point point = point_of_texels(first, second);
  point.place = is_somewhere(first.xyz) ? linear * first.xyz + cloud_to_world[3].xyz : first.xyz;
  point.normal = normal / stretch;
  point.thickness *= abs(dot(linear[0], cross(linear[1], linear[2]))) / stretch;
  return point;
}
