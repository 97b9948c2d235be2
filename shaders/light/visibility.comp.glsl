/* Finds how much of a lamp each point sees past its maps, as lighting/shadows.py does. */

/* A point as one map sees it. */
struct Receiver {
  int layer;
  int last;
  vec2 at; /* in texels */
  float depth;
  vec3 plane; /* its normal over the bias: for a texel across, one down, and a unit of depth */
  bool is_parallel;
};

float decoded(int stored)
{
  return intBitsToFloat(sortable(stored));
}

/* A texel near a receiver: its height over that one's plane, in biases, and its depth. Both are 0
 * unless the depth is under the limit. */
vec2 look(Receiver receiver, vec2 offset, float limit)
{
  vec2 texel = floor(receiver.at + offset);
  ivec2 inside = clamp(ivec2(texel), ivec2(0), ivec2(receiver.last));
  float found = decoded(texelFetch(maps, ivec3(inside, receiver.layer), 0).x);
  if (found >= limit || any(notEqual(inside, ivec2(texel)))) {
    return vec2(0.0);
  }
  float rise = dot(receiver.plane.xy, texel + 0.5 - receiver.at) *
                   (receiver.is_parallel ? 1.0 : found) +
               receiver.plane.z * (found - receiver.depth);
  return vec2(rise, found);
}

/* How far a texel near a receiver blocks it, from 0 to 1. */
float tap(Receiver receiver, vec2 offset)
{
  return clamp(look(receiver, offset, receiver.depth).x - 1.0, 0.0, 1.0);
}

/* The mean of the taps whose depth is under the limit, and that times their mean depth. */
vec2 searched(Receiver receiver, int first, int taps, float width, float limit)
{
  vec2 total = vec2(0.0);
  for (int k = first; k < first + taps; k++) {
    vec2 found = look(receiver, width * table_at(k).xy, limit);
    total += clamp(found.x - 1.0, 0.0, 1.0) * vec2(1.0, found.y);
  }
  return total / float(taps);
}

float over_disc(Receiver receiver, int first, int taps, float width)
{
  return searched(receiver, first, taps, width, receiver.depth).x;
}

/* A quadratic B-spline. */
float over_square(Receiver receiver)
{
  vec2 t = fract(receiver.at);
  vec3 across = vec3(0.5 * (1.0 - t.x) * (1.0 - t.x), 0.5 + t.x * (1.0 - t.x), 0.5 * t.x * t.x);
  vec3 down = vec3(0.5 * (1.0 - t.y) * (1.0 - t.y), 0.5 + t.y * (1.0 - t.y), 0.5 * t.y * t.y);
  float total = 0.0;
  for (int k = 0; k < 9; k++) {
    total += tap(receiver, vec2(k % 3 - 1, k / 3 - 1)) * across[k % 3] * down[k / 3];
  }
  return total;
}

/* The share of a lamp that is blocked. All radii are in texels, and `limits` are the filter's. */
float softened(Receiver receiver, float search, float widest, float radius, vec2 limits)
{
  float width = widest;
  float blocked = 0.0;
  if (widest > clamp(limits.x, SHARP_RADIUS, FEW_TAPS_RADIUS)) {
    search = min(max(search, max(limits.x, FEW_TAPS_RADIUS)), widest);
    float z = receiver.depth;
    vec2 found = searched(receiver, SEARCH_TAPS_FIRST, SEARCH_TAPS_COUNT, search, z);
    if (found.x == 0.0 && widest > search) {
      float limit = receiver.is_parallel ? z - search / radius : z * radius / (radius + search);
      found = searched(receiver, FEW_TAPS_FIRST, FEW_TAPS_COUNT, widest, limit);
    }
    blocked = found.x;
    if (blocked == 0.0) {
      return 0.0;
    }
    float blocker = found.y / blocked;
    width = radius * (z - blocker) / (receiver.is_parallel ? 1.0 : blocker);
    width = min(max(width, limits.x), limits.y);
    if (blocked >= 0.999 && width <= FEW_TAPS_RADIUS) {
      return blocked;
    }
  }
  if (width <= SHARP_RADIUS) {
    return over_square(receiver);
  }
  if (width <= FEW_TAPS_RADIUS || blocked >= 0.999) {
    blocked = over_disc(receiver, FEW_TAPS_FIRST, FEW_TAPS_COUNT, width);
  }
  bool is_wide = width > FEW_TAPS_RADIUS && blocked < 0.999;
  return is_wide ? over_disc(receiver, MANY_TAPS_FIRST, MANY_TAPS_COUNT, width) : blocked;
}

/* The point over a receiver that `in_corner` tries. */
struct Raised {
  vec2 offset; /* in texels, as is the filter's radius */
  float width;
  float furthest; /* the depth at which a blocker has faded out, and how steeply it does */
  float over_fade;
  float over_top; /* the inverse of the height in biases from which it fades out */
};

/* `p` and `up` are a place and a normal in the map's view. `sizes` are the thickness, the bias, a
 * texel, and the filter's least radius. */
Raised raised_from(Map map, vec3 p, vec3 up, vec4 sizes, float radius)
{
  float texel = sizes.z;
  vec3 q = p + up * (CORNER_BIASES * sizes.y + CORNER_TEXELS * texel);
  float soft = min(radius / (texel * map.focal * CORNER_SOFT_RADIUS), 1.0);
  float fade = CORNER_FADE * sizes.x + 1e-20;
  Raised raised;
  raised.offset = q.xy * map.focal / (map.is_parallel ? 1.0 : q.z) - p.xy / texel;
  raised.width = max(sizes.w, SHARP_RADIUS);
  raised.furthest = q.z + mix(CORNER_HARD_DEPTH, CORNER_SOFT_DEPTH, soft) * texel + 0.75 * fade;
  raised.over_fade = 1.0 / fade;
  raised.over_top = 1.0 / (CORNER_HEIGHT * (1.0 + (1.0 + soft) * texel / sizes.y));
  return raised;
}

/* As `tap`, but from half a bias on, and fading out towards a depth and a height. */
float low_tap(Receiver receiver, Raised raised, vec2 offset)
{
  vec2 found = look(receiver, raised.offset + offset, raised.furthest);
  float part = min(2.0 * found.x - 1.0, 2.0 - found.x * raised.over_top);
  return clamp(min(part, (raised.furthest - found.y) * raised.over_fade), 0.0, 1.0);
}

/* How far the foot of a wall blocks a receiver, which the bias hides from `tap`. The same wall
 * blocks the raised point. `blocked` is what is known so far, which spares most the work. */
float in_corner(Receiver receiver, float blocked, Raised raised)
{
  if (blocked >= 1.0 - STRAY_SHARE || blocked + low_tap(receiver, raised, vec2(0.0)) == 0.0) {
    return 0.0;
  }
  float total = 0.0;
  for (int k = FEW_TAPS_FIRST; k < FEW_TAPS_FIRST + FEW_TAPS_COUNT; k++) {
    total += low_tap(receiver, raised, raised.width * table_at(k).xy);
  }
  return smoothstep(0.5, 1.0, total / float(FEW_TAPS_COUNT));
}

/* How surely something near shades the air in front of a pixel's point, which is `p` in the map's
 * view. `way` leads there in strides. */
float by_wall(Map map, Receiver receiver, vec3 p, vec3 way, float stride, float texel, float radius)
{
  vec3 q = p + way * stride;
  receiver.at += q.xy * map.focal / (map.is_parallel ? 1.0 : q.z) - p.xy / texel;
  receiver.depth = q.z;
  receiver.plane = vec3(0.0, 0.0, -1.0 / (AIR_BIAS * stride));
  if (tap(receiver, vec2(0.0)) == 0.0) {
    return 0.0;
  }
  float over_reach = max(radius / (texel * map.focal), 1.0 / AIR_REACH) / stride;
  float width = max(AIR_WIDTH * stride / texel, 1.0);
  vec2 total = vec2(0.0); /* of the taps that are blocked, and blocked from nearby */
  for (int k = FEW_TAPS_FIRST; k < FEW_TAPS_FIRST + FEW_TAPS_COUNT; k++) {
    vec2 found = look(receiver, width * table_at(k).xy, q.z);
    float is_near = clamp(2.0 - (q.z - found.y) * over_reach, 0.0, 1.0);
    total += clamp(found.x - 1.0, 0.0, 1.0) * vec2(1.0, is_near);
  }
  total /= float(FEW_TAPS_COUNT);
  return smoothstep(AIR_SHADED, 1.0, total.x) * smoothstep(0.0, AIR_NEAR, total.y);
}

/* The share of the lamp that a map blocks, or -1 if the point is left to a later one. For a pixel,
 * what `by_wall` gives follows. In the air the lamp counts as a point. */
vec2 blocked_in(int layer, Point point, bool is_air)
{
  Map map = map_at(layer);
  vec4 rules = table_at(FIRST_MAP + layer * MAP_SIZE + MAP_FILTER);
  bool of_meshes = rules.y != 0.0;
  bool is_pixel = are_pixels != 0 && !is_air;
  float rise = is_pixel && !of_meshes ? PIXEL_RISE : 0.0; /* a pixel's normal has a sign */
  vec3 p = map.axes * (point.place + rise * point.thickness * point.normal) + map.origin;
  float texel = (map.is_parallel ? 1.0 : p.z) / map.focal;
  if (!(max(abs(p.x), abs(p.y)) < texel * map.side * (0.5 - MAP_MARGIN))) {
    return vec2(-1.0);
  }
  float radius = is_air ? 0.0 : rules.x;
  float most = MOST_RADIUS * map.side;
  float least = decoded(texelFetch(nearest, ivec3(0, 0, layer), 0).x);
  /* No penumbra is wider than that of the nearest blocker. */
  float width = max(p.z - least, 0.0) * radius / (map.is_parallel ? 1.0 : max(least, 1e-9)) / texel;
  if (rules.z != 0.0 && width > most) {
    return vec2(-1.0);
  }
  if (p.z <= least) {
    return vec2(0.0);
  }
  vec3 ray = map.is_parallel ? vec3(0.0, 0.0, 1.0) : p / p.z;
  vec3 normal = map.axes * point.normal;
  vec3 to_lamp = -normalize(ray);
  vec3 n = rise > 0.0 || dot(normal, ray) < 0.0 ? normal : -normal;
  n = normalize(mix(to_lamp, n, point.flatness));
  float wanted = MESH_TILT * radius / (texel * map.focal);
  wanted = clamp(wanted, MESH_LEAST_COSINE, MESH_MOST_COSINE);
  wanted = of_meshes ? wanted : PIXEL_COSINE * float(is_pixel);
  n += max(wanted - dot(n, to_lamp), 0.0) * to_lamp;
  float bias = (of_meshes ? MESH_THICKNESS_BIAS : THICKNESS_BIAS) * point.thickness;
  bias += TEXEL_BIAS * texel;
  Receiver receiver;
  receiver.layer = layer;
  receiver.last = int(map.side) - 1;
  receiver.at = p.xy / texel + 0.5 * map.side;
  receiver.depth = p.z;
  receiver.plane = vec3(n.xy / map.focal, dot(n, ray)) / bias;
  receiver.is_parallel = map.is_parallel;
  float blur = !is_pixel ? 0.0 : of_meshes ? MESH_BLUR : SPLAT_BLUR;
  vec2 limits = vec2(point.thickness * blur / texel, most);
  width = min(max(width, limits.x), most);
  float search = radius * (map.is_parallel ? SUN_SEARCH * map.side : LAMP_SEARCH / texel);
  float amount = softened(receiver, search, width, radius / texel, limits);
  float stray = of_meshes ? 0.0 : STRAY_SHARE;
  if (!of_meshes) {
    vec4 sizes = vec4(point.thickness, bias, texel, limits.x);
    Raised raised = raised_from(map, p, n * point.flatness, sizes, radius);
    amount += (1.0 - amount) * point.flatness * in_corner(receiver, amount, raised);
  }
  amount = clamp((amount - stray) / (1.0 - 2.0 * stray), 0.0, 1.0);
  if (is_air || seen_from.w == 0.0 || amount == 1.0) {
    return vec2(amount, 0.0);
  }
  vec3 toward = normalize(map.axes * seen_from.xyz + map.origin - p);
  vec3 way = normalize(mix(toward, normal, point.flatness)) + toward;
  float stride = THICKNESS_BIAS * point.thickness + texel;
  return vec2(amount, by_wall(map, receiver, p, way, stride, texel, radius));
}

/* As `blocked_in`, for the first of some layers that takes the point. */
vec2 blocked_among(ivec2 layers, Point point, bool is_air)
{
  vec2 found = vec2(-1.0);
  for (int layer = layers.x; layer <= layers.y && found.x < 0.0; layer++) {
    found = blocked_in(layer, point, is_air);
  }
  return max(found, 0.0);
}

/* The share of the lamp that one group of casters blocks. */
float blocked_by(ivec2 layers, Point point)
{
  vec2 found = blocked_among(layers, point, false);
  Point air = point_of_texels(vec4(0.0), vec4(point.normal, 0.0));
  for (int k = 0; k < SIGHT_SHARES_COUNT && found.y > found.x; k++) {
    air.place = mix(point.place, seen_from.xyz, table_at(SIGHT_SHARES_FIRST + k).x);
    found.y = min(found.y, blocked_among(layers, air, true).x);
  }
  return max(found.x, found.y);
}

void main()
{
  if (own_index() >= uint(count)) {
    return;
  }
  Point point = point_at(own_index());
  vec3 seen = vec3(1.0);
  float uncovered = 1.0; /* casters cover that share of the lamp first */
  int layers = is_somewhere(point.place) ? textureSize(maps, 0).z : 0;
  for (int layer = 0; layer < layers; layer++) {
    vec4 group = table_at(FIRST_MAP + layer * MAP_SIZE + MAP_GROUP);
    float blocked = blocked_by(ivec2(layer, group.w), point);
    float beside = min(blocked, uncovered);
    float behind = (blocked - beside) / max(1.0 - uncovered, 1e-6);
    seen -= group.rgb * (beside + behind * (seen - uncovered));
    uncovered -= beside;
    layer = int(group.w);
  }
  for (int c = 0; c < channels; c++) {
    imageStore(target, ivec3(ivec2(gl_GlobalInvocationID.xy), target_layer + c), vec4(seen[c]));
  }
}
