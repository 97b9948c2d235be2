/* Copies a table into one with more layers. `layers` counts the new one's and the old one's. */

void main()
{
  for (int layer = 0; layer < layers.x && ROW < rows; layer++) {
    ivec3 texel = ivec3(place_of(ROW), layer);
    imageStore(table, texel, layer < layers.y ? texelFetch(old, texel, 0) : vec4(0.0));
  }
}
