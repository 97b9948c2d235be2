/* Puts the finished splat picture over Blender's. */

/* The outline of a selected mesh, below that of the active one. */
#define SELECTED 1.0

/* The depth and the outline of the nearest mesh, whether it is see-through or not. */
vec2 mesh_at(ivec2 texel)
{
  texel = clamp(texel, ivec2(0), textureSize(mesh_depth, 0) - 1);
  vec2 opaque = texelFetch(mesh_depth, texel, 0).xy;
  vec2 other = frame.more_options.y != 0.0 ? texelFetch(see_through_depth, texel, 0).xy : opaque;
  return other.x < opaque.x ? other : opaque;
}

/* The selection outline's colour at a texel. Blender's own lies just outside its mesh, where splats
 * behind the mesh cover it. */
vec4 outline_at(ivec2 texel, float own)
{
  int width = int(frame.options.z);
  if (width == 0 || own >= SELECTED) {
    return vec4(0.0);
  }
  float beside = max(max(mesh_at(texel + ivec2(width, 0)).y, mesh_at(texel - ivec2(width, 0)).y),
                     max(mesh_at(texel + ivec2(0, width)).y, mesh_at(texel - ivec2(0, width)).y));
  return beside > SELECTED ? frame.active_colour :
         beside == SELECTED ? frame.selected_colour :
                              vec4(0.0);
}

/* About what Blender shows behind the splats, as display values. */
vec3 scene_colour_at(bool on_mesh)
{
  if (frame.scene_options.x == 0.0) {
    return on_mesh ? vec3(0.55) : frame.background.rgb;
  }
  vec4 scene = texelFetch(scene_colours, ivec2(uv * vec2(textureSize(scene_colours, 0))), 0);
  vec3 shown = shown_of(scene.rgb / max(scene.a, 1e-3));
  return mix(frame.background.rgb, shown, clamp(scene.a, 0.0, 1.0));
}

vec3 to_linear(vec3 shown)
{
  return pow(max(shown, vec3(0.0)), vec3(DISPLAY_GAMMA));
}

/* Splats blend as display values, but Blender blends its overlay in linear light. This gives the
 * overlay pixel that has the right result over `behind`, and nearly so over colours near it. */
vec4 as_overlay(vec4 splats, vec3 behind)
{
  float transmittance = 1.0 - splats.a;
  vec3 wanted = to_linear(splats.rgb + transmittance * behind);
  vec3 darker = max(behind - 0.4, vec3(0.0));
  vec3 lighter = min(behind + 0.4, vec3(1.0));
  vec3 gain = to_linear(splats.rgb + transmittance * lighter) -
              to_linear(splats.rgb + transmittance * darker);
  float slope = dot(gain, vec3(1.0)) / dot(to_linear(lighter) - to_linear(darker), vec3(1.0));
  vec3 max_slope = (wanted + 1e-6) / (to_linear(behind) + 1e-6);
  slope = min(min(slope, 1.0), min(max_slope.r, min(max_slope.g, max_slope.b)));
  return vec4(wanted - slope * to_linear(behind), 1.0 - slope);
}

/* Blender's depth for a point at this depth along the view axis. */
float window_depth(float depth)
{
  vec4 p = frame.depth_projection;
  return 0.5 + 0.5 * (p.x * depth + p.y) / (p.z * depth + p.w);
}

/* The mean depth of what shows of the splats. */
float splat_depth()
{
  ivec2 texel = ivec2(uv * vec2(textureSize(depth_alpha, 0)));
  float alpha = texelFetch(depth_alpha, texel, 0).a;
  return alpha > 0.0 ? texelFetch(splat_sums, texel, 0).x / alpha : MAX_SUMMED_DEPTH;
}

/* Whether a copy of Blender's depth shows that no line of the floor grid is here. */
bool is_between_grid_lines()
{
  ivec2 texels = textureSize(blender_depth, 0);
  ivec2 texel = ivec2(uv * vec2(texels));
  vec2 grid = grid_depths(frame.floor_plane.xyz, frame.view_range.xyz, texel, texels);
  return frame.view_range.w != 0.0 && texelFetch(blender_depth, texel, 0).x > grid.y;
}

/* The depth up to which Blender's own pixels, such as wires and hair, stay in front. Meshes have
 * cut the splats already and the floor grid should not, so it stops short of both. */
float composite_depth(float splats, vec2 mesh)
{
  vec3 screen = vec3(uv * 2.0 - 1.0, 1.0);
  float depth = min(splats, mesh.x);
  float floor_at = is_between_grid_lines() ? 1.0 : dot(frame.floor_plane.xyz, screen);
  float nearest = min(window_depth(depth), floor_at > 0.0 ? floor_at : 1.0);
  return max(nearest - frame.floor_plane.w * (1.0 - nearest) - 4e-7, 0.0);
}

vec4 picture_at(sampler2D source, ivec2 texel)
{
  return frame.options.x != 0.0 ? bilinear(source, uv) : texelFetch(source, texel, 0);
}

/* Premultiplied splats in the view's colours. */
vec4 with_grade(vec4 splats)
{
  splats.a = min(splats.a, 1.0);
  if (frame.more_options.x != 0.0 && splats.a > 0.0) {
    splats.rgb = graded(splats.rgb / splats.a) * splats.a;
  }
  return splats;
}

/* The splats to draw. `on_sheet` is the opacity of those that Blender's picture has already. */
vec4 splats_at(ivec2 texel, out float on_sheet)
{
  vec4 whole = picture_at(splat_colour, texel);
  on_sheet = 0.0;
  if (frame.more_options.y == 0.0) {
    return with_grade(whole);
  }
  vec4 front = picture_at(splat_front, texel);
  vec4 behind = behind_of(whole, front);
  vec4 nearest = texelFetch(see_through_depth, texel, 0);
  float depth = depth_behind(texel);
  if (frame.more_options.z != 0.0 && depth < nearest.w) {
    on_sheet = behind.a / max(1.0 - front.a, MIN_ALPHA);
    return with_grade(front);
  }
  behind = with_grade(behind);
  if (frame.more_options.w != 0.0) {
    behind = through_fog(behind, texel, uv);
  }
  vec4 tint = depth > nearest.x ? texelFetch(see_through_tint, texel, 0) : vec4(1.0);
  return with_grade(front) + behind * tint;
}

void main()
{
  ivec2 texel = ivec2(uv * vec2(textureSize(splat_colour, 0)));
  float on_sheet;
  vec4 splats = splats_at(texel, on_sheet);
  if ((is_erasing != 0 ? on_sheet : splats.a) <= 0.0) {
    discard;
  }
  vec2 mesh = mesh_at(texel);
  gl_FragDepth = 0.0;
  if (frame.options.w != 0.0) {
    gl_FragDepth = composite_depth(splat_depth(), mesh);
  }
  vec4 outline = outline_at(texel, mesh.y);
  if (is_erasing != 0) {
    /* The overlay has the background too, which has to stay where the sheet leaves a view of it. */
    result = vec4(1.0 - smoothstep(0.8, 1.0, on_sheet) * (1.0 - outline.a));
    return;
  }

  splats.a = min(splats.a, 1.0);
  splats.rgb = mix(splats.rgb, outline.rgb * splats.a, outline.a);
  result = frame.options.y != 0.0 ? as_overlay(splats, scene_colour_at(mesh.x < ENDLESS)) : splats;
}
