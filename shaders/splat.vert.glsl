/* One corner of the triangle round a splat that project.comp.glsl has placed. */

void main()
{
  ivec2 slot = ivec2(int(corner.z), gl_InstanceID);
  vec4 placement = texelFetch(placements, slot, 0);
  if (placement.z == 0.0 && placement.w == 0.0) {
    gl_Position = vec4(2.0, 2.0, 0.0, 1.0);
    return;
  }
  vec4 paint = texelFetch(paints, slot, 0);
  vec2 reach_and_radius = unpackHalf2x16(floatBitsToUint(paint.z));
  float reach = reach_and_radius.x;
#ifdef INSPECT
  display = int(reach / DISPLAY_STEP);
  reach -= DISPLAY_STEP * float(display);
#endif
  vec2 minor = normalize(vec2(-placement.w, placement.z)) * reach_and_radius.y;
  vec2 pixel = placement.xy + corner.x * placement.zw + corner.y * minor;

  offset = corner.xy * reach;
  colour = vec4(unpackHalf2x16(floatBitsToUint(paint.x)), unpackHalf2x16(floatBitsToUint(paint.y)));
#ifdef SURFACE
  depth = clamp(paint.w, -60000.0, 60000.0);
#endif
  gl_Position = vec4(
      (2.0 * pixel / size - 1.0) * vec2(1.0, -1.0), 2.0 * buffer_depth(paint.w, range) - 1.0, 1.0);
}
