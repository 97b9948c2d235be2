/* Shared by every program. draw/programs.py adds the constants of core/model.py and draw/layout.py
 * as defines. Records are read with texelFetch, and integers travel as the bits of floats. */

/* The nth texel of a table that is TABLE_WIDTH wide. */
ivec2 table_texel(int index)
{
  return ivec2(index % TABLE_WIDTH, index / TABLE_WIDTH);
}

/* Depth along the view axis as 0..1, for our own depth buffer. Unlike a projection's depth, it is
 * about as fine far away as close by. `range` is near, far, and whether the view is orthographic. */
float buffer_depth(float depth, vec3 range)
{
  return range.z != 0.0 ? (depth - range.x) / (range.y - range.x) :
                          log2(depth / range.x) / log2(range.y / range.x);
}
