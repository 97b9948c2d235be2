/* The least and the greatest depth that Blender may store for the floor grid at a texel. `plane` is
 * the nearest that the grid can be, as in draw/frame_inputs.py, and `clip` as for `buffer_depth`. */
vec2 grid_depths(vec3 plane, vec3 clip, ivec2 texel, ivec2 texels)
{
  float nearest = dot(plane, vec3((vec2(texel) + 0.5) / vec2(texels) * 2.0 - 1.0, 1.0));
  float thickness = 2.0 * GRID_MARGIN * dot(abs(plane.xy), 1.0 / vec2(texels));
  /* In perspective, Blender pushes the grid back by a fixed step of clip z. */
  float margin = 4e-7 + (1.0 - nearest) * (clip.z != 0.0 ? 1e-5 : 0.02);
  float push = clip.z != 0.0 ? 0.0 : (1.0 - nearest) * 5e-4 / clip.x;
  return vec2(nearest - margin, nearest + thickness + margin + push);
}

