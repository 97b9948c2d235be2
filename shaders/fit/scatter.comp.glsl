/* Moves each item to its place. Among those in hand, bit masks tell which come before it. */

#define WORDS (TILE_THREADS / 32)

GROUP_MEMORY int totals[DIGITS];
GROUP_MEMORY int next_places[DIGITS];
GROUP_MEMORY uint lanes_with[WORDS * DIGITS];

/* Where this group's items of the lane's digit begin. */
int first_place()
{
  int total = 0;
  int before = 0;
  for (int first = 0; first < GROUPS; first += 8) {
    for (int k = 0; k < 8; k++) { /* so that eight reads are under way at once */
      int some = int(texelFetch(digit_counts, ivec2(LANE, first + k), 0).x);
      total += first + k < GROUPS ? some : 0;
      before += first + k < GROUP ? some : 0;
    }
  }
  totals[LANE] = total;
  barrier();
  for (int digit = 0; digit < DIGITS; digit++) {
    before += digit < LANE ? totals[digit] : 0;
  }
  if (GROUP == 0 && LANE == DIGITS - 1) {
    imageStore(now_visible, ivec2(0), vec4(before + total));
  }
  return before;
}

void main()
{
  ivec2 own = stretch();
  for (int word = 0; word < WORDS; word++) {
    lanes_with[word * DIGITS + LANE] = 0u;
  }
  next_places[LANE] = first_place();
  vec2 next = item_at(own.x + LANE, own.y);
  for (int first = own.x; first < own.y; first += TILE_THREADS) {
    vec2 item = next;
    next = item_at(first + TILE_THREADS + LANE, own.y);
    int digit = digit_of(item);
    uint bit = 1u << uint(LANE % 32);
    barrier();
    if (item.x >= 0.0) {
      atomicOr(lanes_with[LANE / 32 * DIGITS + digit], bit);
    }
    barrier();
    if (item.x >= 0.0) {
      int place = next_places[digit];
      for (int word = 0; word < WORDS; word++) {
        uint earlier = word < LANE / 32 ? ~0u : word == LANE / 32 ? bit - 1u : 0u;
        place += bitCount(lanes_with[word * DIGITS + digit] & earlier);
      }
      imageStore(sorted, place_of(place), item.xyxy);
    }
    barrier();
    for (int word = 0; word < WORDS; word++) {
      next_places[LANE] += bitCount(lanes_with[word * DIGITS + LANE]);
      lanes_with[word * DIGITS + LANE] = 0u;
    }
  }
}
