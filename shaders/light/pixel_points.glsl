/* Each pixel of a picture is a point, and the points are numbered in blocks of four by four. */

uint pixel_index(ivec2 pixel)
{
  int block = pixel.y / 4 * ((pixels.x + 3) / 4) + pixel.x / 4;
  return uint(16 * block + pixel.y % 4 * 4 + pixel.x % 4);
}

/* One of a pixel's two texels, among the points or the colours. */
ivec3 pixel_texel(ivec2 pixel, uint second)
{
  return array_texel(points_height, 0u, 2u * pixel_index(pixel) + second);
}
