/* One group fills a row of the reports, with two texels: the render's mean colour and the loss,
 * and the photo's mean colour and the number of samples. See `mean_colours` in fit/exposure.py. */

GROUP_MEMORY vec4 our_sums[TILE_THREADS];
GROUP_MEMORY vec4 their_sums[TILE_THREADS];

void main()
{
  vec4 ours = vec4(0.0);
  vec4 theirs = vec4(0.0);
  ivec2 tiles = (PICTURE_SIZE + TILE_SIDE - 1) / TILE_SIDE;
  for (int n = LANE; n < tiles.x * tiles.y; n += TILE_THREADS) {
    ours.a += texelFetch(tile_losses, ivec2(n % tiles.x, n / tiles.x), 0).x;
  }
  ivec2 stride = PICTURE_SIZE / EXPOSURE_SAMPLE_SIDE + 1;
  ivec2 samples = (PICTURE_SIZE + stride - 1) / stride;
  for (int n = LANE; n < samples.x * samples.y; n += TILE_THREADS) {
    ivec2 pixel = ivec2(n % samples.x, n / samples.x) * stride;
    vec3 rgb = photo_at(pixel).rgb;
    bool is_clipped = any(greaterThan(255.0 * rgb, vec3(float(EXPOSURE_CLIPPED) - 0.5)));
    float weight = is_clipped || is_ignored(pixel) ? 0.0 : 1.0;
    ours.rgb += weight * texelFetch(picture, pixel, 0).rgb;
    theirs += weight * vec4(rgb, 1.0);
  }
  for (int others = TILE_THREADS / 2; others > 0; others /= 2) {
    our_sums[LANE] = ours;
    their_sums[LANE] = theirs;
    barrier();
    ours += our_sums[LANE ^ others];
    theirs += their_sums[LANE ^ others];
    barrier();
  }
  if (LANE == 0) {
    float used = max(theirs.a, 1.0);
    imageStore(reports, ivec2(0, slot), ours / vec4(used * job.gains.rgb, job.width * job.height));
    imageStore(reports, ivec2(1, slot), vec4(theirs.rgb / used, theirs.a));
  }
}
