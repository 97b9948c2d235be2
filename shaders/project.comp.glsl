/* Projects one page of the sorted splats onto the screen, once each, as ellipse.glsl describes.
 *
 * `intrinsics` is fx, fy, cx and cy in pixels. `quality` is a QualityLevel's min_variance,
 * alpha_cutoff and thin_below (draw/quality.py). `lens` is the aperture's radius and the depth in
 * focus. */

/* Hashes a splat's id to a number in 0..1. */
float hash01(uint id)
{
  id = (id ^ id >> 15u) * 2246822519u;
  id = (id ^ id >> 13u) * 3266489917u;
  return float(id >> 8u) / 16777216.0;
}

/* Spreads a splat by a blur of this standard deviation. Those that it would leave too faint to
 * draw are thinned out instead. */
void defocus(uint id, float blur, inout vec2 variances, inout float opacity)
{
  vec2 sharp = variances;
  variances += blur * blur;
  float spread = opacity * sqrt(sharp.x / variances.x * (sharp.y / variances.y));
  float least = min(opacity, MIN_DEFOCUSED_OPACITY);
  opacity = hash01(~id) * least < spread ? max(spread, least) : 0.0;
}

/* A splat's colour as the camera sees it, after its object's controls. `indices` are its
 * own, and that of its values, which may be in a patch. */
vec3 shade(int record, uvec4 addresses, uvec2 indices, vec3 mean, vec3 view, vec3 base, float graded)
{
  vec4 appearance = table_at(record + RECORD_APPEARANCE);
  vec4 extra = table_at(record + RECORD_EXTRA);
  vec3 colour = base;
  if (appearance.z > 0.0) {
    vec4 eye = table_at(record + RECORD_EYE);
    vec3 direction = normalize(mean * eye.w - eye.xyz);
    colour += harmonics(addresses.y, indices.y * addresses.z + 2u, int(appearance.z), direction);
  }
  colour = max(colour, vec3(0.0));
  colour = mix(colour, apply_grade(record, colour, base), graded);
#ifdef LIT
  base = mix(base, apply_grade(record, base, base), graded);
  colour = lit(record, indices.x, view, colour, base, int(extra.z) == DISPLAY_NORMALS);
#endif
  if (int(extra.z) == DISPLAY_DEPTH) {
    vec4 depth_range = table_at(record + RECORD_DEPTH_RANGE);
    float middle = transform(record + RECORD_TO_VIEW, depth_range.xyz).z;
    colour = vec3(clamp(0.5 - 0.5 * (view.z - middle) / depth_range.w, 0.0, 1.0));
  }
  if (int(extra.w) == MARK_HIGHLIGHT && is_highlighted(addresses.w, indices.x)) {
    colour = mix(colour, vec3(1.0, 0.55, 0.0), 0.7);
  }
  return min(colour, vec3(1000.0));
}

/* Fills the two texels of a splat, or returns false if it is culled. */
bool project(uint id, out vec4 ellipse, out uvec4 paint)
{
  ellipse = vec4(0.0);
  paint = uvec4(0u);
  int record = find_record(id);
  vec4 stored = table_at(record + RECORD_ADDRESSES);
  uvec4 addresses = uvec4(floatBitsToUint(stored.x), uvec3(stored.yzw));
  uint index = id - addresses.x;
  vec4 extra = table_at(record + RECORD_EXTRA);
  uint row = addresses.y;
  if (int(extra.w) == MARK_PATCH && !follow_patch(addresses.w, row, index)) {
    return false;
  }
  addresses.y = row;
  uint first_texel = index * addresses.z;
  vec4 first = atlas_texel(addresses.y, first_texel);
  vec3 mean = first.xyz;
  vec3 view = transform(record + RECORD_TO_VIEW, mean);
  bool is_in_range = view.z > clip_range.x && view.z < clip_range.y;
  if (!is_in_range) {
    return false;
  }
  uvec4 second = floatBitsToUint(atlas_texel(addresses.y, first_texel + 1u));
  vec4 appearance = table_at(record + RECORD_APPEARANCE);
  vec4 base = vec4(unpackHalf2x16(floatBitsToUint(first.w)), unpackHalf2x16(second.w));
  mat3 axes = rotation_scale(second.xyz);
  vec2 cropped = extra.y > 0.0 ? apply_crops(int(extra.x), int(extra.y), mean, axes) : vec2(1.0);
  if (cropped.x == 0.0) {
    return false;
  }
  float opacity = base.a * appearance.x * cropped.x;

  /* EWA splatting (Zwicker et al. 2001): the 2D covariance is T T', where T = J W R S and J is the
   * projection's Jacobian. Everything is in full-size pixels, whatever the size of the target. */
  bool orthographic = clip_range.z != 0.0;
  vec2 jacobian_xy = orthographic ? intrinsics.xy : intrinsics.xy / view.z;
  vec2 centre = view.xy * jacobian_xy + intrinsics.zw;
  vec2 margin = 0.5 * FRUSTUM_MARGIN * size;
  vec2 jacobian_z = orthographic ? vec2(0.0) :
                                   (intrinsics.zw - clamp(centre, -margin, size + margin)) / view.z;
  mat3 view_axes = linear_part(record + RECORD_TO_VIEW) * axes * appearance.y;
  vec3 t_x = vec3(jacobian_xy.x, 0.0, jacobian_z.x) * view_axes;
  vec3 t_y = vec3(0.0, jacobian_xy.y, jacobian_z.y) * view_axes;
  vec3 cov2d = vec3(dot(t_x, t_x), dot(t_x, t_y), dot(t_y, t_y));

  /* Its eigenvalues and major axis. The determinant comes from a cross product, since the usual
   * difference cancels for thin splats. */
  vec3 normal = cross(t_x, t_y);
  float major = 0.5 * (cov2d.x + cov2d.z) + length(vec2(0.5 * (cov2d.x - cov2d.z), cov2d.y));
  vec2 variances = vec2(major, dot(normal, normal) / max(major, 1e-20));
  vec2 axis = cov2d.x > cov2d.z ? vec2(major - cov2d.z, cov2d.y) : vec2(cov2d.y, major - cov2d.x);
  axis = dot(axis, axis) > 1e-30 ? normalize(axis) : vec2(1.0, 0.0);

  bool mip = appearance.w != 0.0;
  vec2 filtered = variances + (mip ? MIP_FILTER : CLASSIC_FILTER);
  vec2 weight = mip ? variances : filtered;
  /* A smaller target needs a wider filter, which must not add weight. */
  variances = max(filtered, vec2(quality.x));
  opacity *= sqrt(weight.x / variances.x * (weight.y / variances.y));

  /* Of many small faint splats, a few stronger ones give the same haze for less work. */
  if (opacity < quality.z && variances.x < 32.0 * quality.x) {
    opacity = hash01(id) * quality.z < opacity ? quality.z : 0.0;
  }
  if (lens.x > 0.0) {
    defocus(id, 0.5 * lens.x * jacobian_xy.x * (1.0 - view.z / lens.y), variances, opacity);
  }
  if (!(opacity > quality.y)) {
    return false;
  }
  float extent = sqrt(2.0 * log(opacity / quality.y));

  int display = int(extra.z);
  if (display == DISPLAY_CENTERS) {
    variances = vec2(max(0.35, 2.0 * quality.x));
    opacity = 1.0;
  }
  if (display == DISPLAY_CENTERS || display == DISPLAY_RINGS) {
    extent = RING_RADIUS;
  }
  vec2 radii = extent * sqrt(variances);
  vec2 bounds = sqrt(radii.x * radii.x * axis * axis + radii.y * radii.y * axis.yx * axis.yx);
  if (!all(lessThan(abs(centre - 0.5 * size), 0.5 * size + bounds))) {
    return false;
  }

#ifdef FOR_PIXELS
  vec3 captured = mix(base.rgb, apply_grade(record, base.rgb, base.rgb), cropped.y);
  vec3 colour = describe(record, index, view, view_axes, captured);
#else
  uvec2 indices = uvec2(id - addresses.x, index);
  vec3 colour = shade(record, addresses, indices, mean, view, base.rgb, cropped.y);
#endif
  ellipse = vec4(centre, radii.x * axis);
  paint = pack_paint(vec4(colour, opacity), extent, display, radii.y, view.z);
  return true;
}

void main()
{
  ivec2 place = ivec2(gl_GlobalInvocationID.xy);
  ivec2 slot = place + ivec2(0, output_row);
  vec4 ellipse = vec4(0.0);
  uvec4 paint = uvec4(0u);
  uint id = floatBitsToUint(texelFetch(order, ivec2(place.x / 4, place.y), 0)[place.x % 4]);
  if (place.y * PAGE_WIDTH + place.x < count && project(id, ellipse, paint)) {
    imageStore(paints, slot, paint);
  }
  imageStore(ellipses, slot, ellipse);
}
