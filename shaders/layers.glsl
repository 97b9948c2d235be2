/* Reads a finished picture of splats. draw/targets.py describes the textures. */

/* Samples bilinearly. The gpu module of 4.5 has no filtered sampling. */
vec4 bilinear(sampler2D source, vec2 place)
{
  ivec2 last = textureSize(source, 0) - 1;
  vec2 position = place * vec2(last + 1) - 0.5;
  ivec2 low = max(ivec2(floor(position)), ivec2(0));
  ivec2 high = min(ivec2(floor(position)) + 1, last);
  vec2 weight = fract(position);
  vec4 lower = mix(
      texelFetch(source, low, 0), texelFetch(source, ivec2(high.x, low.y), 0), weight.x);
  vec4 upper = mix(
      texelFetch(source, ivec2(low.x, high.y), 0), texelFetch(source, high, 0), weight.x);
  return mix(lower, upper, weight.y);
}

/* What the splats behind see-through things add to the picture. Less is a rounding error. */
vec4 behind_of(vec4 whole, vec4 front)
{
  return whole.a - front.a < MIN_ALPHA ? vec4(0.0) : max(whole - front, vec4(0.0));
}

/* Their mean depth. */
float depth_behind(ivec2 texel)
{
  float alpha = texelFetch(splat_colour, texel, 0).a - texelFetch(splat_front, texel, 0).a;
  return texelFetch(splat_sums, texel, 0).y / max(alpha, MIN_ALPHA);
}

vec3 grade_at(vec3 knot)
{
  int index = (int(knot.r) * GRADE_SIDE + int(knot.g)) * GRADE_SIDE + int(knot.b);
  return texelFetch(grade, table_texel(index), 0).rgb;
}

/* Looks a straight colour up in the grade, with tetrahedral interpolation. */
vec3 graded(vec3 shown)
{
  vec3 position = clamp(shown, 0.0, 1.0) * float(GRADE_CELLS) +
                  max(shown - 1.0, vec3(0.0)) / GRADE_STEP_PAST_WHITE;
  position = min(position, vec3(float(GRADE_SIDE) - 1.001));
  vec3 knot = floor(position);
  vec3 part = position - knot;
  vec3 beats_next = step(part.gbr, part);
  vec3 beats_previous = 1.0 - beats_next.brg;
  float most = max(part.r, max(part.g, part.b));
  float least = min(part.r, min(part.g, part.b));
  float middle = part.r + part.g + part.b - most - least;
  vec3 mixed = (1.0 - most) * grade_at(knot) +
               (most - middle) * grade_at(knot + min(beats_next, beats_previous)) +
               (middle - least) * grade_at(knot + max(beats_next, beats_previous)) +
               least * grade_at(knot + 1.0);
  return max(mixed, vec3(0.0));
}
