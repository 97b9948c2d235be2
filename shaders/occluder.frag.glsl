/* `flags` is the outline to draw, the side to cull (1 back, -1 front), and whether it is in front.
 *
 * For a SeeThrough (draw/occluders.py), `let_through` is its tint and share. `options` is how much
 * of that refracts, whether it has an image, and the MeshPass. */

#define OPAQUE_DEPTH 0.0
#define SEE_THROUGH_TINT 3.0
/* More than real glass reflects head on, so that its highlights still show over the splats. */
#define LEAST_REFLECTANCE 0.08

void main()
{
#ifdef SEE_THROUGH
  vec4 options = clearness.options;
  float facing = abs(dot(normalize(world_normal), normalize(to_viewer)));
  float reflectance = mix(LEAST_REFLECTANCE, 1.0, pow(1.0 - min(facing, 0.999), 4.0));
  float alpha = options.y != 0.0 ? texture(alpha_image, image_place).a : 1.0;
  vec4 through = mix(vec4(1.0), clearness.let_through * (1.0 - options.x * reflectance), alpha);
  bool is_opaque = options.y != 0.0 && through.a < 0.02;
  /* Blender outlines the whole of a mesh, and not its holes. */
  bool is_for_outline = flags.x != 0.0 && options.z > OPAQUE_DEPTH && options.z < SEE_THROUGH_TINT;
  if (!is_for_outline && (alpha < 0.01 || is_opaque != (options.z == OPAQUE_DEPTH))) {
    discard;
  }
#endif
  if (flags.y == (gl_FrontFacing ? -1.0 : 1.0)) {
    discard;
  }
  float nearest = flags.z != 0.0 ? clip_range.x : depth;
  gl_FragDepth = buffer_depth(nearest, clip_range);
  mesh = vec4(nearest, flags.x, nearest, nearest);
#ifdef SEE_THROUGH
  if (options.z == SEE_THROUGH_TINT) {
    mesh = through;
  }
#endif
}
