/* Blends one tile's splats near to far. The picture that it leaves is the one that the loss sees:
 * times the gains, and with the photo in the ignored pixels. */

vec3 colour;

bool take_batch(int index, int members)
{
  begin_batch(index);
  bool was_open = is_open();
  for (int word = 0; word < BLOCKS && is_open(); word++) {
    for (uint bits = block_bits[BLOCK * BLOCKS + word]; bits != 0u; bits &= bits - 1u) {
      vec4 splat = evaluate(word * 32 + findLSB(bits));
      float weight = splat.a * transmittance;
      colour += weight * splat.rgb;
      transmittance -= weight;
    }
  }
  return end_batch(was_open);
}

void main()
{
  bool is_wanted = begin_tile();
  colour = vec3(0.0);
  walk_tile();
  if (is_wanted) {
    vec4 rgba = vec4(colour, 1.0 - transmittance) * job.gains;
    imageStore(picture, own_pixel, is_ignored(own_pixel) ? photo_at(own_pixel) : rgba);
  }
}
