/* Turns a captured colour into the one that light leaves, as lighting/illumination.py does.
 * draw/light/binding.py describes `light_table`, and draw/light/colours.py `colour_tables`. */

vec4 light_at(int index)
{
  return texelFetch(light_table, table_texel(index), 0);
}

vec4 colour_texel(int index)
{
  return texelFetch(colour_tables, table_texel(index), 0);
}

/* A colour through one of the tables, as in compositing/lut.py. */
vec3 look_up(int which, vec3 colour)
{
  vec4 head = colour_texel(4 * which + 3);
  int side = int(head.z);
  vec3 place;
  for (int c = 0; c < 3; c++) {
    float value = clamp(dot(colour_texel(4 * which + c).xyz, colour), 0.0, head.w);
    int bits = floatBitsToInt(value + SHAPER_OFFSET) - floatBitsToInt(SHAPER_OFFSET);
    vec2 ends = colour_texel(int(head.x) + bits / SHAPER_STEP).xy;
    place[c] = mix(ends.x, ends.y, float(bits % SHAPER_STEP) / float(SHAPER_STEP));
  }
  vec3 cell = min(floor(place), vec3(float(side - 2)));
  vec3 t = place - cell;
  float most = max(t.x, max(t.y, t.z));
  float least = min(t.x, min(t.y, t.z));
  float middle = t.x + t.y + t.z - most - least;
  int first = int(head.y) + (int(cell.x) * side + int(cell.y)) * side + int(cell.z);
  int last = first + side * side + side + 1;
  int second = first + (t.x == most ? side * side : t.y == most ? side : 1);
  int third = last - (t.x == least ? side * side : t.y == least ? side : 1);
  return colour_texel(first).rgb * (1.0 - most) + colour_texel(second).rgb * (most - middle) +
         colour_texel(third).rgb * (middle - least) + colour_texel(last).rgb * least;
}

struct Light {
  vec3 diffuse; /* the radiance of a white surface */
  vec3 gloss;
  vec3 lost; /* the share of the captured light that meshes take */
};

Sides sides_at(float row, uint index)
{
  return unpacked_sides(texelFetch(sums, array_texel(textureSize(sums, 0).y, uint(row), index), 0));
}

/* `rows` is an instance's LIGHT_SUMS. `facing` is the cosine of the point's normal to the viewer. */
Light light_on(vec4 rows, uint index, float facing)
{
  Light light;
  light.diffuse = light.gloss = light.lost = vec3(0.0);
  uint stride = uint(rows.y);
  /* Near an outline, noise in the normal decides which side shows, so neither is ruled out. */
  float front = 1.0 - smoothstep(0.0, SIDE_FADE, -facing - SIDE_MARGIN);
  float back = 1.0 - smoothstep(0.0, SIDE_FADE, facing - SIDE_MARGIN);
  if (stride > 0u) {
    Sides diffuse = sides_at(rows.x, index * stride);
    light.diffuse = max(diffuse.front * front, diffuse.back * back);
  }
  if (stride > 1u) {
    Sides whole = sides_at(rows.x, index * stride + 1u);
    Sides left = sides_at(rows.x, index * stride + 2u);
    vec3 is_front = step(whole.back * back, whole.front * front) * step(1e-9, front);
    vec3 unshaded = mix(whole.back, whole.front, is_front);
    vec3 shaded = mix(left.back, left.front, is_front);
    light.lost = clamp((unshaded - shaded) / max(unshaded, vec3(1e-20)), vec3(0.0), vec3(1.0));
  }
  if (rows.z >= 0.0) {
    light.gloss = sides_at(rows.z, index).front;
  }
  return light;
}

/* `response` is Captured Light, Scene Light and Catch Shadows. `gains` gets the factors for what
 * changes with the view, which fades with the captured light. */
vec3 recolour(vec3 captured, Light light, vec3 response, out vec3 gains)
{
  vec3 before = look_up(TO_LINEAR, max(captured, vec3(0.0)));
  vec3 kept = response.x * max(1.0 - response.z * light.lost, vec3(0.0));
  vec3 albedo = look_up(TO_ALBEDO, clamp(captured, vec3(0.0), vec3(1.0)));
  /* Under AgX, pale colours stand for bright and garish light, which dimming would show. */
  float level = dot(before, vec3(1.0 / 3.0));
  vec3 dimming = max(1.0 - kept, vec3(0.0));
  float paint = dot(albedo, vec3(1.0 / 3.0));
  vec3 own = mix(before, albedo * (level + 1e-6) / (paint + 1e-6), dimming);
  own *= kept / (1.0 + dimming * max(level / (paint + MOST_GLARE) - 1.0, 0.0));
  vec3 after = own + response.y * (albedo * light.diffuse + light.gloss);
  gains = min((abs(own) + 1e-6 * kept) / (abs(after) + 1e-6), vec3(1.0));
  /* What the view's tables lose is put back, so that a colour that no light changes is exact. */
  after = look_up(TO_DISPLAY, after);
  before = look_up(TO_DISPLAY, before);
  gains *= (after + 0.02) / (before + 0.02);
  return after + gains * (captured - before);
}
