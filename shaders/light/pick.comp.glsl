/* Copies one point out of every `spacing`, for which the world's light is worked out. */

void main()
{
  Point point;
  point.place = vec3(ENDLESS);
  point.normal = vec3(0.0);
  point.flatness = 0.0;
  point.thickness = 0.0;
  for (int k = 0; k < spacing && !is_somewhere(point.place); k++) {
    int index = int(own_index()) * spacing + (k + spacing / 3) % spacing;
    if (index < count) {
      point = point_at(uint(index));
    }
  }
  uint first = 2u * own_index();
  imageStore(target, array_texel(target_height, 0u, first), vec4(point.place, point.thickness));
  imageStore(target, array_texel(target_height, 0u, first + 1u), vec4(point.normal, point.flatness));
}
