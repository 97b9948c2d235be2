/* The ellipsoids that cast splats' shadows, as lighting/depth_maps.py draws them. `casters` has
 * three texels for each: an axis, and one coordinate of the centre. */

/* A flat ellipse p + s u + t v. At a texel counted from `origin`, s = S / N and t = T / N. */
struct Outline {
  vec3 s;
  vec3 t;
  vec3 n;
  vec3 depth; /* times N */
  vec2 origin;
  ivec4 box; /* its first texel, and the one past its last */
};

bool find_outline(int index, Map map, out Outline outline)
{
  vec4 x = texelFetch(casters, table_texel(3 * index), 0);
  vec4 y = texelFetch(casters, table_texel(3 * index + 1), 0);
  vec4 z = texelFetch(casters, table_texel(3 * index + 2), 0);
  vec3 p = map.axes * (cloud_to_world * vec4(x.w, y.w, z.w, 1.0)).xyz + map.origin;
  mat3 linear = map.axes * mat3(cloud_to_world[0].xyz, cloud_to_world[1].xyz, cloud_to_world[2].xyz);
  vec3 a = linear * x.xyz;
  vec3 b = linear * y.xyz;
  vec3 c = linear * z.xyz;
  float radius = sqrt(dot(a, a) + dot(b, b) + dot(c, c));
  float spread = 0.5 * map.side / map.focal;
  float limit = map.is_parallel ? spread + radius :
                                  p.z * spread + radius * sqrt(1.0 + spread * spread);
  if (!(max(abs(p.x), abs(p.y)) < limit && p.z + radius > map.near && radius < 1e12)) {
    return false;
  }

  vec3 ray = map.is_parallel ? vec3(0.0, 0.0, 1.0) : p;
  vec3 e = normalize(ray * cofactors(mat3(a / radius, b / radius, c / radius)));
  e = e.z < 0.0 ? -e : e;
  float k = -1.0 / (1.0 + e.z);
  vec3 u = a * (1.0 + e.x * e.x * k) + b * (e.x * e.y * k) - c * e.x;
  vec3 v = a * (e.x * e.y * k) + b * (1.0 + e.y * e.y * k) - c * e.y;

  /* Homogeneous texels, counted from near the centre to keep them exact, with p's depth as 1. */
  float gain = map.is_parallel ? 1.0 : 1.0 / (abs(p.z) + 1e-20);
  float w = map.is_parallel ? 1.0 : p.z * gain;
  vec2 bend = map.is_parallel ? vec2(0.0) : vec2(u.z, v.z) * gain;
  float gap = w > 0.0 ? 1.0 - dot(bend, bend) : 0.0; /* not positive if it reaches the lamp's plane */
  gain *= map.focal;
  vec2 origin = gap > 0.0 ? p.xy * gain : vec2(0.0);
  vec3 across = vec3(u.xy * gain - origin * bend.x, bend.x);
  vec3 along = vec3(v.xy * gain - origin * bend.y, bend.y);
  vec3 centre = vec3(p.xy * gain - origin, w);
  outline.s = cross(along, centre);
  outline.t = cross(centre, across);
  outline.n = cross(across, along);
  outline.depth = outline.s * u.z + outline.t * v.z + outline.n * p.z;
  outline.origin = origin + 0.5 * (map.side - 1.0);
  vec4 box = vec4(0.0, 0.0, map.side, map.side);
  if (gap > 0.0) {
    vec2 middle = -(across.xy * bend.x + along.xy * bend.y) / gap;
    vec2 reach = sqrt(middle * middle + (across.xy * across.xy + along.xy * along.xy) / gap);
    box = outline.origin.xyxy + vec4(middle - reach, middle + reach) + 1.0;
  }
  outline.box = ivec4(clamp(box, vec4(0.0), vec4(map.side)));
  return all(lessThan(outline.box.xy, outline.box.zw)) && dot(outline.n, outline.n) > 0.0;
}

/* ENDLESS where a texel misses it. */
float depth_at(Outline outline, ivec2 texel, float near)
{
  vec3 at = vec3(vec2(texel) - outline.origin, 1.0);
  vec3 terms = vec3(dot(outline.s, at), dot(outline.t, at), dot(outline.n, at));
  float depth = dot(outline.depth, at) / terms.z;
  return dot(terms.xy, terms.xy) < terms.z * terms.z && depth > near ? depth : ENDLESS;
}
