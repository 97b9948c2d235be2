/* Gives one sample's share of a mean of pictures. */

void main()
{
  ivec2 texel = ivec2(uv * vec2(textureSize(sample_colour, 0)));
  splat_colour = share * texelFetch(sample_colour, texel, 0);
  splat_sums = share * texelFetch(sample_sums, texel, 0);
  splat_front = share * texelFetch(sample_front, texel, 0);
}
