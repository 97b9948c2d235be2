/* Copies the depths that were drawn into one of a lamp's maps. */

void main()
{
  ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
  if (texel.x < textureSize(source, 0).x) {
    int stored = sortable(floatBitsToInt(texelFetch(source, texel, 0).x));
    imageStore(target, ivec3(texel, map_index), ivec4(stored));
  }
}
