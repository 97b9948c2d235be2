/* Sums the light of some lamps on each point, as lighting/shading.py does: the diffuse light on
 * both sides, or with HIGHLIGHTS the highlight that `viewer` sees. draw/light/points.py describes
 * the table and what is written. */

Sides totals[3];
Sides all_round; /* the diffuse light where there is no surface */

void add(int total, vec3 power, vec2 shares)
{
  totals[total].front += power * shares.x;
  totals[total].back += power * shares.y;
}

float seen_in(float layer)
{
  ivec3 texel = ivec3(ivec2(gl_GlobalInvocationID.xy), int(layer));
  return layer < 0.0 ? 1.0 : texelFetch(visibilities, texel, 0).x;
}

vec3 colours_in(float layer, float is_coloured)
{
  float red = seen_in(layer);
  bool is_grey = layer < 0.0 || is_coloured == 0.0;
  return is_grey ? vec3(red) : vec3(red, seen_in(layer + 1.0), seen_in(layer + 2.0));
}

void add_lamp(int lamp, Point point)
{
  vec3 shadows = lamp_row(lamp, LAMP_SHADOWS);
  float past_splats = seen_in(shadows.x);
  float fill = lamp_row(lamp, LAMP_FILL).x;
  if (past_splats == 0.0 && fill == 0.0) {
    return;
  }
  vec4 flux = irradiance(lamp, point.place);
  float strength = length(flux.xyz);
  if (!(strength > 0.0 && strength < 1e19)) {
    return;
  }
  vec3 coloured = lamp_row(lamp, LAMP_COLOURED);
  vec3 past_objects = colours_in(shadows.y, coloured.y) * colours_in(shadows.z, coloured.z);
  float way = length(lamp_row(lamp, LAMP_POSITION) - point.place);
  vec3 power = lamp_row(lamp, LAMP_POWER) * exp(-way * lamp_row(lamp, LAMP_FOG));
  vec3 arriving = power * past_objects * past_splats;
#ifdef HIGHLIGHTS
  vec4 eye = table_at(VIEWER_TEXEL);
  vec2 gloss = table_at(GLOSS_TEXEL).xy;
  float squared = min(gloss.x * gloss.x * gloss.x * gloss.x + 0.25 * flux.w * flux.w + 1e-3, 1.0);
  vec3 to_viewer = normalize(eye.xyz - eye.w * point.place);
  float amount = highlight(point.normal, to_viewer, flux.xyz / strength, squared, gloss.y);
  add(0, arriving, vec2(amount * strength * point.flatness));
#else
  float cosine = dot(flux.xyz, point.normal);
  vec2 shares = max(vec2(cosine, -cosine), vec2(0.0)) * point.flatness;
  add(0, arriving, shares / PI);
  vec2 behind = clamp(vec2(-cosine, cosine) / (strength * WALL_FADE), 0.0, 1.0);
  vec2 scattered = strength * SCATTER * (1.0 - behind * min(point.flatness / WALL_FLATNESS, 1.0));
  all_round.front += arriving * scattered.x;
  all_round.back += arriving * scattered.y;
  shares += scattered * (1.0 - point.flatness);
  vec3 filled = fill > 0.0 ? power + fill : power * past_splats;
  add(1, filled, shares / PI);
  add(2, filled * past_objects, shares / PI);
#endif
}

/* Adds the world's light from the nearest of the few points that have it. */
void add_sky(Point point, ivec4 counts)
{
  start_sharing();
  float blur = point.thickness + 1e-6;
  int home = counts.z == 1 ? int(own_index()) : int(own_index()) / 16 * 16 / counts.z;
  for (int k = 0; k < counts.w; k++) {
    int index = home + int(table_at(FIRST_LAMP + counts.x * LAMP_SIZE + k).x);
    if (index >= 0 && index < counts.y) {
      int height = textureSize(few, 0).y;
      vec4 first = texelFetch(few, array_texel(height, 0u, uint(2 * index)), 0);
      vec4 second = texelFetch(few, array_texel(height, 0u, uint(2 * index + 1)), 0);
      Point other = point_of_texels(first, second);
      vec3 gap = point.place - other.place;
      float weight = is_somewhere(other.place) ? blur / (dot(gap, gap) + blur * blur) : 0.0;
      add_shared(point, other, index, weight * weight);
    }
  }
  for (int i = 0; i < 3; i++) {
    totals[i].front += shared_sums[i].front / shared_weight;
    totals[i].back += shared_sums[i].back / shared_weight;
  }
}

void main()
{
  if (own_index() >= uint(count)) {
    return;
  }
  for (int i = 0; i < 3; i++) {
    totals[i].front = totals[i].back = vec3(0.0);
  }
  Point point = point_at(own_index());
  ivec4 counts = ivec4(table_at(COUNTS_TEXEL));
  if (is_somewhere(point.place)) {
    all_round.front = all_round.back = vec3(0.0);
    for (int k = 0; k < counts.x; k++) {
      add_lamp(FIRST_LAMP + k * LAMP_SIZE, point);
    }
    float fuzz = (1.0 - point.flatness) / PI;
    add(0, min(all_round.front, table_at(CEILING_TEXEL).rgb), vec2(fuzz, 0.0));
    add(0, min(all_round.back, table_at(CEILING_TEXEL).rgb), vec2(0.0, fuzz));
    if (counts.y > 0) {
      add_sky(point, counts);
    }
  }
  for (int i = 0; i < point_texels; i++) {
    uint index = own_index() * uint(point_texels) + uint(i);
    imageStore(target, array_texel(target_height, uint(target_row), index), packed_sides(totals[i]));
  }
}
