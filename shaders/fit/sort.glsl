/* A stable radix sort of items, by the digit of their keys at `shift`. Each group has a stretch of
 * the items, and a lane for each digit. The first pass drops the culled splats, and leaves the
 * number of the others in `visible`. */

#define DIGITS (1 << FIT_DIGIT_BITS)
#define GROUP int(gl_WorkGroupID.x)
#define GROUPS int(gl_NumWorkGroups.x)

/* The group's first item, and the one past its last. */
ivec2 stretch()
{
  int total = int(shift == 0 ? job.splats : texelFetch(visible, ivec2(0), 0).x);
  int size = (total + GROUPS * TILE_THREADS - 1) / (GROUPS * TILE_THREADS) * TILE_THREADS;
  return min(ivec2(GROUP, GROUP + 1) * size, total);
}

/* An item, whose key is negative if it is culled or past the end. */
vec2 item_at(int index, int end)
{
  return index < end ? texelFetch(items, place_of(index), 0).xy : vec2(-1.0);
}

int digit_of(vec2 item)
{
  return (int(item.x) >> shift) & (DIGITS - 1);
}
