/* An ellipsoid at one texel of a shadow map. */

void main()
{
  Outline outline;
  outline.s = terms_s;
  outline.t = terms_t;
  outline.n = terms_n;
  outline.depth = terms_depth;
  outline.origin = origin_near.xy;
  float depth = depth_at(outline, ivec2(gl_FragCoord.xy), origin_near.z);
  if (depth == ENDLESS) {
    discard;
  }
  gl_FragDepth = tested_depth(map_index, depth);
  stored = vec4(depth);
}
