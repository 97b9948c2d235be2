/* Does `Table.taken`. `layers` counts the table's, the replaced ones, and those of `others`. */

void main()
{
  if (ROW >= rows) {
    return;
  }
  ivec2 source = ivec2(texelFetch(sources, line_texel(ROW), 0).xy);
  for (int layer = 0; layer < layers.x; layer++) {
    vec4 texel = vec4(0.0);
    if (source.y < 0 || layer >= layers.y) {
      texel = texelFetch(old, ivec3(place_of(source.x), layer), 0);
    }
    else if (layer < layers.z) {
      texel = texelFetch(others, ivec3(place_of(source.y), layer), 0);
    }
    imageStore(table, ivec3(place_of(ROW), layer), texel);
  }
}
