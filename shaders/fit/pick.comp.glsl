/* Copies `four` columns of a table into one of a single layer. */

void main()
{
  if (ROW < rows) {
    vec4 texel;
    for (int k = 0; k < 4; k++) {
      texel[k] = texelFetch(old, ivec3(place_of(ROW), four[k] / 4), 0)[four[k] % 4];
    }
    imageStore(table, ivec3(place_of(ROW), 0), texel);
  }
}
