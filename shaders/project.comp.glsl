/* Projects one page of the sorted splats onto the screen, once each, for splat.vert.glsl.
 * draw/packing.py and draw/layout.py describe what is read here. */

vec4 atlas_texel(uint row, uint index)
{
  row += index / uint(ATLAS_WIDTH);
  uint height = uint(atlas_height);
  return texelFetch(atlas, ivec3(index % uint(ATLAS_WIDTH), row % height, row / height), 0);
}

vec4 table_at(int index)
{
  return texelFetch(table, table_texel(index), 0);
}

vec3 transform(int first_row, vec3 point)
{
  vec4 p = vec4(point, 1.0);
  return vec3(dot(table_at(first_row), p),
              dot(table_at(first_row + 1), p),
              dot(table_at(first_row + 2), p));
}

mat3 linear_part(int first_row)
{
  return transpose(
      mat3(table_at(first_row).xyz, table_at(first_row + 1).xyz, table_at(first_row + 2).xyz));
}

/* The record of the last instance that starts at or before this id. */
int find_record(uint id)
{
  int low = 0;
  int high = instance_count - 1;
  while (low < high) {
    int middle = (low + high + 1) / 2;
    if (floatBitsToUint(table_at(middle * RECORD_SIZE + RECORD_PLACES).x) <= id) {
      low = middle;
    }
    else {
      high = middle - 1;
    }
  }
  return low * RECORD_SIZE;
}

bool is_cropped(int first_crop, int crop_count, vec3 mean)
{
  bool limited = false;
  bool kept = false;
  for (int i = 0; i < crop_count; i++) {
    int crop = first_crop + i * CROP_SIZE;
    vec3 p = abs(transform(crop, mean));
    vec4 kind = table_at(crop + 3);
    bool inside = (kind.x != 0.0 ? length(p) : max(p.x, max(p.y, p.z))) <= 1.0;
    bool erases = kind.y != 0.0;
    if (erases && inside) {
      return true;
    }
    limited = limited || !erases;
    kept = kept || inside;
  }
  return limited && !kept;
}

/* R S, from a quaternion projected stereographically and three packed logarithms. */
mat3 shape_of(uvec3 words)
{
  vec3 p = vec3(unpackSnorm2x16(words.x), unpackSnorm2x16(words.y).x);
  vec3 logs = vec3(unpackUnorm2x16(words.y).y, unpackUnorm2x16(words.z));
  vec3 s = exp2(LOG_SCALE_MIN + LOG_SCALE_RANGE * logs);
  float w = (1.0 - dot(p, p)) / (1.0 + dot(p, p));
  vec3 v = p * (1.0 + w);
  float c = w * w - dot(v, v);
  return mat3((2.0 * v.x * v + vec3(c, 2.0 * w * v.z, -2.0 * w * v.y)) * s.x,
              (2.0 * v.y * v + vec3(-2.0 * w * v.z, c, 2.0 * w * v.x)) * s.y,
              (2.0 * v.z * v + vec3(2.0 * w * v.y, -2.0 * w * v.x, c)) * s.z);
}

/* The bands above DC, as in core/harmonics.py. */
vec3 harmonics(uint row, uint first_texel, int degree, vec3 direction)
{
  float x = direction.x;
  float y = direction.y;
  float z = direction.z;
  float xx = x * x;
  float yy = y * y;
  float zz = z * z;
  float basis[24];
  basis[0] = -SH_1 * y;
  basis[1] = SH_1 * z;
  basis[2] = -SH_1 * x;
  basis[3] = SH_2A * x * y;
  basis[4] = -SH_2A * y * z;
  basis[5] = SH_2B * (2.0 * zz - xx - yy);
  basis[6] = -SH_2A * x * z;
  basis[7] = SH_2C * (xx - yy);
  basis[8] = -SH_3A * y * (3.0 * xx - yy);
  basis[9] = SH_3B * x * y * z;
  basis[10] = -SH_3C * y * (4.0 * zz - xx - yy);
  basis[11] = SH_3D * z * (2.0 * zz - 3.0 * xx - 3.0 * yy);
  basis[12] = -SH_3C * x * (4.0 * zz - xx - yy);
  basis[13] = SH_3E * z * (xx - yy);
  basis[14] = -SH_3A * x * (xx - 3.0 * yy);
  basis[15] = SH_4A * x * y * (xx - yy);
  basis[16] = -SH_4B * y * z * (3.0 * xx - yy);
  basis[17] = SH_4C * x * y * (7.0 * zz - 1.0);
  basis[18] = -SH_4D * y * z * (7.0 * zz - 3.0);
  basis[19] = SH_4E * (zz * (35.0 * zz - 30.0) + 3.0);
  basis[20] = -SH_4D * x * z * (7.0 * zz - 3.0);
  basis[21] = SH_4F * (xx - yy) * (7.0 * zz - 1.0);
  basis[22] = -SH_4B * x * z * (xx - 3.0 * yy);
  basis[23] = SH_4G * (xx * (xx - 3.0 * yy) - yy * (3.0 * xx - yy));

  /* Three texels hold eight coefficients: their reds, their greens and their blues. */
  int used = (degree + 1) * (degree + 1) - 1;
  vec3 sum = vec3(0.0);
  for (int block = 0; block < 3; block++) {
    if (8 * block >= used) {
      break;
    }
    uint texel = first_texel + uint(3 * block);
    uvec4 red = floatBitsToUint(atlas_texel(row, texel));
    uvec4 green = floatBitsToUint(atlas_texel(row, texel + 1u));
    uvec4 blue = floatBitsToUint(atlas_texel(row, texel + 2u));
    for (int pair = 0; pair < 4; pair++) {
      int k = 8 * block + 2 * pair;
      vec2 weights = vec2(k < used ? basis[k] : 0.0, k + 1 < used ? basis[k + 1] : 0.0);
      sum += vec3(dot(weights, unpackHalf2x16(red[pair])),
                  dot(weights, unpackHalf2x16(green[pair])),
                  dot(weights, unpackHalf2x16(blue[pair])));
    }
  }
  return sum;
}

bool is_highlighted(uint row, uint index)
{
  uint bits = floatBitsToUint(atlas_texel(row, index / 128u)[index / 32u % 4u]);
  return (bits >> (index % 32u) & 1u) != 0u;
}

/* A fixed number in 0..1 for each splat. */
float lot_of(uint id)
{
  id = (id ^ id >> 15u) * 2246822519u;
  id = (id ^ id >> 13u) * 3266489917u;
  return float(id >> 8u) / 16777216.0;
}

/* Fills the two texels of a splat, or returns false if nothing of it shows. */
bool project(uint id, out vec4 placement, out vec4 paint)
{
  placement = vec4(0.0);
  paint = vec4(0.0);
  int record = find_record(id);
  vec4 stored = table_at(record + RECORD_PLACES);
  uvec4 places = uvec4(floatBitsToUint(stored.x), uvec3(stored.yzw));
  uint index = id - places.x;
  uint first_texel = index * places.z;
  vec4 first = atlas_texel(places.y, first_texel);
  vec3 mean = first.xyz;
  vec3 view = transform(record + RECORD_TO_VIEW, mean);
  vec4 extra = table_at(record + RECORD_EXTRA);
  if (!(view.z > range.x && view.z < range.y) || is_cropped(int(extra.x), int(extra.y), mean)) {
    return false;
  }
  uvec4 second = floatBitsToUint(atlas_texel(places.y, first_texel + 1u));
  vec4 look = table_at(record + RECORD_LOOK);
  vec4 base = vec4(unpackHalf2x16(floatBitsToUint(first.w)), unpackHalf2x16(second.w));
  float opacity = base.a * look.x;

  /* Everything is in full-size pixels, whatever the size of the target. */
  bool orthographic = range.z != 0.0;
  vec2 magnification = orthographic ? lens.xy : lens.xy / view.z;
  vec2 centre = view.xy * magnification + lens.zw;
  vec2 margin = 0.5 * FRUSTUM_MARGIN * size;
  vec2 slope = orthographic ? vec2(0.0) : (lens.zw - clamp(centre, -margin, size + margin)) / view.z;
  mat3 shape = linear_part(record + RECORD_TO_VIEW) * shape_of(second.xyz) * look.y;
  vec3 across = vec3(magnification.x, 0.0, slope.x) * shape;
  vec3 down = vec3(0.0, magnification.y, slope.y) * shape;

  /* The determinant from a cross product, since the usual difference cancels for thin splats. */
  vec3 bare = vec3(dot(across, across), dot(across, down), dot(down, down));
  vec3 normal = cross(across, down);
  float major = 0.5 * (bare.x + bare.z) + length(vec2(0.5 * (bare.x - bare.z), bare.y));
  vec2 variances = vec2(major, dot(normal, normal) / max(major, 1e-20));
  vec2 axis = bare.x > bare.z ? vec2(major - bare.z, bare.y) : vec2(bare.y, major - bare.x);
  axis = dot(axis, axis) > 1e-30 ? normalize(axis) : vec2(1.0, 0.0);

  bool mip = look.w != 0.0;
  vec2 filtered = variances + (mip ? MIP_FILTER : CLASSIC_FILTER);
  vec2 weight = mip ? variances : filtered;
  /* A smaller target needs a wider filter, which must not add weight. */
  variances = max(filtered, vec2(detail.x));
  opacity *= sqrt(weight.x / variances.x * (weight.y / variances.y));

  /* Of many small faint splats, a few stronger ones give the same haze for less work. */
  if (opacity < detail.z && variances.x < 32.0 * detail.x) {
    opacity = lot_of(id) * detail.z < opacity ? detail.z : 0.0;
  }
  if (!(opacity > detail.y)) {
    return false;
  }
  float reach = sqrt(2.0 * log(opacity / detail.y));

  int display = int(extra.z);
  if (display == DISPLAY_CENTERS) {
    variances = vec2(max(0.35, 2.0 * detail.x));
    opacity = 1.0;
  }
  if (display == DISPLAY_CENTERS || display == DISPLAY_RINGS) {
    reach = RING_RADIUS;
  }
  vec2 radii = reach * sqrt(variances);
  vec2 bounds = sqrt(radii.x * radii.x * axis * axis + radii.y * radii.y * axis.yx * axis.yx);
  if (!all(lessThan(abs(centre - 0.5 * size), 0.5 * size + bounds))) {
    return false;
  }

  vec3 colour = base.rgb;
  if (look.z > 0.0) {
    vec4 eye = table_at(record + RECORD_EYE);
    colour += harmonics(places.y, first_texel + 2u, int(look.z), normalize(mean * eye.w - eye.xyz));
  }
  colour = max(linear_part(record + RECORD_COLOUR) * max(colour, vec3(0.0)), vec3(0.0));
  if (display == DISPLAY_DEPTH) {
    vec4 bulk = table_at(record + RECORD_BULK);
    float middle = transform(record + RECORD_TO_VIEW, bulk.xyz).z;
    colour = vec3(clamp(0.5 - 0.5 * (view.z - middle) / bulk.w, 0.0, 1.0));
  }
  if (extra.w != 0.0 && is_highlighted(places.w, index)) {
    colour = mix(colour, vec3(1.0, 0.55, 0.0), 0.7);
  }
  colour = min(colour, vec3(1000.0));

  placement = vec4(centre, radii.x * axis);
  paint = vec4(uintBitsToFloat(packHalf2x16(colour.rg)),
               uintBitsToFloat(packHalf2x16(vec2(colour.b, opacity))),
               uintBitsToFloat(packHalf2x16(vec2(reach + DISPLAY_STEP * float(display),
                                                 min(radii.y, 60000.0)))),
               view.z);
  return true;
}

void main()
{
  ivec2 slot = ivec2(gl_GlobalInvocationID.xy);
  vec4 placement = vec4(0.0);
  vec4 paint = vec4(0.0);
  if (slot.y * PAGE_WIDTH + slot.x < count &&
      project(floatBitsToUint(texelFetch(order, slot, 0).x), placement, paint))
  {
    imageStore(paints, slot, paint);
  }
  imageStore(placements, slot, placement);
}
