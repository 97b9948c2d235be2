/* The step of Adam that `_update` in fit/model.py takes. */

float gradients[COLUMN_WIDTH]; /* of the lane's splat */

/* Moves `parameters` and stores them. Gives the gain of the higher harmonics' first moments. */
float move_parameters(ivec2 place, float pixel_size, float coverage)
{
  float firsts[COLUMN_WIDTH];
  float seconds[COLUMN_WIDTH];
  float rates[COLUMN_WIDTH];
  mat4 all_rates = mat4(job.rates_0, job.rates_1, job.rates_2, job.rates_3);
  for (int layer = 0; layer < 4; layer++) {
    vec4 gradient = GET_4(gradients, 4 * layer);
    vec4 first = mix(gradient, imageLoad(moments, ivec3(place, layer)), ADAM_BETA1);
    vec4 second = mix(gradient * gradient, imageLoad(moments, ivec3(place, 4 + layer)), ADAM_BETA2);
    SET(firsts, 4 * layer, 4, first);
    SET(seconds, 4 * layer, 4, second);
    SET(rates, 4 * layer, 4, all_rates[layer]);
  }

  float share = coverage / (coverage + job.half_step_coverage);
  float unbias = share * sqrt(seconds[COLUMN_STEP_COUNT]) / firsts[COLUMN_STEP_COUNT];
  vec3 logs = GET_3(parameters, COLUMN_LOG_SCALE);
  int shortest = logs.x <= min(logs.y, logs.z) ? 0 : logs.y <= logs.z ? 1 : 2;
  bool is_thick = exp(min(logs.x, min(logs.y, logs.z))) > ADAM_FLAT_ENOUGH * pixel_size;
  float sh_gain = 0.0;
  for (int column = 0; column <= COLUMN_SH_REST; column++) {
    float gain = rates[column] * unbias / (sqrt(seconds[column]) + 1e-15);
    gain *= column < COLUMN_LOG_SCALE ? pixel_size : 1.0;
    float decay = is_thick && column == COLUMN_LOG_SCALE + shortest ? job.flatten_decay : 0.0;
    parameters[column] -= gain * firsts[column] + decay * share;
    sh_gain = gain;
  }
  float max_logit = float(ADAM_MAX_LOGIT);
  parameters[COLUMN_LOGIT] = clamp(parameters[COLUMN_LOGIT], -max_logit, max_logit);
  vec3 dc = clamp(GET_3(parameters, COLUMN_DC), -job.max_dc, job.max_dc);
  vec4 quat = normalize(GET_4(parameters, COLUMN_QUAT));
  SET(parameters, COLUMN_DC, 3, dc);
  SET(parameters, COLUMN_QUAT, 4, quat);

  for (int layer = 0; layer < 4; layer++) {
    imageStore(values, ivec3(place, layer), GET_4(parameters, 4 * layer));
    imageStore(moments, ivec3(place, layer), GET_4(firsts, 4 * layer));
    imageStore(moments, ivec3(place, 4 + layer), GET_4(seconds, 4 * layer));
  }
  return sh_gain;
}

void move_harmonics(ivec2 place, vec3 direction, vec3 grad_colour, float gain)
{
  for (int four = 0; four < fours(); four++) {
    vec4 basis = transpose(four_harmonics(four, direction))[3];
    mat3x4 gradient = mat3x4(basis.xxxy * grad_colour.rgbr,
                             basis.yyzz * grad_colour.gbrg,
                             basis.zwww * grad_colour.brgb);
    mat3x4 firsts;
    mat3x4 old;
    for (int k = 0; k < 3; k++) {
      firsts[k] = mix(gradient[k], imageLoad(sh_moments, ivec3(place, 3 * four + k)), ADAM_BETA1);
      old[k] = imageLoad(sh, ivec3(place, 3 * four + k));
    }
    for (int k = 0; k < 3; k++) {
      imageStore(sh_moments, ivec3(place, 3 * four + k), firsts[k]);
      imageStore(sh, ivec3(place, 3 * four + k), old[k] - gain * firsts[k]);
    }
  }
}
