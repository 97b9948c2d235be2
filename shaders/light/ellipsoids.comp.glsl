/* Draws ellipsoids into several maps at once. Most cover a few texels, which one lane fills
 * far sooner than a card sets up two triangles. The whole group fills those that are large. */

#define MOST_TEXELS_ALONE 64

GROUP_MEMORY uint large_bits[GROUP_SIZE / 32];

void fill(Outline outline, float near, int first, int stride)
{
  ivec2 extent = outline.box.zw - outline.box.xy;
  for (int k = first; k < extent.x * extent.y; k += stride) {
    ivec2 texel = outline.box.xy + ivec2(k % extent.x, k / extent.x);
    float depth = depth_at(outline, texel, near);
    if (depth < ENDLESS) {
      imageAtomicMin(maps, ivec3(texel, map_index + int(gl_WorkGroupID.y)), floatBitsToInt(depth));
    }
  }
}

void main()
{
  int lane = int(gl_LocalInvocationID.x);
  /* Large ones are often neighbours, which would leave all the work to a few groups. */
  int groups = int(gl_NumWorkGroups.x);
  int index = lane * groups + int(gl_WorkGroupID.x);
  Map map = map_at(map_index + int(gl_WorkGroupID.y));
  Outline outline;
  large_bits[lane / 32] = 0u;
  barrier();
  if (index < count && find_outline(index, map, outline)) {
    ivec2 extent = outline.box.zw - outline.box.xy;
    if (extent.x * extent.y > MOST_TEXELS_ALONE) {
      atomicOr(large_bits[lane / 32], 1u << uint(lane % 32));
    }
    else {
      fill(outline, map.near, 0, 1);
    }
  }
  barrier();
  for (int word = 0; word < GROUP_SIZE / 32; word++) {
    for (uint bits = large_bits[word]; bits != 0u; bits &= bits - 1u) {
      if (find_outline((word * 32 + findLSB(bits)) * groups + int(gl_WorkGroupID.x), map, outline)) {
        fill(outline, map.near, lane, GROUP_SIZE);
      }
    }
  }
}
