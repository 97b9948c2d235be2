/* Gives a splat its light, or shows its normal, as it is projected. */

/* The first of an instance's texels in `light_table`. */
int light_record(int record)
{
  return FIRST_LIGHT + record / RECORD_SIZE * LIGHT_SIZE;
}

/* Which of its cloud's points a splat is. */
uint point_of(int record, uint index)
{
  uint row = uint(light_at(light_record(record) + LIGHT_SURFACE).y);
  return floatBitsToUint(atlas_texel(row, index / 4u)[index % 4u]) - uint(FIRST_ID);
}

/* `colour` has the harmonics, and `base` has not. Both are graded, and `base` is lit in place. */
vec3 lit(int record, uint index, vec3 view, vec3 colour, inout vec3 base, bool shows_normals)
{
  int own = light_record(record);
  vec4 fitted = light_at(own + LIGHT_SURFACE);
  uint point = 0u;
  float facing = 1.0;
  if (fitted.x >= 0.0) {
    point = point_of(record, index);
    vec3 normal = atlas_texel(uint(fitted.x), 2u * point + 1u).xyz;
    normal = normalize(cofactors(linear_part(record + RECORD_TO_VIEW)) * normal);
    facing = -dot(normal, clip_range.z != 0.0 ? vec3(0.0, 0.0, 1.0) : normalize(view));
    if (shows_normals) {
      mat3 to_world_axes = mat3(light_at(0).xyz, light_at(1).xyz, light_at(2).xyz);
      return 0.5 + 0.5 * (to_world_axes * (facing < 0.0 ? -normal : normal));
    }
  }
  vec4 response = light_at(own + LIGHT_RESPONSE);
  if (response.w == 0.0) {
    return colour;
  }
  vec3 gains;
  vec3 harmonic = colour - base;
  base = recolour(base, light_on(light_at(own + LIGHT_SUMS), point, facing), response.xyz, gains);
  return max(base + gains * harmonic, vec3(0.0));
}

#ifdef FOR_PIXELS
/* Writes a splat's two texels of `details` for pixels.comp.glsl, and gives its lit base colour.
 * They hold its normal in the view and its flatness, which is -1 in any instance but the chosen
 * one; then its thickness, how far it reaches, and its captured colour. */
vec3 describe(int record, uint index, vec3 view, mat3 axes, vec3 base)
{
  ivec2 slot = ivec2(gl_GlobalInvocationID.xy) * ivec2(2, 1) + ivec2(0, output_row);
  if (record != chosen * RECORD_SIZE) {
    imageStore(details, slot, floatBitsToUint(vec4(-1.0)));
    return base;
  }
  uint row = uint(light_at(light_record(record) + LIGHT_SURFACE).x);
  uint first = 2u * point_of(record, index);
  vec4 fitted = atlas_texel(row, first + 1u);
  mat3 linear = linear_part(record + RECORD_TO_VIEW);
  vec3 normal = cofactors(linear) * fitted.xyz;
  float thickness = atlas_texel(row, first).w * abs(determinant(linear)) / length(normal);
  float longest = max(length(axes[0]), max(length(axes[1]), length(axes[2])));
  vec2 lengths = vec2(thickness, SURFACE_REACH * longest + thickness);
  uvec2 captured = uvec2(packHalf2x16(max(base.rg, 0.0)), packHalf2x16(max(base.bb, 0.0)));
  imageStore(details, slot, floatBitsToUint(vec4(normalize(normal), fitted.w)));
  imageStore(details, slot + ivec2(1, 0), uvec4(floatBitsToUint(lengths), captured));
  lit(record, index, view, base, base, false);
  return max(base, 0.0);
}
#endif
