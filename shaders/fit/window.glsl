/* Blurs up to four RGBA planes with SSIM's window, for one tile. They are zero outside the picture. */

#define RADIUS (SSIM_TAPS / 2)
#define SPAN (TILE_SIDE + 2 * RADIUS)
#define PLANE_SIZE (TILE_SIDE * SPAN)

/* The program's planes at a pixel of the picture. */
mat4 planes_at(ivec2 pixel);

GROUP_MEMORY vec4 blurred_down[4 * PLANE_SIZE];

const float window_weights[SSIM_TAPS] = float[SSIM_TAPS](SSIM_WEIGHTS);

ivec2 lane_pixel()
{
  return ivec2(gl_WorkGroupID.xy) * TILE_SIDE + ivec2(LANE % TILE_SIDE, LANE / TILE_SIDE);
}

/* The first `planes` of them, blurred, at the lane's pixel. All lanes must call this. */
mat4 blurred(const int planes)
{
  /* A lane blurs two pixels downwards, which share all their reads but one. */
  if (LANE < PLANE_SIZE / 2) {
    ivec2 own = ivec2(LANE % SPAN, LANE / SPAN * 2);
    ivec2 first = ivec2(gl_WorkGroupID.xy) * TILE_SIDE + own - RADIUS;
    mat4 upper = mat4(0.0);
    mat4 lower = mat4(0.0);
    for (int tap = 0; tap <= SSIM_TAPS; tap++) {
      ivec2 pixel = first + ivec2(0, tap);
      mat4 found = planes_at(clamp(pixel, ivec2(0), PICTURE_SIZE - 1));
      float inside = is_in_picture(pixel) ? 1.0 : 0.0;
      upper += found * (tap < SSIM_TAPS ? inside * window_weights[tap % SSIM_TAPS] : 0.0);
      lower += found * (tap > 0 ? inside * window_weights[max(tap - 1, 0)] : 0.0);
    }
    for (int plane = 0; plane < planes; plane++) {
      blurred_down[plane * PLANE_SIZE + own.y * SPAN + own.x] = upper[plane];
      blurred_down[plane * PLANE_SIZE + (own.y + 1) * SPAN + own.x] = lower[plane];
    }
  }
  barrier();
  mat4 result = mat4(0.0);
  int start = LANE / TILE_SIDE * SPAN + LANE % TILE_SIDE;
  for (int plane = 0; plane < planes; plane++) {
    for (int tap = 0; tap < SSIM_TAPS; tap++) {
      result[plane] += window_weights[tap] * blurred_down[plane * PLANE_SIZE + start + tap];
    }
  }
  return result;
}
