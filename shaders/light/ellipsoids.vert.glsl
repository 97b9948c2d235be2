/* A corner of the box round an ellipsoid, where there is no group memory to draw it with. */

void main()
{
  Map map = map_at(map_index);
  Outline outline;
  gl_Position = vec4(2.0, 2.0, 0.0, 1.0);
  if (find_outline(gl_InstanceID, map, outline)) {
    vec2 texel = mix(vec2(outline.box.xy), vec2(outline.box.zw), position.xy);
    gl_Position = vec4(2.0 * texel / map.side - 1.0, 0.0, 1.0);
    terms_s = outline.s;
    terms_t = outline.t;
    terms_n = outline.n;
    terms_depth = outline.depth;
    origin_near = vec3(outline.origin, map.near);
  }
}
