/* Trades the colours that large splats were drawn with for those in each pixel's own light. */

void main()
{
  ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  vec4 drawn = pixel.x < pixels.x ? texelFetch(colours, pixel_texel(pixel, 0u), 0) : vec4(0.0);
  if (drawn.w == 0.0) {
    return;
  }
  vec3 point = texelFetch(points, pixel_texel(pixel, 0u), 0).xyz;
  vec3 normal = normalize(texelFetch(points, pixel_texel(pixel, 1u), 0).xyz);
  float facing = -dot(normal, is_orthographic != 0 ? vec3(0.0, 0.0, 1.0) : normalize(point));
  Light light = light_on(light_at(LIGHT_SUMS), pixel_index(pixel), facing);
  vec3 captured = texelFetch(colours, pixel_texel(pixel, 1u), 0).rgb;
  vec3 gains;
  vec3 change = recolour(captured, light, light_at(LIGHT_RESPONSE).xyz, gains) - drawn.rgb;

  ivec2 texel = ivec2(pixel.x, pixels.y - 1 - pixel.y);
  vec4 whole = imageLoad(splat_colour, texel);
  imageStore(splat_colour, texel, vec4(max(whole.rgb + drawn.w * change, vec3(0.0)), whole.a));
#ifdef SEE_THROUGH
  vec4 front = imageLoad(splat_front, texel);
  change *= drawn.w * front.a / max(whole.a, MIN_ALPHA);
  imageStore(splat_front, texel, vec4(max(front.rgb + change, vec3(0.0)), front.a));
#endif
}
