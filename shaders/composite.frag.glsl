/* Puts the finished splat picture over Blender's. */

/* What a texel of `meshes` holds in its second channel. */
#define NO_MESH 0.0
#define SELECTED 2.0

vec2 mesh_at(ivec2 texel)
{
  return texelFetch(meshes, clamp(texel, ivec2(0), textureSize(meshes, 0) - 1), 0).xy;
}

/* The gpu module of 4.5 has no filtered sampling. */
vec4 enlarged_picture()
{
  ivec2 last = textureSize(picture, 0) - 1;
  vec2 position = uv * vec2(last + 1) - 0.5;
  ivec2 low = max(ivec2(floor(position)), ivec2(0));
  ivec2 high = min(ivec2(floor(position)) + 1, last);
  vec2 share = fract(position);
  return mix(
      mix(texelFetch(picture, low, 0), texelFetch(picture, ivec2(high.x, low.y), 0), share.x),
      mix(texelFetch(picture, ivec2(low.x, high.y), 0), texelFetch(picture, high, 0), share.x),
      share.y);
}

/* Blender's selection outline lies just outside its mesh, where splats behind the mesh cover it. */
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
vec3 backdrop_at(bool on_mesh)
{
  if (frame.backdrop.x == 0.0) {
    return on_mesh ? vec3(0.55) : frame.background.rgb;
  }
  vec4 scene = texelFetch(backdrop, ivec2(uv * vec2(textureSize(backdrop, 0))), 0);
  vec3 light = max(scene.rgb, vec3(0.0)) * frame.backdrop.z / max(scene.a, 1e-3);
  vec3 lifted = pow(light, vec3(0.8));
  vec3 shown = frame.backdrop.y != 0.0 ? lifted / (lifted + 0.26) :
                                         pow(min(light, vec3(1.0)), vec3(1.0 / DISPLAY_GAMMA));
  return mix(frame.background.rgb, shown, clamp(scene.a, 0.0, 1.0));
}

vec3 to_light(vec3 shown)
{
  return pow(max(shown, vec3(0.0)), vec3(DISPLAY_GAMMA));
}

/* Splats blend as display values, but Blender blends its overlay in linear light. This gives the
 * overlay pixel that has the right result over `behind`, and nearly so over colours near it. */
vec4 as_overlay(vec4 splats, vec3 behind)
{
  float through = 1.0 - splats.a;
  vec3 wanted = to_light(splats.rgb + through * behind);
  vec3 darker = max(behind - 0.4, vec3(0.0));
  vec3 lighter = min(behind + 0.4, vec3(1.0));
  vec3 gain = to_light(splats.rgb + through * lighter) - to_light(splats.rgb + through * darker);
  float slope = dot(gain, vec3(1.0)) / dot(to_light(lighter) - to_light(darker), vec3(1.0));
  vec3 most = (wanted + 1e-6) / (to_light(behind) + 1e-6);
  slope = min(min(slope, 1.0), min(most.r, min(most.g, most.b)));
  return vec4(wanted - slope * to_light(behind), 1.0 - slope);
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
  ivec2 texel = ivec2(uv * vec2(textureSize(guide, 0)));
  float alpha = texelFetch(guide, texel, 0).a;
  return alpha > 0.0 ? texelFetch(surface, texel, 0).x / alpha : 60000.0;
}

/* The depth up to which Blender's own pixels, such as wires and hair, stay in front. Meshes have
 * cut the splats already and the floor grid should not, so it stops short of both. */
float covered_from(float splats, vec2 mesh)
{
  vec3 screen = vec3(uv * 2.0 - 1.0, 1.0);
  float depth = mesh.y == NO_MESH ? splats : min(splats, mesh.x);
  float floor_at = dot(frame.floor_plane.xyz, screen);
  float nearest = min(window_depth(depth), floor_at > 0.0 ? floor_at : 1.0);
  return max(nearest - frame.floor_plane.w * (1.0 - nearest) - 4e-7, 0.0);
}

void main()
{
  ivec2 texel = ivec2(uv * vec2(textureSize(picture, 0)));
  vec4 splats = frame.options.x != 0.0 ? enlarged_picture() : texelFetch(picture, texel, 0);
  if (splats.a <= 0.0) {
    discard;
  }
  vec2 mesh = mesh_at(texel);
  gl_FragDepth = 0.0;
  if (frame.options.w != 0.0) {
    gl_FragDepth = covered_from(splat_depth(), mesh);
  }

  splats.a = min(splats.a, 1.0);
  vec4 outline = outline_at(texel, mesh.y);
  splats.rgb = mix(splats.rgb, outline.rgb * splats.a, outline.a);
  result = frame.options.y != 0.0 ? as_overlay(splats, backdrop_at(mesh.y != NO_MESH)) : splats;
}
