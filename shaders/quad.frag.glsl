/* A splat at one pixel, to be blended far to near as premultiplied display values. */

void main()
{
#ifdef DEBUG_DISPLAY
  vec4 shown = displayed(colour, offset, display, fwidth(length(offset)));
  float cutoff = MIN_ALPHA;
#else
  vec4 shown = gaussian(colour, offset);
  float cutoff = alpha_cutoff;
#endif
  if (shown.a < cutoff) {
    discard;
  }
  splat_colour = vec4(shown.rgb * shown.a, shown.a);
  float is_behind = 0.0;
#ifdef SEE_THROUGH
  is_behind = float(depth > texelFetch(see_through_depth, ivec2(gl_FragCoord.xy), 0).z);
  splat_front = splat_colour * (1.0 - is_behind);
#endif
#ifdef HAS_SUMS
  float summed = clamp(depth, -MAX_SUMMED_DEPTH, MAX_SUMMED_DEPTH);
  splat_sums = vec4(summed, summed * is_behind, 0.0, 1.0) * shown.a;
#endif
}
