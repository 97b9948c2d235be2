/* Writes the least of each column of a map into a column. Twice that gives the least of all. */

void main()
{
  ivec2 own = ivec2(gl_GlobalInvocationID.xy);
  ivec3 extent = textureSize(source, 0);
  if (own.x < extent.x) {
    int least = floatBitsToInt(ENDLESS);
    for (int y = 0; y < extent.y; y++) {
      least = min(least, texelFetch(source, ivec3(own.x, y, own.y), 0).x);
    }
    imageStore(target, ivec3(0, own), ivec4(least));
  }
}
