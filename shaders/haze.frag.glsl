/* Averages over blocks of pixels what draw/haze.py needs. Only the pixels taken that show the sheet
 * through fog alone. `grade` is that of sheet.comp.glsl. */

#define SOLID_SHEET 0.95 /* the least opacity at which little of what lies behind shows */
#define BRIGHTEST 16.0   /* keeps out fireflies */

void main()
{
  ivec2 texels = textureSize(splat_colour, 0);
  ivec2 last = textureSize(scene_colours, 0) - 1;
  vec4 shown = vec4(0.0);
  vec3 light = vec3(0.0);
  vec4 depths = vec4(0.0);
  for (int n = 0; n < HAZE_BLOCK * HAZE_BLOCK; n++) {
    ivec2 place = ivec2(gl_FragCoord.xy) * HAZE_BLOCK + ivec2(n % HAZE_BLOCK, n / HAZE_BLOCK);
    place = min(place, last);
    ivec2 texel = min(place * SCENE_COLOURS_STEP, texels - 1);
    vec4 front = texelFetch(splat_front, texel, 0);
    vec4 splats = behind_of(texelFetch(splat_colour, texel, 0), front) / max(1.0 - front.a, 0.5);
    vec3 tint = texelFetch(see_through_tint, texel, 0).rgb;
    if (splats.a > SOLID_SHEET && min(tint.r, min(tint.g, tint.b)) > 0.99) {
      shown += vec4(clamp(texelFetch(scene_colours, place, 0).rgb, 0.0, BRIGHTEST), 1.0);
      light += min(pow(graded(splats.rgb / splats.a), vec3(DISPLAY_GAMMA)), vec3(BRIGHTEST));
      depths += max(texelFetch(fog_depths, texel, 0), vec4(0.0));
    }
  }
  float taken = max(shown.a, 1.0);
  mean_shown = vec4(shown.rgb / taken, shown.a / float(HAZE_BLOCK * HAZE_BLOCK));
  mean_light = vec4(light / taken, 0.0);
  mean_depths = depths / taken;
}
