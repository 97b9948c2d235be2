/* Adds a face's part to the integrals that draw/fog.py describes. A ray leaves a volume by a face
 * that adds the way up to there, and enters by one that takes it off again.
 *
 * `let_through` is the extinction and the source of a Fog (draw/occluders.py). */

void main()
{
  ivec2 texel = ivec2(gl_FragCoord.xy);
  float near = clip_range.x;
  float to_mesh = clamp(min(face_depth, texelFetch(mesh_depth, texel, 0).x), near, clip_range.y);
  float to_splats = clamp(depth_behind(texel), near, to_mesh);
  float stretch = clip_range.z != 0.0 ? 1.0 : length(to_viewer) / max(face_depth, 1e-9);
  vec4 density = clearness.let_through * stretch * (gl_FrontFacing ? -handedness : handedness);
  float way = to_splats - near;
  fog_depths = density * way;
  fog_spans = dot(density, vec4(1.0)) *
              vec4(way, way * 0.5 * (to_splats + near), to_mesh - near, 0.0);
}
