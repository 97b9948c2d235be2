/* The picture that is fitted. `photo` has a pixel's four bytes in a word, and `mask` a bit. */

bool is_in_picture(ivec2 pixel)
{
  return all(lessThan(uvec2(pixel), uvec2(PICTURE_SIZE)));
}

vec4 photo_at(ivec2 pixel)
{
  return unpackUnorm4x8(floatBitsToUint(texelFetch(photo, pixel, 0).x));
}

#ifdef HAS_MASK
bool is_ignored(ivec2 pixel)
{
  if (job.has_mask == 0.0) {
    return false;
  }
  uint word = floatBitsToUint(texelFetch(mask, ivec2(pixel.x / 32, pixel.y), 0).x);
  return (word >> uint(pixel.x % 32) & 1u) != 0u;
}
#endif

/* Each channel's weight in the loss. Gradients are of its sum over the pixels, not its mean. */
vec4 channel_weights()
{
  return vec4(vec3(1.0 / 3.0), job.alpha_weight);
}
