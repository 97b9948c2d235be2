/* Finds how much of a part of the sky each point sees, as lighting/rays.py does. lighting/bvh.py
 * and lighting/shapes.py describe the trees, and `table` is a `ray_table`. */

struct Ray {
  vec3 origin;
  vec3 way;
  vec3 up;
};

/* A node, its children that are yet to be visited, and the stack's height. */
struct Walk {
  int node;
  int waiting;
  int height;
};

ivec2 stack[2 * TREE_DEPTH]; /* the scene's, and then a shape's */
vec3 passed;
int leaves;

vec4 row_at(bool is_shape, int index)
{
  if (!is_shape) {
    return texelFetch(scene_tree, table_texel(index), 0);
  }
  int height = textureSize(shape_trees, 0).y;
  ivec3 texel = ivec3(uint(index) % uint(ATLAS_WIDTH), uint(index) / uint(ATLAS_WIDTH), 0);
  /* Most atlases have one layer, which spares a division. */
  return texelFetch(shape_trees, texel.y < height ? texel : array_texel(height, 0u, uint(index)), 0);
}

/* A bit for each child whose box a ray meets. */
int children_met(bool is_shape, int node, Ray ray)
{
  vec3 gains = 1.0 / mix(vec3(1e-20), ray.way, step(1e-20, abs(ray.way)));
  int met = 0;
  for (int quarter = 0; quarter < 4; quarter++) {
    vec4 start = vec4(0.0);
    vec4 end = vec4(1e30);
    for (int axis = 0; axis < 3; axis++) {
      int at = node + 4 * axis + quarter;
      int nearer = gains[axis] < 0.0 ? 12 : 0;
      start = max(start, (row_at(is_shape, at + nearer) - ray.origin[axis]) * gains[axis]);
      end = min(end, (row_at(is_shape, at + 12 - nearer) - ray.origin[axis]) * gains[axis]);
    }
    met |= int(dot(step(start, end * (1.0 + RAY_SLACK)), vec4(1.0, 2.0, 4.0, 8.0))) << 4 * quarter;
  }
  return met;
}

Walk walk_from(bool is_shape, int root, Ray ray)
{
  Walk walk;
  walk.node = root;
  walk.waiting = children_met(is_shape, root, ray);
  walk.height = 0;
  return walk;
}

/* Walks on to the next items whose box a ray meets: where they start, and how many they are. */
ivec2 next_leaf(bool is_shape, Ray ray, inout Walk walk)
{
  int base = is_shape ? TREE_DEPTH : 0;
  bool goes_on = passed.r + passed.g + passed.b > LEAST_PASSED && leaves < MOST_LEAVES;
  while (goes_on && (walk.waiting != 0 || walk.height != 0)) {
    if (walk.waiting == 0) {
      walk.height--;
      walk.node = stack[base + walk.height].x;
      walk.waiting = stack[base + walk.height].y;
    }
    /* The exponent of the lowest bit. */
    int k = (floatBitsToInt(float(walk.waiting & -walk.waiting)) >> 23) - 127;
    vec4 links = row_at(is_shape, walk.node + NODE_LINKS + k / 4);
    int link = floatBitsToInt(links[k % 4]) - INDEX_BASE;
    walk.waiting &= walk.waiting - 1;
    int child = walk.node + link / LINK_ROW;
    if (link % LINK_ROW != 0) {
      return ivec2(child, link % LINK_ROW);
    }
    stack[base + walk.height] = ivec2(walk.node, walk.waiting);
    walk.height += walk.waiting != 0 ? 1 : 0;
    walk.node = child;
    walk.waiting = link != 0 ? children_met(is_shape, child, ray) : 0;
  }
  return ivec2(0);
}

bool meets_item(int item, bool is_cloud, Ray ray)
{
  vec4 a = row_at(true, item);
  vec4 b = row_at(true, item + 1);
  vec4 c = row_at(true, item + 2);
  vec3 gap = vec3(a.w, b.w, c.w) - ray.origin;
  mat3 axes = mat3(a.xyz, b.xyz, c.xyz);
  vec3 areas = ray.way * cofactors(axes);
  vec3 heights = gap * cofactors(axes);
  vec3 misses = cross(gap, ray.way) * axes;
  if (is_cloud) {
    bool is_over = dot(heights, areas) > 0.0 && dot(gap, ray.up) > 0.0;
    return is_over && dot(misses, misses) < dot(areas, areas);
  }
  vec3 hit = vec3(misses.z, -misses.y, heights.x) / (areas.x == 0.0 ? 1.0 : areas.x);
  bool is_inside = min(hit.x, hit.y) > -RAY_SLACK && hit.x + hit.y < 1.0 + RAY_SLACK;
  return areas.x != 0.0 && is_inside && hit.z > 0.0;
}

void pass_copy(int copy, Ray in_world)
{
  vec4 x = row_at(false, copy);
  vec4 y = row_at(false, copy + 1);
  vec4 z = row_at(false, copy + 2);
  mat3 rows = mat3(x.xyz, y.xyz, z.xyz);
  Ray ray;
  ray.origin = in_world.origin * rows + vec3(x.w, y.w, z.w);
  ray.way = in_world.way * rows;
  ray.up = in_world.up * cofactors(rows);
  ray.up *= dot(ray.up, ray.way) > 0.0 ? 1.0 : -1.0; /* the copy may be mirrored */
  vec4 tint = row_at(false, copy + COPY_PASSED);
  bool is_cloud = row_at(false, copy + COPY_IS_CLOUD).x != 0.0;
  Walk walk = walk_from(true, floatBitsToInt(tint.w) - INDEX_BASE, ray);
  while (true) {
    ivec2 leaf = next_leaf(true, ray, walk);
    leaves++;
    if (leaf.y == 0) {
      return;
    }
    for (int k = 0; k < leaf.y; k++) {
      passed *= meets_item(leaf.x + 3 * k, is_cloud, ray) ? tint.rgb : vec3(1.0);
    }
  }
}

/* The share of each colour that gets through. */
vec3 past_scene(Ray ray)
{
  passed = vec3(1.0);
  leaves = 0;
  Walk walk = walk_from(false, 0, ray);
  while (true) {
    ivec2 leaf = next_leaf(false, ray, walk);
    if (leaf.y == 0) {
      break;
    }
    pass_copy(leaf.x, ray);
  }
  return passed;
}

void main()
{
  int index = int(own_index());
  if (index >= count) {
    return;
  }
  Point point = point_at(own_index());
  vec4 head = table_at(0);
  float cosine = dot(point.normal, head.xyz);
  Ray ray;
  ray.up = normalize(mix(head.xyz, cosine > 0.0 ? point.normal : -point.normal, point.flatness));
  ray.origin = point.place + ray.up * (head.w * point.thickness);
  bool is_behind = point.flatness > WALL_FLATNESS && cosine < 2.0 * (point.flatness - 1.0) * WALL_FADE;
  bool is_wanted = is_somewhere(point.place) && !(has_one_side != 0 && is_behind);
  int turn = (index % line_length + 4 * (index / line_length)) % SKY_RAYS;
  vec3 total = vec3(0.0);
  for (int k = 0; k < ray_count && is_wanted; k++) {
    ray.way = table_at(1 + turn * ray_count + k).xyz;
    /* A ray into the surface is mirrored out of it. */
    ray.way -= 2.0 * min(dot(ray.up, ray.way), 0.0) * ray.up;
    total += past_scene(ray);
  }
  for (int c = 0; c < channels; c++) {
    ivec3 texel = ivec3(ivec2(gl_GlobalInvocationID.xy), target_layer + c);
    imageStore(target, texel, vec4(total[c] / float(ray_count)));
  }
}
