/* What the forward and the backward pass of blending share, so that both see the same splats.
 *
 * Each lane has a pixel. Thirty-two lanes, which most cards run in step, have a block of eight by
 * four, and look only at the splats that reach it while it has open pixels. */

#define BLOCKS (TILE_THREADS / 32)
#define BLOCK_SIZE ivec2(8, 4)
#define BLOCK (LANE / 32)

GROUP_MEMORY vec4 batch_shapes[TILE_THREADS];
GROUP_MEMORY vec4 batch_origins[TILE_THREADS]; /* u and v at the tile's first pixel, red, green */
GROUP_MEMORY vec2 batch_rests[TILE_THREADS];   /* blue, and the splat's row */
GROUP_MEMORY uint block_bits[BLOCKS * BLOCKS]; /* which splats of the batch reach each block */
GROUP_MEMORY int open_pixels[BLOCKS];

ivec2 own_pixel;
vec2 own_place; /* from the tile's first pixel */
float transmittance;

ivec2 corner_of(int block)
{
  return ivec2(block % 2, block / 2) * BLOCK_SIZE;
}

bool is_open()
{
  return transmittance >= MIN_TRANSMITTANCE;
}

/* Sets up the lane's pixel, and says whether that is in the picture. */
bool begin_tile()
{
  ivec2 origin = ivec2(gl_WorkGroupID.xy) * TILE_SIDE;
  ivec2 in_tile = corner_of(BLOCK) + ivec2(LANE % 8, LANE % 32 / 8);
  own_pixel = origin + in_tile;
  own_place = vec2(in_tile);
  transmittance = all(lessThan(own_pixel, PICTURE_SIZE)) ? 1.0 : 0.0;
  if (LANE < BLOCKS) {
    ivec2 size = clamp(PICTURE_SIZE - origin - corner_of(LANE), ivec2(0), BLOCK_SIZE);
    open_pixels[LANE] = size.x * size.y;
  }
  if (LANE < BLOCKS * BLOCKS) {
    block_bits[LANE] = 0u;
  }
  barrier();
  return is_open();
}

/* The least u u + v v in a rectangle of offsets. It lies on a side that faces the centre. */
float least_power(vec3 shape, vec2 slopes, vec2 low, vec2 high)
{
  vec2 nearest = clamp(vec2(0.0), low, high);
  vec2 best = clamp(slopes * nearest.yx, low, high);
  vec2 u = shape.x * vec2(best.x, nearest.x) + shape.y * vec2(nearest.y, best.y);
  vec2 v = shape.z * vec2(nearest.y, best.y);
  vec2 powers = u * u + v * v;
  return min(powers.x, powers.y);
}

/* Makes each lane's splat, if it has one, a member of the batch. */
void begin_batch(int index)
{
  if (index >= 0) {
    ivec2 slot = slot_of(index);
    Splat splat = unpack_splat(texelFetch(ellipses, slot, 0), texelFetch(paints, slot, 0));
    ivec2 place = place_of(int(splat.view_depth));
    vec4 shape = texelFetch(gaussians, ivec3(place, SHAPE_LAYER), 0);
    vec3 rgb = texelFetch(gaussians, ivec3(place, COLOUR_LAYER), 0).rgb;
    vec2 offset = vec2(gl_WorkGroupID.xy) * float(TILE_SIDE) + 0.5 - splat.centre;
    batch_shapes[LANE] = shape;
    batch_origins[LANE] = vec4(dot(shape.xy, offset), shape.z * offset.y, rgb.rg);
    batch_rests[LANE] = vec2(rgb.b, splat.view_depth);

    vec2 slopes = -vec2(shape.y / shape.x, shape.x * shape.y / dot(shape.yz, shape.yz));
    float reach = shape.w - log2(MIN_ALPHA) + 0.01;
    for (int block = 0; block < BLOCKS; block++) {
      vec2 low = offset + vec2(corner_of(block));
      float power = least_power(shape.xyz, slopes, low, low + vec2(BLOCK_SIZE - 1));
      if (power < reach && open_pixels[block] > 0) {
        atomicOr(block_bits[block * BLOCKS + LANE / 32], 1u << uint(LANE % 32));
      }
    }
  }
  barrier();
}

/* A member's colour, and its alpha at the lane's pixel, which is zero if it does not count. */
vec4 evaluate(int member)
{
  vec4 shape = batch_shapes[member];
  vec4 origin = batch_origins[member];
  float u = origin.x + shape.x * own_place.x + shape.y * own_place.y;
  float v = origin.y + shape.z * own_place.y;
  float alpha = min(exp2(shape.w - u * u - v * v), MAX_ALPHA);
  return vec4(origin.zw, batch_rests[member].x, alpha >= MIN_ALPHA && is_open() ? alpha : 0.0);
}

/* Says whether the tile has open pixels. `was_open` is the lane's state before the batch. */
bool end_batch(bool was_open)
{
  if (was_open && !is_open()) {
    atomicAdd(open_pixels[BLOCK], -1);
  }
  barrier();
  if (LANE < BLOCKS * BLOCKS) {
    block_bits[LANE] = 0u;
  }
  int any_open = 0;
  for (int block = 0; block < BLOCKS; block++) {
    any_open |= open_pixels[block];
  }
  barrier();
  return any_open != 0;
}

void walk_tile()
{
  walk(ivec2(gl_WorkGroupID.xy) / tiles_per_band);
}
