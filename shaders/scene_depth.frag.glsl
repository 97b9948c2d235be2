/* Adds a copy of Blender's depth buffer to our own, so that hair and the like cut each splat. */

/* Blender's stored depth, or -1 where that may be the floor grid's. */
float off_grid(ivec2 texel)
{
  ivec2 texels = textureSize(blender_depth, 0);
  texel = clamp(texel, ivec2(0), texels - 1);
  float stored = texelFetch(blender_depth, texel, 0).x;
  vec2 grid = grid_depths(grid_plane, clip_range, texel, texels);
  bool is_grid = stored < 1.0 && stored > grid.x && stored < grid.y;
  return is_grid ? -1.0 : stored;
}

/* The farther of the depths on two sides of a texel, if both are known. */
float between(ivec2 texel, ivec2 aside)
{
  vec2 sides = vec2(off_grid(texel - aside), off_grid(texel + aside));
  return min(sides.x, sides.y) < 0.0 ? -1.0 : max(sides.x, sides.y);
}

void main()
{
  ivec2 texel = ivec2(uv * vec2(textureSize(blender_depth, 0)));
  float stored = off_grid(texel);
  /* Behind a line of the grid is about what lies beside it. */
  for (int away = 2; away <= 8 && stored < 0.0; away *= 2) {
    stored = max(between(texel, ivec2(away, away)), between(texel, ivec2(-away, away)));
  }
  vec4 p = to_clip;
  float clip_z = 2.0 * stored - 1.0;
  float depth = (p.y - clip_z * p.w) / (clip_z * p.z - p.x);
  /* Blender's depth has see-through things too, which should hide nothing. */
  float glass = has_see_through != 0 ? texelFetch(see_through_depth, texel, 0).z : ENDLESS;
  if (stored < 0.0 || stored >= 1.0 || depth > glass - 0.02 * abs(glass)) {
    discard;
  }
  gl_FragDepth = buffer_depth(max(depth, clip_range.x), clip_range);
  mesh = vec4(depth, 0.0, 0.0, 1.0);
}
