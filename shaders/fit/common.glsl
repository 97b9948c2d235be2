/* Shared by every program of a fit. gpu_fit/programs.py declares their arguments, and adds the
 * constants of the processor's kernels and of gpu_fit/layout.py as defines. */

#define LANE int(gl_LocalInvocationID.x)
#define ROW int(gl_GlobalInvocationID.x)

/* A projected splat has these layers in `gaussians`. With u = ux dx + uy dy and v = vy dy, its
 * alpha is 2^(power - u u - v v) at (dx, dy) pixels from its centre, as in raster/projection.py. */
#define SHAPE_LAYER 0  /* ux, uy, vy and power */
#define COLOUR_LAYER 1 /* red, green and blue */
#define BOX_LAYER 2    /* the centre, and half the size */

#ifdef HAS_JOB
#  define PICTURE_SIZE ivec2(job.width, job.height)
#endif

/* Where a table has a row. */
ivec2 place_of(int row)
{
  uint column = uint(row) / uint(FIT_TABLE_BAND);
  return ivec2(column % uint(FIT_TABLE_COLUMNS),
               column / uint(FIT_TABLE_COLUMNS) * uint(FIT_TABLE_BAND) +
                   uint(row) % uint(FIT_TABLE_BAND));
}

/* The nth texel of what is uploaded or read back. */
ivec2 line_texel(int n)
{
  return ivec2(n % FIT_LINE_WIDTH, n / FIT_LINE_WIDTH);
}
