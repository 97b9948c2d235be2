/* The two walks of lighting/pixel_light.py. With FINDS_SURFACE, the first sums the surfaces of the
 * splats that take each pixel through the middle of its blend. The second makes a point of that,
 * and sums the colours of the large splats that belong to it.
 *
 * A pixel's sums are in `points` and `colours` from one pass to the next. In the end `colours` has
 * the drawn colour and the weight, and then the captured colour. */

#define BLOCKS (TILE_THREADS / 32)

GROUP_MEMORY vec4 batch_matrices[TILE_THREADS];
GROUP_MEMORY vec4 batch_shifts[TILE_THREADS]; /* then the depth and the opacity */
GROUP_MEMORY vec4 batch_places[TILE_THREADS];
GROUP_MEMORY vec4 batch_firsts[TILE_THREADS]; /* the last value is -1 in another instance */
GROUP_MEMORY vec4 batch_seconds[TILE_THREADS];
GROUP_MEMORY uint row_bits[BLOCKS * BLOCKS]; /* which of them reach each pair of rows */
GROUP_MEMORY int open_pixels;

vec2 place; /* of the lane's pixel, from the middle of the tile's first one */
float surface_depth;
float transmittance;
vec4 first_sum;
vec4 second_sum;
vec2 roughness; /* the heights of the surface's splats over its plane, and their weight */
vec4 point;  /* with its thickness */
vec4 normal; /* with its flatness */

bool is_open()
{
#ifdef FINDS_SURFACE
  return transmittance > SURFACE_END;
#else
  return transmittance > LEAST_TRANSMITTANCE;
#endif
}

vec3 in_view(vec2 pixel, float depth)
{
  return vec3((pixel - intrinsics.zw) / intrinsics.xy * (is_orthographic != 0 ? 1.0 : depth), depth);
}

void load(ivec2 slot, int member)
{
  Splat splat = unpack_splat(texelFetch(ellipses, slot, 0), texelFetch(paints, slot, 0));
  float reach = splat.extent / OFFSET_UNIT;
  vec2 u = splat.major_axis * (reach / dot(splat.major_axis, splat.major_axis));
  vec2 v = splat.minor_axis * (reach / dot(splat.minor_axis, splat.minor_axis));
  vec2 centre = splat.centre - vec2(gl_WorkGroupID.xy) * float(TILE_SIDE) - 0.5;
  batch_matrices[member] = vec4(u, v);
  batch_shifts[member] = vec4(-dot(u, centre), -dot(v, centre), splat.view_depth, splat.rgba.a);
  for (int block = 0; block < BLOCKS; block++) {
    if (abs(2.0 * float(block) + 0.5 - centre.y) < half_box(splat).y + 0.5) {
      atomicOr(row_bits[block * BLOCKS + member / 32], 1u << uint(member % 32));
    }
  }

  vec4 fitted = uintBitsToFloat(texelFetch(details, slot * ivec2(2, 1), 0));
  uvec4 rest = texelFetch(details, slot * ivec2(2, 1) + ivec2(1, 0), 0);
  vec2 lengths = uintBitsToFloat(rest.xy);
  batch_places[member] = vec4(in_view(splat.centre, splat.view_depth), lengths.x);
#ifdef FINDS_SURFACE
  /* Normals face the viewer, and count for less where they are nearly edge-on. */
  vec3 ray = is_orthographic != 0 ? vec3(0.0, 0.0, 1.0) : normalize(batch_places[member].xyz);
  float side = clamp(-dot(fitted.xyz, ray) / SURE_FACING, -1.0, 1.0);
  batch_firsts[member] = vec4(side * fitted.xyz, fitted.w);
#else
  float large = smoothstep(1.0, 2.0, length(half_box(splat)) / splat.extent / LARGE_SIZE);
  batch_firsts[member] = vec4(splat.rgba.rgb, fitted.w < 0.0 ? -1.0 : large);
  batch_seconds[member] = vec4(unpackHalf2x16(rest.z), unpackHalf2x16(rest.w).x, lengths.y);
#endif
}

void add(int member)
{
  vec4 m = batch_matrices[member];
  vec4 shift = batch_shifts[member];
  float alpha = gaussian(shift.wwww, m.xz * place.x + (m.yw * place.y + shift.xy)).a;
  if (alpha < MIN_ALPHA || shift.z > surface_depth) {
    return;
  }
  float before = transmittance;
  transmittance *= 1.0 - alpha;
  vec4 own = batch_firsts[member];
  if (own.w < 0.0) {
    return;
  }
  float weight = max(min(before, SURFACE_START) - max(transmittance, SURFACE_END), 0.0);
#ifdef FINDS_SURFACE
  point += weight * batch_places[member];
  normal += weight * own;
  first_sum.w += weight;
#else
  vec3 gap = point.xyz - batch_places[member].xyz;
  roughness += weight * vec2(abs(dot(gap, normalize(normal.xyz))), 1.0);
  float reach = batch_seconds[member].w;
  float amount = own.w * clamp((4.0 - dot(gap, gap) / (reach * reach)) / 3.0, 0.0, 1.0);
  /* What shows through a surface, such as a reflection in it, is lit as that is. */
  if (before < SURFACE_END) {
    float texel = (is_orthographic != 0 ? 1.0 : shift.z) / intrinsics.x;
    float bias = THICKNESS_BIAS * batch_places[member].w + TEXEL_BIAS * HIDING_PIXELS * texel;
    vec3 ray = is_orthographic != 0 ? vec3(0.0, 0.0, 1.0) : normalize(point.xyz);
    float below = mix(-dot(gap, ray), dot(gap, normalize(normal.xyz)), normal.w);
    float hidden = clamp(below / (HIDING_TOLERANCE * bias) - 1.0, 0.0, 1.0);
    amount = max(amount, hidden * (1.0 - before / SURFACE_END));
  }
  first_sum += amount * before * alpha * vec4(own.rgb, 1.0);
  second_sum.rgb += amount * before * alpha * batch_seconds[member].rgb;
#endif
}

bool take_batch(int index, int members)
{
  int lane = int(gl_LocalInvocationID.x);
  if (lane < BLOCKS * BLOCKS) {
    row_bits[lane] = 0u;
  }
  barrier();
  if (index >= 0) {
    load(slot_of(index), lane);
  }
  barrier();
  bool was_open = is_open();
  for (int word = 0; word < BLOCKS && is_open(); word++) {
    for (uint bits = row_bits[lane / 32 * BLOCKS + word]; bits != 0u; bits &= bits - 1u) {
      add(word * 32 + findLSB(bits));
    }
  }
  if (was_open && !is_open()) {
    atomicAdd(open_pixels, -1);
  }
  barrier();
  return open_pixels > 0;
}

/* Turns the sums into the point where the pixel's ray meets their mean plane. The length of its
 * normal is how far to trust it, which is little where the capture is a small part of the pixel, or
 * has no sure side. */
void place_surface(vec2 pixel, float weight)
{
  point /= weight;
  vec3 origin = in_view(pixel, 0.0);
  vec3 ray = normalize(in_view(pixel, 1.0) - origin);
  vec3 unit = normalize(normal.xyz);
  float along = dot(point.xyz - origin, ray);
  float cosine = dot(unit, ray);
  float height = dot(unit, point.xyz - origin - ray * along) * normal.w / weight;
  float least = (is_orthographic != 0 ? 1.0 : along) * LEAST_THICKNESS / intrinsics.x;
  along += height * cosine / (cosine * cosine + GRAZING);
  /* A splat may reach into a mesh, but its light must not. */
  point.xyz = origin + ray * min(along, surface_depth / ray.z - MESH_GAP * least);
  float trust = smoothstep(0.0, SURE_WEIGHT, length(normal.xyz));
  normal = vec4(unit * (cosine > 0.0 ? -trust : trust), normal.w / weight);
}

void main()
{
  int lane = int(gl_LocalInvocationID.x);
  ivec2 in_tile = ivec2(lane % TILE_SIDE, lane / TILE_SIDE);
  ivec2 pixel = ivec2(gl_WorkGroupID.xy) * TILE_SIDE + in_tile;
  bool is_in_picture = all(lessThan(pixel, pixels));
  place = vec2(in_tile);
  point = normal = first_sum = second_sum = vec4(0.0);
  roughness = vec2(0.0);
  transmittance = is_in_picture ? 1.0 : 0.0;
  ivec2 texel = is_in_picture ? ivec2(pixel.x, pixels.y - 1 - pixel.y) : ivec2(0);
  surface_depth = texelFetch(mesh_depth, texel, 0).x;
#ifdef FINDS_SURFACE
  bool goes_on = is_first_pass == 0;
#else
  bool goes_on = true;
#endif
  if (is_in_picture && goes_on) {
    point = imageLoad(points, pixel_texel(pixel, 0u));
    normal = imageLoad(points, pixel_texel(pixel, 1u));
    first_sum = imageLoad(colours, pixel_texel(pixel, 0u));
    second_sum = imageLoad(colours, pixel_texel(pixel, 1u));
    transmittance = second_sum.w;
    if (is_first_pass != 0) {
      transmittance = first_sum.w > 1e-4 ? 1.0 : 0.0;
      if (transmittance > 0.0) {
        place_surface(vec2(pixel) + 0.5, first_sum.w);
      }
      first_sum.w = 0.0;
    }
  }

  open_pixels = 0;
  barrier();
  if (is_open()) {
    atomicAdd(open_pixels, 1);
  }
  barrier();
  if (open_pixels > 0) {
    walk(ivec2(gl_WorkGroupID.xy) / tiles_per_band);
  }
#ifndef FINDS_SURFACE
  point.w = max(point.w, roughness.x / max(roughness.y, 1e-3));
  float footprint = (is_orthographic != 0 ? 1.0 : length(point.xyz)) / intrinsics.x;
  point.w = max(point.w, LEAST_THICKNESS * footprint);
  if (is_last_pass != 0) {
    float weight = first_sum.w * length(normal.xyz);
    bool is_used = weight > 1e-3 && is_somewhere(point.xyz);
    point.x = is_used ? point.x : ENDLESS;
    second_sum.rgb /= max(first_sum.w, 1e-9);
    first_sum = is_used ? vec4(first_sum.rgb / first_sum.w, weight) : vec4(0.0);
  }
#endif
  if (all(lessThan(pixel, (pixels + 3) / 4 * 4))) {
    imageStore(points, pixel_texel(pixel, 0u), point);
    imageStore(points, pixel_texel(pixel, 1u), normal);
    imageStore(colours, pixel_texel(pixel, 0u), first_sum);
    imageStore(colours, pixel_texel(pixel, 1u), vec4(second_sum.rgb, transmittance));
  }
}
