/* A mesh at one texel of a shadow map. */

void main()
{
  gl_FragDepth = tested_depth(map_index, view_depth);
  stored = vec4(view_depth);
}
