/* Blends one tile's splats near to far, behind what earlier passes have left in the picture.
 *
 * Each lane has a pixel. Thirty-two lanes, which most cards run in step, have a block of eight by
 * four, and look only at the splats that reach its open pixels: those that are not opaque yet.
 * `pixel_size` is in the ellipses' pixels. */

#define BLOCKS (TILE_THREADS / 32)
#define BLOCK_SIZE ivec2(8, 4)

/* The splats of a batch: the matrix and the shift from a place in the tile to its offset. */
GROUP_MEMORY vec4 batch_matrices[TILE_THREADS];
GROUP_MEMORY vec4 batch_shifts[TILE_THREADS]; /* then the depth, and the display mode */
GROUP_MEMORY vec4 batch_colours[TILE_THREADS];
GROUP_MEMORY int batch_keys[TILE_THREADS]; /* by lane */
GROUP_MEMORY uint block_bits[BLOCKS * BLOCKS]; /* which of them reach each block */
GROUP_MEMORY uint open_bits[BLOCKS];
GROUP_MEMORY int open_pixels;
GROUP_MEMORY int farthest; /* the greatest depth that a pixel of the tile shows, as a float's bits */

/* The lane's pixel. Its place is counted from the middle of the tile's first one. */
vec2 place;
float surface_depth;
vec3 colour;
float transmittance;
vec2 sums;
#ifdef SEE_THROUGH
float front_depth;
vec4 front;
#endif

/* Whether splats still show in the lane's pixel. A picture that is about to be replaced can stop
 * at what eight bits would lose. */
bool is_open()
{
  return transmittance >= (is_stale != 0 ? MIN_ALPHA : MIN_TRANSMITTANCE);
}

ivec2 corner_of(int block)
{
  return ivec2(block % 2, block / 2) * BLOCK_SIZE;
}

/* A bit for each of the tile's columns, and one for each of its rows, that a box covers. */
uvec2 covered(vec2 centre, vec2 half_size)
{
  uvec2 first = uvec2(clamp(ceil(centre - half_size), 0.0, float(TILE_SIDE)));
  uvec2 end = uvec2(clamp(floor(centre + half_size) + 1.0, 0.0, float(TILE_SIDE)));
  return ((uvec2(1u) << end) - 1u) & ~((uvec2(1u) << first) - 1u);
}

/* A whole number that grows with depth, and is small enough to subtract from any other. */
int sort_key(float depth)
{
  int bits = floatBitsToInt(depth);
  return (bits < 0 ? bits ^ 0x7FFFFFFF : bits) >> 1;
}

/* How many of the batch lie in front of a lane's splat. Equal depths keep the order of their lanes,
 * and settling that for sixteen at a time keeps the inner loop short. */
int rank(int key, int lane, int members)
{
  int in_front = 0;
  int own_first = lane / 16 * 16;
  for (int first = 0; first < members; first += 16) {
    int limit = first < own_first ? key + 1 : key;
    for (int i = 0; i < 16; i++) {
      in_front += int(uint(batch_keys[first + i] - limit) >> 31u);
    }
  }
  for (int i = 0; i < 15; i++) {
    in_front += own_first + i < lane && batch_keys[own_first + i] == key ? 1 : 0;
  }
  return in_front;
}

/* Makes a splat a member of the batch. */
void load(Splat splat, int member)
{
  if (splat.view_depth > intBitsToFloat(farthest)) {
    return;
  }
  float reach = splat.extent / OFFSET_UNIT;
  vec2 u = splat.major_axis * pixel_size * (reach / dot(splat.major_axis, splat.major_axis));
  vec2 v = splat.minor_axis * pixel_size * (reach / dot(splat.minor_axis, splat.minor_axis));
  vec2 centre = splat.centre / pixel_size - vec2(gl_WorkGroupID.xy) * float(TILE_SIDE) - 0.5;
  batch_matrices[member] = vec4(u, v);
  batch_shifts[member] = vec4(
      -dot(u, centre), -dot(v, centre), splat.view_depth, float(splat.display_mode));
  batch_colours[member] = splat.rgba;

  vec2 half_block = 0.5 * vec2(BLOCK_SIZE - 1);
  uvec2 lines = covered(centre, half_box(splat) / pixel_size);
  vec2 slack = vec2(dot(abs(u), half_block), dot(abs(v), half_block));
  for (int block = 0; block < BLOCKS; block++) {
    vec2 to_block = vec2(corner_of(block)) + half_block - centre;
    vec2 gap = max(abs(vec2(dot(u, to_block), dot(v, to_block))) - slack, vec2(0.0));
    /* The products copy the block's eight columns into each of its rows that is covered. */
    uvec2 own = (lines >> uvec2(corner_of(block))) & uvec2(0xFFu, 0xFu);
    uint in_box = own.x * (own.y * 0x00204081u & 0x01010101u);
    if ((in_box & open_bits[block]) != 0u && dot(gap, gap) < reach * reach) {
      atomicOr(block_bits[block * BLOCKS + member / 32], 1u << uint(member % 32));
    }
  }
}

void blend(int member)
{
  vec4 m = batch_matrices[member];
  vec4 shift = batch_shifts[member];
  vec2 from_centre = m.xz * place.x + (m.yw * place.y + shift.xy);
#ifdef DEBUG_DISPLAY
  vec2 slope = abs(from_centre.x * m.xy + from_centre.y * m.zw) / max(length(from_centre), 1e-9);
  vec4 shown = displayed(batch_colours[member], from_centre, int(shift.w), slope.x + slope.y);
  float cutoff = MIN_ALPHA;
#else
  vec4 shown = gaussian(batch_colours[member], from_centre);
  float cutoff = alpha_cutoff;
#endif
  float weight = shown.a >= cutoff && shift.z <= surface_depth ? shown.a * transmittance : 0.0;
#ifdef SEE_THROUGH
  if (shift.z > front_depth) {
    sums.y += weight * shift.z;
  }
  else {
    front += weight * vec4(shown.rgb, 1.0);
  }
#endif
  colour += weight * shown.rgb;
  sums.x += weight * shift.z;
  transmittance -= weight;
}

bool take_batch(int index, int members)
{
  int lane = int(gl_LocalInvocationID.x);
  ivec2 slot = slot_of(max(index, 0));
  Splat splat = unpack_splat(texelFetch(ellipses, slot, 0), texelFetch(paints, slot, 0));
  /* An order from another direction errs mostly among neighbours, which one batch holds. */
  int key = sort_key(index >= 0 ? splat.view_depth : ENDLESS);
  batch_keys[lane] = key;
  if (lane < BLOCKS * BLOCKS) {
    block_bits[lane] = 0u;
  }
  barrier();
  if (index >= 0) {
    load(splat, is_stale != 0 ? rank(key, lane, members) : lane);
  }
  barrier();
  bool was_open = is_open();
  for (int word = 0; word < BLOCKS && is_open(); word++) {
    for (uint bits = block_bits[lane / 32 * BLOCKS + word]; bits != 0u; bits &= bits - 1u) {
      blend(word * 32 + findLSB(bits));
    }
  }
  if (was_open && !is_open()) {
    atomicAdd(open_pixels, -1);
    atomicAnd(open_bits[lane / 32], ~(1u << uint(lane % 32)));
  }
  barrier();
  return open_pixels > 0;
}

void main()
{
  int lane = int(gl_LocalInvocationID.x);
  ivec2 in_tile = corner_of(lane / 32) + ivec2(lane % 8, lane % 32 / 8);
  ivec2 pixel = ivec2(gl_WorkGroupID.xy) * TILE_SIDE + in_tile;
  ivec2 texel = ivec2(pixel.x, pixels.y - 1 - pixel.y);
  bool is_in_picture = all(lessThan(pixel, pixels));
  place = vec2(in_tile);
  colour = vec3(0.0);
  transmittance = is_in_picture ? 1.0 : 0.0;
  sums = vec2(0.0);
  if (is_in_picture && is_first_pass == 0) {
    vec4 earlier = imageLoad(splat_colour, texel);
    colour = earlier.rgb;
    transmittance = 1.0 - earlier.a;
    sums = imageLoad(splat_sums, texel).xy;
  }
  texel = is_in_picture ? texel : ivec2(0);
  surface_depth = texelFetch(mesh_depth, texel, 0).x;
#ifdef SEE_THROUGH
  front_depth = texelFetch(see_through_depth, texel, 0).z;
  front = is_first_pass != 0 ? vec4(0.0) : imageLoad(splat_front, texel);
#endif

  open_pixels = 0;
  open_bits[lane / 32] = 0u;
  farthest = 0;
  barrier();
  if (is_open()) {
    atomicAdd(open_pixels, 1);
    atomicOr(open_bits[lane / 32], 1u << uint(lane % 32));
    atomicMax(farthest, floatBitsToInt(surface_depth));
  }
  barrier();
  float at_first = transmittance;
  if (open_pixels > 0) {
    walk(ivec2(gl_WorkGroupID.xy) / tiles_per_band);
  }
  if (is_in_picture && (is_first_pass != 0 || transmittance != at_first)) {
    imageStore(splat_colour, texel, vec4(colour, 1.0 - transmittance));
    imageStore(splat_sums, texel, clamp(sums, -MAX_SUMMED_DEPTH, MAX_SUMMED_DEPTH).xyxy);
#ifdef SEE_THROUGH
    imageStore(splat_front, texel, front);
#endif
  }
}
