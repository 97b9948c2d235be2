/* Counts the items of each digit in each group's stretch. */

GROUP_MEMORY int counts[DIGITS];

void main()
{
  ivec2 own = stretch();
  counts[LANE] = 0;
  barrier();
  for (int index = own.x + LANE; index < own.y; index += TILE_THREADS) {
    vec2 item = item_at(index, own.y);
    if (item.x >= 0.0) {
      atomicAdd(counts[digit_of(item)], 1);
    }
  }
  barrier();
  imageStore(digit_counts, ivec2(LANE, GROUP), vec4(counts[LANE]));
}
