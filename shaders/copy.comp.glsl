/* Copies rows of texels into the atlas, which the gpu module cannot update in part. */

void main()
{
  int x = int(gl_GlobalInvocationID.x);
  int from = source_row + int(gl_GlobalInvocationID.y);
  int to = target_row + int(gl_GlobalInvocationID.y);
  vec4 texel = texelFetch(source, ivec3(x, from % source_height, from / source_height), 0);
  imageStore(target, ivec3(x, to % target_height, to / target_height), texel);
}
