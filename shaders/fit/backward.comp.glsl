/* Takes one tile's gradient back to sums for each of its splats.
 *
 * It blends near to far once more. What the splats further back add to the loss is the whole
 * picture's part, less that of those so far, so the forward pass need keep nothing else.
 *
 * A *hit* is a splat on a block. Summing over its pixels would take an exchange between lanes for
 * each sum, and Blender offers subgroups only on Vulkan. So the work goes in rounds. First each lane
 * has a pixel, and leaves two numbers for each of its block's next few hits. Then each lane has a
 * hit, and adds up some of its sums alone. */

#define HITS (BLOCKS * ROUND_HITS)
#define STRIDE 33 /* so that neither way of reading has lanes share a bank */

GROUP_MEMORY vec4 pixel_gradients[TILE_THREADS];
GROUP_MEMORY float hit_weights[HITS * STRIDE]; /* alpha × transmittance */
GROUP_MEMORY float hit_powers[HITS * STRIDE];  /* the gradient of log alpha */
GROUP_MEMORY int hit_members[HITS];

vec4 gradient;
float behind;

void blend_hit(int hit, int member)
{
  vec4 splat = evaluate(member);
  float weight = splat.a * transmittance;
  float own = weight * dot(gradient, vec4(splat.rgb, 1.0));
  behind -= own;
  transmittance -= weight;
  float power = own - behind * splat.a / (1.0 - splat.a);
  hit_weights[hit * STRIDE + LANE % 32] = weight;
  hit_powers[hit * STRIDE + LANE % 32] = splat.a < MAX_ALPHA ? power : 0.0;
}

void add(int row, int sum, float units)
{
  int whole = int(roundEven(units));
  if (whole != 0) {
    imageAtomicAdd(sums, sum_texel(row, sum), uint(whole));
  }
}

void sum_colours(int hit, int row, float units)
{
  vec4 total = vec4(0.0);
  for (int k = 0; k < 32; k++) {
    vec3 of_pixel = pixel_gradients[hit / ROUND_HITS * 32 + k].rgb;
    total += hit_weights[hit * STRIDE + k] * vec4(of_pixel, 1.0);
  }
  add(row, SUM_RED, total.r * units);
  add(row, SUM_GREEN, total.g * units);
  add(row, SUM_BLUE, total.b * units);
  add(row, SUM_WEIGHT_SUM, ceil(total.a * units)); /* it also says that the splat was drawn */
}

/* `middle` is u and v in the middle of the block. */
void sum_moments(int hit, int row, float units, vec3 shape, vec2 middle)
{
  vec3 by_1 = vec3(0.0); /* p, p u and p u u */
  vec3 by_v = vec3(0.0); /* p v, p u v and p v v */
  for (int line = 0; line < BLOCK_SIZE.y; line++) {
    vec3 by_x = vec3(0.0);
    for (int column = 0; column < BLOCK_SIZE.x; column++) {
      float x = float(column) - 3.5;
      by_x += hit_powers[hit * STRIDE + line * BLOCK_SIZE.x + column] * vec3(1.0, x, x * x);
    }
    vec2 uv = middle + shape.yz * (float(line) - 1.5);
    float pu = uv.x * by_x.x + shape.x * by_x.y;
    by_1 += vec3(by_x.x, pu, uv.x * pu + shape.x * (uv.x * by_x.y + shape.x * by_x.z));
    by_v += uv.y * vec3(by_x.x, pu, uv.y * by_x.x);
  }
  add(row, SUM_P, by_1.x * units);
  add(row, SUM_PU, by_1.y * units);
  add(row, SUM_PUU, by_1.z * units);
  add(row, SUM_PV, by_v.x * units);
  add(row, SUM_PUV, by_v.y * units);
  add(row, SUM_PVV, by_v.z * units);
}

void sum_absgrads(int hit, int row, float units, vec3 shape, vec2 middle)
{
  vec2 down = normalize(shape.yz);
  vec2 at_middle = vec2(middle.x, dot(down, middle));
  vec2 by_x = shape.x * vec2(1.0, down.x);
  vec2 by_y = vec2(shape.y, dot(down, shape.yz));
  vec2 total = vec2(0.0);
  for (int k = 0; k < 32; k++) {
    vec2 slopes = (at_middle + by_y * (float(k / 8) - 1.5)) + by_x * (float(k % 8) - 3.5);
    total += abs(hit_powers[hit * STRIDE + k]) * abs(slopes);
  }
  add(row, SUM_ABSGRAD_X, total.x * units);
  add(row, SUM_ABSGRAD_Y, total.y * units);
}

void sum_hit(int hit, int part)
{
  int member = hit_members[hit];
  if (member < 0) {
    return;
  }
  vec4 shape = batch_shapes[member];
  vec2 place = vec2(corner_of(hit / ROUND_HITS)) + 0.5 * vec2(BLOCK_SIZE - 1);
  vec2 middle = batch_origins[member].xy + vec2(dot(shape.xy, place), shape.z * place.y);
  int row = int(batch_rests[member].y);
  if (part == 0) {
    sum_colours(hit, row, units_of(shape));
  }
  else if (part == 1) {
    sum_moments(hit, row, units_of(shape), shape.xyz, middle);
  }
  else {
    sum_absgrads(hit, row, units_of(shape), shape.xyz, middle);
  }
}

bool take_batch(int index, int members)
{
  begin_batch(index);
  bool was_open = is_open();
  int own_hits = 0;
  int most_hits = 0;
  for (int block = 0; block < BLOCKS; block++) {
    int hits = 0;
    for (int word = 0; word < BLOCKS; word++) {
      hits += bitCount(block_bits[block * BLOCKS + word]);
    }
    own_hits = block == BLOCK ? hits : own_hits;
    most_hits = max(most_hits, hits);
  }

  int word = -1;
  uint bits = 0u;
  for (int first = 0; first < most_hits; first += ROUND_HITS) {
    int kept = -1;
    for (int k = 0; k < min(own_hits - first, ROUND_HITS); k++) {
      while (bits == 0u) {
        word++;
        bits = block_bits[BLOCK * BLOCKS + word];
      }
      int member = word * 32 + findLSB(bits);
      bits &= bits - 1u;
      blend_hit(BLOCK * ROUND_HITS + k, member);
      kept = k == LANE % 32 ? member : kept;
    }
    if (LANE % 32 < ROUND_HITS) {
      hit_members[BLOCK * ROUND_HITS + LANE % 32] = kept;
    }
    barrier();
    if (LANE < 3 * HITS) {
      sum_hit(LANE % HITS, LANE / HITS);
    }
    barrier();
  }
  return end_batch(was_open);
}

void main()
{
  gradient = vec4(0.0);
  behind = 0.0;
  if (begin_tile()) {
    gradient = texelFetch(grad_picture, own_pixel, 0);
    behind = dot(gradient, texelFetch(picture, own_pixel, 0));
  }
  gradient *= job.gains;
  pixel_gradients[LANE] = gradient;
  walk_tile();
}
