/* Copies uploaded rows into a table. `span` is the first row, the rows, and the layers. */

void main()
{
  for (int layer = 0; layer < span.z && ROW < span.y; layer++) {
    vec4 texel = texelFetch(lines, line_texel(ROW * span.z + layer), 0);
    imageStore(table, ivec3(place_of(span.x + ROW), layer), texel);
  }
}
