/* What projection and its backward pass both work out from a splat's parameters. */

float parameters[COLUMN_WIDTH]; /* of the lane's splat, as in fit/columns.py */

#define GET_3(row, first) vec3(row[first], row[first + 1], row[first + 2])
#define GET_4(row, first) vec4(GET_3(row, first), row[first + 3])
#define SET(row, first, n, vector) \
  { \
    for (int part = 0; part < n; part++) { \
      row[first + part] = (vector)[part]; \
    } \
  }

struct Footprint {
  vec3 offset; /* from the eye */
  float depth;
  vec2 centre;    /* in pixels from the principal point */
  vec3 j_x, j_y;  /* the rows of J W */
  mat3 axes;      /* R S */
  vec3 t_x, t_y;  /* the rows of T = J W R S; the 2D covariance is T T' */
};

mat3 rotation_of(vec4 quat)
{
  float w = quat.x;
  vec3 v = quat.yzw;
  return 2.0 * outerProduct(v, v) + mat3(w * w - dot(v, v)) +
         2.0 * w * mat3(0.0, v.z, -v.y, -v.z, 0.0, v.x, v.y, -v.x, 0.0);
}

Footprint footprint()
{
  Footprint f;
  f.offset = GET_3(parameters, COLUMN_MEAN) - job.eye.xyz;
  f.depth = dot(job.forward.xyz, f.offset);
  vec2 across = vec2(dot(job.right.xyz, f.offset), dot(job.down.xyz, f.offset));
  f.centre = across * job.intrinsics.xy / f.depth;
  vec2 clamped = clamp(f.centre, job.limits.xy, job.limits.zw);
  f.j_x = (job.right.xyz * job.intrinsics.x - job.forward.xyz * clamped.x) / f.depth;
  f.j_y = (job.down.xyz * job.intrinsics.y - job.forward.xyz * clamped.y) / f.depth;
  vec3 scales = exp(GET_3(parameters, COLUMN_LOG_SCALE));
  mat3 rotation = rotation_of(GET_4(parameters, COLUMN_QUAT));
  f.axes = mat3(rotation[0] * scales.x, rotation[1] * scales.y, rotation[2] * scales.z);
  f.t_x = f.j_x * f.axes;
  f.t_y = f.j_y * f.axes;
  return f;
}

float own_opacity()
{
  return 1.0 / (1.0 + exp(-parameters[COLUMN_LOGIT]));
}

/* Multiplies two duals: each is a gradient and then a value. */
vec4 product(vec4 a, vec4 b)
{
  return vec4(a.xyz * b.w + b.xyz * a.w, a.w * b.w);
}

mat4 four_duals(int four, vec4 x, vec4 y, vec4 z)
{
  switch (four) {
    HARMONICS_CASES
  }
  return mat4(0.0);
}

/* How many fours of harmonics there are. Their coefficients take three layers each. */
int fours()
{
  return job.harmonics > 1.0 ? (int(job.harmonics) + 3) / 4 : 0;
}

/* The duals of four harmonics. Those of the first, and of any past the last, are zero. */
mat4 four_harmonics(int four, vec3 direction)
{
  mat4 duals = four_duals(four,
                          vec4(1.0, 0.0, 0.0, direction.x),
                          vec4(0.0, 1.0, 0.0, direction.y),
                          vec4(0.0, 0.0, 1.0, direction.z));
  for (int k = 0; k < 4; k++) {
    duals[k] *= float(4 * four + k) < job.harmonics ? 1.0 : 0.0;
  }
  return duals;
}

/* Three layers of coefficients as four colours. */
mat4x3 four_colours(vec4 a, vec4 b, vec4 c)
{
  return mat4x3(a.xyz, vec3(a.w, b.xy), vec3(b.zw, c.x), c.yzw);
}
