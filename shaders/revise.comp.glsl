/* Makes atlas rows of a cloud from an earlier cloud and a table. draw/atlas.py describes those. */

vec4 from_table(uint index)
{
  return texelFetch(table, table_texel(int(index)), 0);
}

void main()
{
  ivec2 place = ivec2(gl_GlobalInvocationID.xy);
  uint texel = uint(place.y + target_row) * uint(ATLAS_WIDTH) + uint(place.x);
  uint splat = min(texel / uint(splat_texels), uint(count - 1));
  uint low = 0u;
  uint high = uint(run_count);
  while (high - low > 1u) {
    uint middle = (low + high) / 2u;
    if (floatBitsToUint(from_table(middle).x) - uint(FIRST_ID) <= splat) {
      low = middle;
    }
    else {
      high = middle;
    }
  }
  uvec2 run = floatBitsToUint(from_table(low).xy) - uint(FIRST_ID);
  uint origin = run.y + splat - run.x;
  uint within = texel % uint(splat_texels);
  vec4 value;
  if (origin < uint(base_count)) {
    uint index = origin * uint(splat_texels) + within;
    int row = source_row + int(index / uint(ATLAS_WIDTH));
    int column = int(index % uint(ATLAS_WIDTH));
    value = texelFetch(source, ivec3(column, row % source_height, row / source_height), 0);
  }
  else {
    value = from_table(uint(run_count) + (origin - uint(base_count)) * uint(splat_texels) + within);
  }
  imageStore(target, ivec3(place, 0), value);
}
