/* Blended far to near, as premultiplied display values. `offset` is in standard deviations. */

void main()
{
  float alpha = min(MAX_ALPHA, colour.a * exp(-0.5 * dot(offset, offset)));
  vec3 shown = colour.rgb;
  bool is_faint = alpha < cutoff;
#ifdef INSPECT
  float radius = length(offset);
  float pixel = fwidth(radius);
  if (display == DISPLAY_CENTERS) {
    alpha = radius < RING_RADIUS ? 1.0 : 0.0;
  }
  else if (display == DISPLAY_RINGS) {
    alpha = radius > RING_RADIUS ? 0.0 : radius > RING_RADIUS - pixel ? 0.8 : 0.05 * alpha;
  }
  else if (display == DISPLAY_OVERDRAW) {
    /* Layers add up, so red fills first, then green, then blue. */
    alpha = 1.5 * MIN_ALPHA;
    shown = vec3(4.0, 1.6, 1.0);
  }
  is_faint = display == DISPLAY_CENTERS || display == DISPLAY_RINGS ? alpha < MIN_ALPHA : is_faint;
#endif
  if (is_faint) {
    discard;
  }
  picture = vec4(shown * alpha, alpha);
#ifdef SURFACE
  surface = vec4(depth * alpha, 0.0, 0.0, alpha);
#endif
}
