/* Averages the world's light over the neighbours of each of the few points that have it. `table`
 * lists those as offsets with weights. */

/* Its distance from a point, which is ENDLESS if there is no such neighbour. */
float distance_to(Point point, int index)
{
  if (index < 0 || index >= count) {
    return ENDLESS;
  }
  vec3 place = point_at(uint(index)).place;
  return is_somewhere(place) ? length(place - point.place) : ENDLESS;
}

void main()
{
  if (own_index() >= uint(count)) {
    return;
  }
  Point point = point_at(own_index());
  int taps = is_somewhere(point.place) ? window_length : 0;
  /* Neighbours in the list may be far apart, so their typical distance is a harmonic mean. */
  vec2 nearness = vec2(1e-30, 0.0);
  for (int k = 0; k < taps; k++) {
    float away = distance_to(point, int(own_index()) + int(table_at(k).x));
    nearness += away > 0.0 && away < ENDLESS ? vec2(1.0 / away, 1.0) : vec2(0.0);
  }
  float gain = nearness.x / (SHARED_REACH * nearness.y + 1e-20);
  start_sharing();
  for (int k = 0; k < taps; k++) {
    int index = int(own_index()) + int(table_at(k).x);
    float away = distance_to(point, index);
    if (away < ENDLESS) {
      float steep = pow(clamp(away * gain, 1e-4, 1e4), 8.0);
      add_shared(point, point_at(uint(index)), index, table_at(k).y / (1.0 + steep));
    }
  }
  for (int i = 0; i < point_texels; i++) {
    Sides sides;
    sides.front = shared_sums[i].front / shared_weight;
    sides.back = shared_sums[i].back / shared_weight;
    uint index = own_index() * uint(point_texels) + uint(i);
    imageStore(target, array_texel(target_height, 0u, index), packed_sides(sides));
  }
}
