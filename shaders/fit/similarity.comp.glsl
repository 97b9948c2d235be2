/* Finds one tile's loss, and its derivatives by the window's means, as fit/loss.py does. */

GROUP_MEMORY float pixel_losses[TILE_THREADS];

mat4 planes_at(ivec2 pixel)
{
  vec4 x = texelFetch(picture, pixel, 0);
  vec4 y = photo_at(pixel);
  return mat4(x, y, x * x + y * y, x * y);
}

void main()
{
  ivec2 pixel = lane_pixel();
  mat4 means = blurred(4);
  vec4 x = means[0];
  vec4 y = means[1];
  vec4 a1 = 2.0 * x * y + SSIM_C1;
  vec4 a2 = 2.0 * (means[3] - x * y) + SSIM_C2;
  vec4 b1 = x * x + y * y + SSIM_C1;
  vec4 b2 = means[2] - (x * x + y * y) + SSIM_C2;
  vec4 over = 1.0 / (b1 * b2);
  vec4 ssim = a1 * a2 * over;

  pixel_losses[LANE] = 0.0;
  if (is_in_picture(pixel)) {
    vec4 share = -2.0 * SSIM_SHARE * channel_weights() * over;
    imageStore(partials, ivec3(pixel, 0), share * (y * (a2 - a1) - x * ssim * (b2 - b1)));
    imageStore(partials, ivec3(pixel, 1), share * -ssim * b1);
    imageStore(partials, ivec3(pixel, 2), share * a1);
    mat4 own = planes_at(pixel);
    pixel_losses[LANE] = dot(mix(abs(own[0] - own[1]), 1.0 - ssim, SSIM_SHARE), channel_weights());
  }
  barrier();
  if (LANE == 0) {
    float total = 0.0;
    for (int lane = 0; lane < TILE_THREADS; lane += 4) {
      total += (pixel_losses[lane] + pixel_losses[lane + 1]) +
               (pixel_losses[lane + 2] + pixel_losses[lane + 3]);
    }
    imageStore(tile_losses, ivec2(gl_WorkGroupID.xy), vec4(total));
  }
}
