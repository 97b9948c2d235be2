/* `traits` is the outline to draw, the side to cull (1 back, -1 front), and whether it is in front. */

void main()
{
  if (traits.y == (gl_FrontFacing ? -1.0 : 1.0)) {
    discard;
  }
  float nearest = traits.z != 0.0 ? range.x : depth;
  gl_FragDepth = buffer_depth(nearest, range);
  mesh = vec4(nearest, 1.0 + traits.x, 0.0, 1.0);
}
