/* Fills one of a sheet's textures, which draw/sheet.py describes with the table.
 * `grade` gives the light of a colour, encoded with the display's gamma. */

#define PICTURE 0
#define PLACES 1
#define VIEW 2

/* Splats in front that are this opaque go on the sheet too, where they hide it. The engine can then
 * reflect and refract them, and its pixel filter finds no gap beside a pane. */
#define HIDING 0.97
/* Splats blend in display values, which an engine can copy for only one background. */
#define BACKGROUND 0.25
#define BRIGHT 0.7
#define FILTER_REACH 2 /* pixels */
#define OVERHANG 0.05 /* of the picture, since a lens looks past its edge */

vec3 light_of(vec3 shown)
{
  return pow(graded(shown), vec3(DISPLAY_GAMMA));
}

ivec2 within(ivec2 texel)
{
  return clamp(texel, ivec2(0), textureSize(splat_colour, 0) - 1);
}

bool is_surrounded(ivec2 texel)
{
  float least = 1.0;
  for (int n = 0; n < 4; n++) {
    ivec2 aside = ivec2(n & 1, n >> 1) * 2 - 1;
    least = min(least, texelFetch(splat_colour, within(texel + aside), 0).a);
  }
  return least > 0.9;
}

/* At a mesh's edge the engine's samples see past it, so the splats beside it go on behind it. */
vec2 beside_mesh(vec2 place)
{
  vec2 texels = vec2(textureSize(splat_colour, 0));
  ivec2 own = ivec2(place * texels);
  float mesh = texelFetch(mesh_depth, own, 0).x;
  if (mesh >= ENDLESS || texelFetch(splat_colour, own, 0).a >= MIN_ALPHA) {
    return place;
  }
  float most = 0.0;
  ivec2 best = ivec2(0);
  for (int n = 0; n < 9; n++) {
    ivec2 aside = (ivec2(n % 3, n / 3) - 1) * FILTER_REACH;
    float alpha = texelFetch(splat_colour, within(own + aside), 0).a;
    if (alpha > most && texelFetch(splat_sums, within(own + aside), 0).x > alpha * mesh) {
      most = alpha;
      best = aside;
    }
  }
  return place + vec2(best) / texels;
}

vec4 picture_at(vec2 place)
{
  vec4 whole = bilinear(splat_colour, place);
  vec4 front = bilinear(splat_front, place);
  if (front.a > HIDING) {
    bool is_hidden = is_surrounded(ivec2(place * vec2(textureSize(splat_colour, 0))));
    return is_hidden ? vec4(light_of(whole.rgb / whole.a), 1.0) : vec4(0.0);
  }
  vec4 splats = behind_of(whole, front) / (1.0 - front.a);
  if (splats.a <= 0.0) {
    return vec4(0.0);
  }
  float clear = max(1.0 - splats.a, 0.0);
  vec3 light = light_of(splats.rgb + clear * BACKGROUND);
  vec3 background = light_of(vec3(BACKGROUND));
  /* The share of the background's light that is about right for brighter and darker ones too. */
  vec3 gain = light_of(splats.rgb + clear * BRIGHT) - light_of(splats.rgb);
  vec3 most = light / max(background, vec3(1e-6));
  clear = min(clear, dot(gain, vec3(1.0)) / dot(light_of(vec3(BRIGHT)), vec3(1.0)));
  clear = clamp(min(most.r, min(most.g, most.b)), 0.0, max(clear, 0.0));
  clear *= smoothstep(0.02, 0.08, clear); /* EEVEE would dither so little into specks */
  if (clear >= 1.0) {
    return vec4(0.0);
  }
  return vec4(max(light - clear * background, vec3(0.0)) / (1.0 - clear), 1.0 - clear);
}

/* The depth of the farthest splats in the cells round a vertex, short of the meshes behind them.
 * It is ENDLESS if there are none. */
float depth_at(vec2 place, vec2 cell)
{
  vec2 texels = vec2(textureSize(splat_colour, 0));
  ivec2 first = within(ivec2((place - cell) * texels));
  ivec2 last = within(ivec2((place + cell) * texels));
  float farthest = -ENDLESS;
  float mesh = clip_range.y;
  for (int y = first.y; y <= last.y; y++) {
    for (int x = first.x; x <= last.x; x++) {
      ivec2 texel = ivec2(x, y);
      float alpha = texelFetch(splat_colour, texel, 0).a;
      float front = texelFetch(splat_front, texel, 0).a;
      if (front > HIDING) {
        farthest = max(farthest, texelFetch(splat_sums, texel, 0).x / alpha);
      }
      else if (alpha - front >= MIN_ALPHA) {
        float nearest = texelFetch(see_through_depth, texel, 0).z;
        farthest = max(farthest, max(depth_behind(texel), nearest < ENDLESS ? nearest : -ENDLESS));
      }
      else {
        continue;
      }
      mesh = min(mesh, texelFetch(mesh_depth, texel, 0).x);
    }
  }
  float depth = min(farthest + 0.002 * abs(farthest), mesh - 0.002 * abs(mesh));
  return farthest > -ENDLESS ? depth : ENDLESS;
}

vec4 place_at(ivec2 texel, ivec2 last)
{
  vec2 place = vec2(texel) / vec2(last);
  float depth = depth_at(place, 1.0 / vec2(last));
  if (depth >= ENDLESS) {
    vec2 reach = float(FILTER_REACH) / vec2(textureSize(splat_colour, 0));
    depth = min(depth_at(place, 1.0 / vec2(last) + reach), 0.99 * clip_range.y);
  }
  place += OVERHANG * (step(vec2(last), vec2(texel)) - step(place, vec2(0.0)));
  vec4 point = vec4(place * (clip_range.z != 0.0 ? 1.0 : depth), depth, 1.0);
  return vec4(dot(texelFetch(table, ivec2(SHEET_TO_WORLD, 0), 0), point),
              dot(texelFetch(table, ivec2(SHEET_TO_WORLD + 1, 0), 0), point),
              dot(texelFetch(table, ivec2(SHEET_TO_WORLD + 2, 0), 0), point),
              1.0);
}

void main()
{
  ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
  ivec2 texels = target_size;
  if (texel.x >= texels.x) {
    return;
  }
  vec4 value = vec4(0.0);
  if (sheet_part == PICTURE) {
    value = picture_at(beside_mesh((vec2(texel) + 0.5) / vec2(texels)));
  }
  else if (sheet_part == PLACES) {
    value = place_at(texel, texels - 1);
  }
  else if (sheet_part == VIEW) {
    value = texelFetch(table, texel, 0);
  }
  imageStore(target, texel, value);
}
