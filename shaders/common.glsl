/* Shared by every program. draw/glsl.py adds the constants of core/constants.py and
 * draw/layout.py as defines. Records are read with texelFetch, and integers travel as the bits of
 * floats. Blender 4.5 makes each push constant a macro on Metal and Vulkan, so nothing may share
 * its name. */

/* Blender's Metal back end has no half floats before 5.3. These take finite values only. */
#ifdef GPU_METAL
float half_value(uint bits)
{
  uint magnitude = bits & 0x7FFFu;
  float value = magnitude < 0x400u ? float(magnitude) / 16777216.0 :
                                     uintBitsToFloat((magnitude << 13u) + (112u << 23u));
  return (bits & 0x8000u) != 0u ? -value : value;
}

uint half_bits(float value)
{
  float magnitude = min(abs(value), 65504.0);
  uint bits = magnitude < 1.0 / 16384.0 ?
                  uint(magnitude * 16777216.0 + 0.5) :
                  (floatBitsToUint(magnitude) - (112u << 23u) + 0x1000u) >> 13u;
  return value < 0.0 ? bits | 0x8000u : bits;
}

#  define unpackHalf2x16(word) vec2(half_value(word), half_value((word) >> 16u))
#  define packHalf2x16(pair) (half_bits((pair).x) | half_bits((pair).y) << 16u)
#endif

/* The nth texel of a table that is TABLE_WIDTH wide. */
ivec2 table_texel(int index)
{
  return ivec2(index % TABLE_WIDTH, index / TABLE_WIDTH);
}

/* Depth along the view axis as 0..1, for our own depth buffer. Unlike a projection's depth, it is
 * about as fine far away as close by. `clip` is near, far, and whether the view is orthographic. */
float buffer_depth(float depth, vec3 clip)
{
  return clip.z != 0.0 ? (depth - clip.x) / (clip.y - clip.x) :
                           log2(depth / clip.x) / log2(clip.y / clip.x);
}

/* The nth texel from the start of a row, in an array of layers that are ATLAS_WIDTH wide. */
ivec3 array_texel(int height, uint row, uint index)
{
  row += index / uint(ATLAS_WIDTH);
  return ivec3(index % uint(ATLAS_WIDTH), row % uint(height), row / uint(height));
}
