/* For each splat that was drawn, takes its sums on to the gradients of its parameters as
 * fit/project_backward.py does, and takes a step of Adam. It leaves all sums at zero. */

float totals[12];

/* Fills in the gradients of the shape and the opacity, and gives that of the position. */
vec3 shape_gradients(Footprint f, vec3 shape)
{
  /* With (u, v) = M d, twice the gradient of the 2D covariance is M' S M. */
  float k = TO_BASE_2;
  float p = totals[SUM_P];
  float mip = job.antialiased != 0.0 ? p / k : 0.0;
  vec3 s = vec3(totals[SUM_PUU], totals[SUM_PUV], totals[SUM_PVV]) / (k * k) - vec3(mip, 0.0, mip);
  vec3 t_u = shape.x * f.t_x + shape.y * f.t_y;
  vec3 t_v = shape.z * f.t_y;
  vec3 grad_t_u = s.x * t_u + s.y * t_v;
  vec3 grad_t_x = shape.x * grad_t_u;
  vec3 grad_t_y = shape.y * grad_t_u + shape.z * (s.y * t_u + s.z * t_v);
  if (job.antialiased != 0.0) { /* the opacity was scaled by the length of this normal */
    vec3 normal = cross(f.t_x, f.t_y);
    normal *= p / dot(normal, normal);
    grad_t_x += cross(f.t_y, normal);
    grad_t_y += cross(normal, f.t_x);
  }
  vec3 grad_logs = f.t_x * grad_t_x + f.t_y * grad_t_y;
  vec3 grad_j_x = f.axes * grad_t_x;
  vec3 grad_j_y = f.axes * grad_t_y;
  vec3 turn = 2.0 * (cross(grad_j_x, f.j_x) + cross(grad_j_y, f.j_y));
  vec4 quat = GET_4(parameters, COLUMN_QUAT);
  vec4 grad_quat = vec4(-dot(turn, quat.yzw), turn * quat.x + cross(turn, quat.yzw));
  SET(gradients, COLUMN_LOG_SCALE, 3, grad_logs);
  SET(gradients, COLUMN_QUAT, 4, grad_quat);
  gradients[COLUMN_LOGIT] = p * (1.0 - own_opacity());

  /* The position moves the centre, and changes the Jacobian unless that is clamped. */
  vec2 grad_centre = (shape.xy * totals[SUM_PU] + vec2(0.0, shape.z * totals[SUM_PV])) / k;
  vec2 is_free = step(job.limits.xy, f.centre) * step(f.centre, job.limits.zw);
  vec3 ahead = job.forward.xyz;
  grad_centre -= is_free * vec2(dot(ahead, grad_j_x), dot(ahead, grad_j_y)) / f.depth;
  float grad_depth = -dot(grad_centre, f.centre) - dot(f.j_x, grad_j_x) - dot(f.j_y, grad_j_y);
  vec3 grad_view = vec3(grad_centre * job.intrinsics.xy, grad_depth) / f.depth;
  return mat3(job.right.xyz, job.down.xyz, ahead) * grad_view;
}

/* The gradient of the position through the direction in which the harmonics are seen. */
vec3 direction_gradient(ivec2 place, vec3 offset, vec3 grad_colour)
{
  vec3 direction = normalize(offset);
  vec3 total = vec3(0.0);
  for (int four = 0; four < fours(); four++) {
    mat4x3 coefficients = four_colours(imageLoad(sh, ivec3(place, 3 * four)),
                                       imageLoad(sh, ivec3(place, 3 * four + 1)),
                                       imageLoad(sh, ivec3(place, 3 * four + 2)));
    total += (four_harmonics(four, direction) * (grad_colour * coefficients)).xyz;
  }
  return (total - direction * dot(total, direction)) / length(offset);
}

void main()
{
  if (ROW >= int(job.splats) || imageLoad(sums, sum_texel(ROW, SUM_WEIGHT_SUM)).x == 0u) {
    return;
  }
  ivec2 place = place_of(ROW);
  vec4 shape = texelFetch(gaussians, ivec3(place, SHAPE_LAYER), 0);
  vec3 colour = texelFetch(gaussians, ivec3(place, COLOUR_LAYER), 0).rgb;
  float pixels = job.width * job.height;
  float unit = 1.0 / (units_of(shape) * pixels); /* the loss is a mean */
  for (int sum = 0; sum < 12; sum++) {
    totals[sum] = float(int(imageLoad(sums, sum_texel(ROW, sum)).x)) * unit;
  }
  for (int layer = 0; layer < COLUMN_WIDTH / 4; layer++) {
    vec4 texel = imageLoad(values, ivec3(place, layer));
    SET(parameters, 4 * layer, 4, texel);
  }
  for (int sum = 0; sum < 12; sum++) {
    imageStore(sums, sum_texel(ROW, sum), uvec4(0u));
  }

  Footprint f = footprint();
  vec3 grad_colour = GET_3(totals, SUM_RED) * vec3(greaterThan(colour, vec3(0.0)));
  vec3 grad_mean = shape_gradients(f, shape.xyz) + direction_gradient(place, f.offset, grad_colour);
  SET(gradients, COLUMN_MEAN, 3, grad_mean);
  SET(gradients, COLUMN_DC, 3, SH_0 * grad_colour);
  gradients[COLUMN_SH_REST] = SH_0 * sqrt(dot(grad_colour, grad_colour) / 3.0);
  gradients[COLUMN_STEP_COUNT] = 1.0;
  float size = 0.0;
  for (int column = 0; column < COLUMN_WIDTH; column++) {
    size += abs(gradients[column]);
  }
  if (floatBitsToUint(size) >= floatBitsToUint(1e15)) { /* NaN would never leave the moments */
    return;
  }

  vec2 absgrads = vec2(totals[SUM_ABSGRAD_X] * shape.x, totals[SUM_ABSGRAD_Y] * length(shape.yz));
  vec4 found;
  found[STAT_PIXEL_SIZE] = f.depth / job.intrinsics.x;
  found[STAT_ABSGRAD] = length(absgrads * vec2(PICTURE_SIZE)) / (2.0 * TO_BASE_2);
  found[STAT_COVERAGE] = totals[SUM_WEIGHT_SUM] * pixels;
  found[STAT_VIEWS] = 1.0;
  imageStore(stats, ivec3(place, 0), imageLoad(stats, ivec3(place, 0)) + found);
  float sh_gain = move_parameters(place, found[STAT_PIXEL_SIZE], found[STAT_COVERAGE]);
  move_harmonics(place, normalize(f.offset), grad_colour, sh_gain);
}
