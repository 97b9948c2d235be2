/* The twelve sums over a splat's pixels that fit/rasterize_backward.py describes.
 *
 * They are whole numbers, in a unit that suits the splat. Every card can add those atomically, and
 * the total does not depend on the order, so a seed always gives the same result. The two absgrads
 * are of a direction's unit vector in u and v, which keeps them as large as the other sums. */

/* A pixel's gradient of log alpha stays below this many times alpha, on average over a splat. */
#define MAX_GRADIENT 64.0

ivec2 sum_texel(int row, int sum)
{
  return ivec2(row % FIT_SUM_COLUMNS * 4 + sum % 4, row / FIT_SUM_COLUMNS * 3 + sum / 4);
}

/* How many units make 1. */
float units_of(vec4 shape)
{
  float area = 4.5324 / (shape.x * shape.z) + 1.0; /* the integral of 2^-(u u + v v), in pixels */
  return 2147483648.0 / (MAX_GRADIENT * exp2(shape.w) * min(area, job.width * job.height));
}
