/* The light of one lamp at a point, as in lighting/shading.py. `lamp` is the first of its texels in
 * the table, which are the rows of `Lamp.packed`. `offset` leads from the point to the lamp. */

#define PI 3.14159265

vec3 lamp_row(int lamp, int row)
{
  return table_at(lamp + row).xyz;
}

vec3 from_point(int lamp, vec3 offset)
{
  vec3 shape = lamp_row(lamp, LAMP_SHAPE);
  float squared = dot(offset, offset) + 1e-20;
  float gain = 1.0 / (4.0 * PI * max(squared, shape.y * shape.y) * sqrt(squared));
  float edge = lamp_row(lamp, LAMP_CONE).x;
  if (edge > -1.0) {
    vec3 across = lamp_row(lamp, LAMP_ACROSS);
    vec3 along = lamp_row(lamp, LAMP_ALONG);
    float x = dot(offset, across) / dot(across, across);
    float y = dot(offset, along) / dot(along, along);
    float z = dot(offset, lamp_row(lamp, LAMP_AXIS));
    float cosine = z / sqrt(x * x + y * y + z * z + 1e-30);
    gain *= smoothstep(0.0, 1.0, (cosine - edge) / max((1.0 - edge) * shape.z, 1e-6));
  }
  return offset * gain;
}

vec3 from_area(int lamp, vec3 offset)
{
  vec3 across = lamp_row(lamp, LAMP_ACROSS);
  vec3 along = lamp_row(lamp, LAMP_ALONG);
  vec3 cone = lamp_row(lamp, LAMP_CONE);
  float height = dot(offset, lamp_row(lamp, LAMP_AXIS));
  bool is_round = int(lamp_row(lamp, LAMP_SHAPE).x) == LAMP_ELLIPSE;
  vec3 total = vec3(0.0);
  if (height <= 0.0) {
    return total;
  }
  if (cone.x > 1e-3) { /* the spread acts as the grid of a soft box does */
    float samples = 0.0;
    for (int k = 0; k < SPREAD_STEPS * SPREAD_STEPS; k++) {
      vec2 uv = (2.0 * vec2(k % SPREAD_STEPS, k / SPREAD_STEPS) + 1.0) / float(SPREAD_STEPS) - 1.0;
      if (!(is_round && dot(uv, uv) > 1.0)) {
        vec3 to = offset + across * uv.x + along * uv.y;
        float squared = dot(to, to);
        float amount = max(cone.y - sqrt(max(squared / (height * height) - 1.0, 0.0)), 0.0);
        total += to * (amount * height / (squared * squared));
        samples += 1.0;
      }
    }
    return total / (PI * samples * cone.z);
  }
  /* Seen from afar, the terms of the polygon's sum cancel beyond what 32 bits hold. */
  float squared = dot(offset, offset);
  if (dot(across, across) + dot(along, along) < 1e-3 * squared) {
    return offset * (height / (PI * squared * squared));
  }
  /* Lambert's formula for a polygon. */
  int first = is_round ? OCTAGON_FIRST : SQUARE_FIRST;
  int corners = is_round ? OCTAGON_COUNT : SQUARE_COUNT;
  vec3 last = offset + across * table_at(first).x + along * table_at(first).y;
  for (int k = 1; k < corners; k++) {
    vec2 corner = table_at(first + k).xy;
    vec2 edge = corner - table_at(first + k - 1).xy;
    vec3 to = offset + across * corner.x + along * corner.y;
    float lengths = length(last) * length(to);
    vec3 normal = cross(last, across * edge.x + along * edge.y) / lengths;
    float sine = length(normal);
    float cosine = dot(last, to) / lengths;
    bool is_short = sine < 0.1 && cosine > 0.0; /* where a card's arc tangent is too rough */
    total += normal * (is_short ? 1.0 + sine * sine / 6.0 : atan(sine, cosine) / (sine + 1e-20));
    last = to;
  }
  float area = length(cross(across, along)) * (is_round ? PI : 4.0);
  return total * (sign(dot(total, offset)) / (2.0 * PI * area));
}

/* The irradiance as a vector, for one watt. The last value is the lamp's size, as an angle. */
vec4 irradiance(int lamp, vec3 place)
{
  vec3 shape = lamp_row(lamp, LAMP_SHAPE);
  if (int(shape.x) == LAMP_SUN) {
    return vec4(lamp_row(lamp, LAMP_AXIS), shape.y);
  }
  vec3 offset = lamp_row(lamp, LAMP_POSITION) - place;
  vec3 flux = int(shape.x) == LAMP_POINT ? from_point(lamp, offset) : from_area(lamp, offset);
  return vec4(flux, shape.y / length(offset));
}

/* GGX times the cosine, with the Fresnel term of the Principled BSDF's Specular IOR Level. */
float highlight(vec3 normal, vec3 to_viewer, vec3 to_lamp, float squared, float specular)
{
  float facing = dot(normal, to_viewer);
  float lit = dot(normal, to_lamp);
  if (facing * lit <= 0.0) {
    return 0.0;
  }
  facing = abs(facing);
  lit = abs(lit);
  vec3 halfway = normalize(to_viewer + to_lamp);
  float width = dot(normal, halfway) * dot(normal, halfway) * (squared - 1.0) + 1.0;
  float masking = lit * sqrt(facing * facing * (1.0 - squared) + squared) +
                  facing * sqrt(lit * lit * (1.0 - squared) + squared);
  float head_on = 0.08 * specular;
  float grazing = pow(max(1.0 - dot(to_viewer, halfway), 1e-6), 5.0);
  float fresnel = mix(head_on, min(4.0 * specular, 1.0), grazing);
  return fresnel * squared / (PI * width * width) * 0.5 / masking * lit;
}
