/* Copies rows of a table, to be read back. `span` is the first row, the rows, and the layers. */

void main()
{
  for (int layer = 0; layer < span.z && ROW < span.y; layer++) {
    vec4 texel = texelFetch(table, ivec3(place_of(span.x + ROW), layer), 0);
    imageStore(lines, line_texel(ROW * span.z + layer), texel);
  }
}
