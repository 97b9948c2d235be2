/* Turns each splat into a 2D Gaussian with a colour, and an item to sort: a key and its row. */

vec3 shade(ivec2 place, vec3 direction)
{
  vec3 colour = 0.5 + SH_0 * GET_3(parameters, COLUMN_DC);
  for (int four = 0; four < fours(); four++) {
    mat4x3 coefficients = four_colours(texelFetch(sh, ivec3(place, 3 * four), 0),
                                       texelFetch(sh, ivec3(place, 3 * four + 1), 0),
                                       texelFetch(sh, ivec3(place, 3 * four + 2), 0));
    colour += coefficients * transpose(four_harmonics(four, direction))[3];
  }
  return colour;
}

/* Gives the splat's key, or -1 if it is culled. */
float project(ivec2 place)
{
  for (int layer = 0; layer < COLUMN_WIDTH / 4; layer++) {
    vec4 texel = texelFetch(values, ivec3(place, layer), 0);
    SET(parameters, 4 * layer, 4, texel);
  }
  Footprint f = footprint();
  float low_pass = job.antialiased != 0.0 ? MIP_FILTER : CLASSIC_FILTER;
  /* The usual difference would cancel for thin splats. */
  vec3 normal = cross(f.t_x, f.t_y);
  vec2 variances = vec2(dot(f.t_x, f.t_x), dot(f.t_y, f.t_y)) + low_pass;
  float filtered = dot(normal, normal) + low_pass * (variances.x + variances.y - low_pass);
  float opacity = own_opacity();
  opacity *= job.antialiased != 0.0 ? sqrt(dot(normal, normal) / filtered) : 1.0;
  if (!(f.depth > job.near && f.depth < job.far && opacity > MIN_ALPHA && filtered < 1e36)) {
    return -1.0;
  }
  vec2 centre = f.centre + job.intrinsics.zw;
  vec2 half_size = sqrt(2.0 * log(opacity / MIN_ALPHA) * variances);
  vec2 middle = 0.5 * vec2(PICTURE_SIZE);
  if (!all(lessThan(abs(centre - middle), middle + half_size))) {
    return -1.0;
  }
  vec3 colour = shade(place, normalize(f.offset));
  if (!all(lessThan(abs(colour), vec3(1e30)))) {
    return -1.0;
  }

  float ux = sqrt(TO_BASE_2 * variances.y / filtered);
  float uy = -ux * dot(f.t_x, f.t_y) / variances.y;
  vec4 shape = vec4(ux, uy, sqrt(TO_BASE_2 / variances.y), log2(opacity));
  imageStore(gaussians, ivec3(place, SHAPE_LAYER), shape);
  imageStore(gaussians, ivec3(place, COLOUR_LAYER), vec4(max(colour, 0.0), 0.0));
  imageStore(gaussians, ivec3(place, BOX_LAYER), vec4(centre, half_size));
  /* Five bits of the exponent and nineteen of the fraction. */
  return float(min((floatBitsToInt(f.depth) - floatBitsToInt(job.near)) >> 4, 0xFFFFFF));
}

void main()
{
  if (ROW < int(job.splats)) {
    imageStore(items, place_of(ROW), vec4(project(place_of(ROW)), float(ROW), 0.0, 0.0));
  }
}
