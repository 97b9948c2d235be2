void main()
{
  gl_FragDepth = buffer_depth(depth, clip_range);
  mesh = vec4(depth);
}
