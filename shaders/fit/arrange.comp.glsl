/* Lays the sorted splats out as the tile rasteriser takes them. It indexes an ellipse by its box,
 * so each gets an upright ellipse with the same box. Its row stands in for its depth. */

void main()
{
  if (ROW >= count) {
    return;
  }
  vec4 ellipse = vec4(0.0);
  if (ROW < int(texelFetch(visible, ivec2(0), 0).x)) {
    float row = texelFetch(items, place_of(ROW), 0).y;
    vec4 box = texelFetch(gaussians, ivec3(place_of(int(row)), BOX_LAYER), 0);
    ellipse = vec4(box.xy, max(box.z, 0.01), 0.0);
    /* The margin is for rounding to a half float. */
    imageStore(paints, slot_of(ROW), pack_paint(vec4(0.0), 1.0, 0, 1.002 * box.w, row));
  }
  imageStore(ellipses, slot_of(ROW), ellipse);
}
