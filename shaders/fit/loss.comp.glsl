/* Finds the gradient of the loss with respect to one tile of the picture. */

mat4 planes_at(ivec2 pixel)
{
  return mat4(texelFetch(partials, ivec3(pixel, 0), 0),
              texelFetch(partials, ivec3(pixel, 1), 0),
              texelFetch(partials, ivec3(pixel, 2), 0),
              vec4(0.0));
}

void main()
{
  ivec2 pixel = lane_pixel();
  mat4 by_means = blurred(3);
  if (is_in_picture(pixel)) {
    vec4 x = texelFetch(picture, pixel, 0);
    vec4 y = photo_at(pixel);
    vec4 gradient = (1.0 - SSIM_SHARE) * channel_weights() * sign(x - y);
    gradient += by_means[0] + by_means[1] * x + by_means[2] * y;
    imageStore(grad_picture, pixel, is_ignored(pixel) ? vec4(0.0) : gradient);
  }
}
