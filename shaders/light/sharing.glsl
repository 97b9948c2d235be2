/* Averages the world's light on some of the few points that have it, as lighting/sharing.py does. */

Sides shared_sums[3];
float shared_weight;

void start_sharing()
{
  for (int i = 0; i < 3; i++) {
    shared_sums[i].front = shared_sums[i].back = vec3(0.0);
  }
  shared_weight = 1e-37;
}

/* How surely two points lie on one surface, from 0 to 1. */
float likeness(Point one, Point other)
{
  vec3 gap = one.place - other.place;
  float cosine = dot(one.normal, other.normal);
  float slack = one.thickness + other.thickness;
  slack = slack * slack + dot(gap, gap) * (SHARED_SLOPE * SHARED_SLOPE) + 1e-30;
  float height = dot(gap, one.normal);
  float misfit = height * height / slack + (1.0 - cosine * cosine) / (SHARED_TURN * SHARED_TURN);
  misfit *= max(one.flatness, other.flatness);
  return 1.0 / (1.0 + misfit * misfit);
}

/* Adds the light of `other`, which is at this index of `sky_sums`. */
void add_shared(Point point, Point other, int index, float weight)
{
  if (!(weight > 0.0)) {
    return;
  }
  weight *= likeness(point, other);
  shared_weight += weight;
  bool is_turned = dot(other.normal, point.normal) < 0.0;
  for (int i = 0; i < point_texels; i++) {
    ivec3 texel = array_texel(textureSize(sky_sums, 0).y, 0u, uint(index * point_texels + i));
    Sides sides = unpacked_sides(texelFetch(sky_sums, texel, 0));
    shared_sums[i].front += weight * (is_turned ? sides.back : sides.front);
    shared_sums[i].back += weight * (is_turned ? sides.front : sides.back);
  }
}
