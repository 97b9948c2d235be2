/* Shared by the programs of light. They also get lighting/constants.py as defines. */

#ifdef HAS_TABLE
vec4 table_at(int index)
{
  return texelFetch(table, table_texel(index), 0);
}
#endif

/* A point that is not to be lit lies at ENDLESS. */
bool is_somewhere(vec3 place)
{
  return abs(place.x) < 1e15;
}

/* The matrix that takes normals along with this one, but for their length. */
mat3 cofactors(mat3 m)
{
  return mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
}

/* A map holds a depth's bits, in a form that sorts as integers. This goes to that form and back. */
int sortable(int bits)
{
  return bits < 0 ? bits ^ 0x7FFFFFFF : bits;
}

/* Light on the side that a point's normal faces, and on the other. */
struct Sides {
  vec3 front;
  vec3 back;
};

/* As half floats, in words that are all normal floats. */
vec4 packed_sides(Sides sides)
{
  vec3 front = clamp(sides.front, vec3(0.0), vec3(65000.0));
  vec3 back = clamp(sides.back, vec3(0.0), vec3(65000.0));
  return uintBitsToFloat(uvec4(packHalf2x16(vec2(front.r, front.g + LEAST_HALF)),
                               packHalf2x16(vec2(front.b, 1.0)),
                               packHalf2x16(vec2(back.r, back.g + LEAST_HALF)),
                               packHalf2x16(vec2(back.b, 1.0))));
}

Sides unpacked_sides(vec4 texel)
{
  uvec4 words = floatBitsToUint(texel);
  Sides sides;
  sides.front = vec3(unpackHalf2x16(words.x) - vec2(0.0, LEAST_HALF), unpackHalf2x16(words.y).x);
  sides.back = vec3(unpackHalf2x16(words.z) - vec2(0.0, LEAST_HALF), unpackHalf2x16(words.w).x);
  return sides;
}
