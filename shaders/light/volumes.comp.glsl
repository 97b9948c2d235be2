/* Finds how much of a lamp's light reaches each point through volumes, as
 * lighting/volume_shadows.py does. draw/light/volumes.py describes `densities`. */

/* `grid` is the number of voxels along each axis, and then the first one's texel. */
float density_at(ivec4 grid, vec3 place)
{
  place = clamp(place - 0.5, vec3(0.0), vec3(grid.xyz - 1));
  ivec3 cell = ivec3(place);
  vec3 t = place - vec3(cell);
  int first = grid.w + (cell.x * grid.y + cell.y) * grid.z + cell.z;
  int second = first + min(grid.x - 1 - cell.x, 1) * grid.y * grid.z;
  vec4 square = mix(texelFetch(densities, table_texel(first), 0),
                    texelFetch(densities, table_texel(second), 0),
                    t.x);
  vec2 edge = mix(square.xy, square.zw, t.y);
  return mix(edge.x, edge.y, t.z);
}

/* The integral of the density along p + t ray, in voxels, for t from 0 to `end`. */
float optical_depth(ivec4 grid, vec3 p, vec3 ray, float end, float stride)
{
  vec3 gain = 1.0 / mix(vec3(1e-20), ray, step(1e-20, abs(ray)));
  vec3 low = min(-p * gain, (vec3(grid.xyz) - p) * gain);
  vec3 high = max(-p * gain, (vec3(grid.xyz) - p) * gain);
  float start = max(max(low.x, low.y), max(low.z, 0.0));
  float left = min(min(high.x, high.y), min(high.z, end)) - start;
  float longest = stride / length(ray);
  float total = 0.0;
  for (int k = 0; k < grid.x + grid.y + grid.z && left > 0.0; k++) {
    float part = min(left, longest);
    total += part * density_at(grid, p + ray * (start + left - 0.5 * part));
    left -= part;
  }
  return total;
}

vec3 passed_by(int volume, vec3 place)
{
  vec4 lamp = table_at(SOURCE_TEXEL);
  vec4 x = table_at(volume);
  vec4 y = table_at(volume + 1);
  vec4 z = table_at(volume + 2);
  mat3 axes = transpose(mat3(x.xyz, y.xyz, z.xyz));
  vec3 p = axes * place + vec3(x.w, y.w, z.w);
  ivec4 grid = ivec4(table_at(volume + LAMP_VOXELS));
  vec3 march = table_at(volume + LAMP_MARCH).xyz;
  vec3 to = lamp.xyz - lamp.w * place + 1e-10;
  vec3 across = normalize(cross(to, vec3(0.8, 0.6, 0.0)) + 1e-12);
  vec3 along = normalize(cross(to, across));
  vec3 total = vec3(0.0);
  for (int k = 0; k < int(march.z); k++) {
    vec2 aside = march.x * table_at(VOLUME_TAPS_FIRST + k).xy;
    vec3 way = to + across * aside.x + along * aside.y;
    float end = lamp.w > 0.0 ? length(way) : 1e15;
    float depth = optical_depth(grid, p, axes * normalize(way), end, march.y);
    total += exp(-depth * table_at(volume + LAMP_EXTINCTION).rgb);
  }
  return total / march.z;
}

void main()
{
  if (own_index() >= uint(count)) {
    return;
  }
  vec3 place = point_at(own_index()).place;
  vec3 passed = vec3(1.0);
  for (int k = 0; k < volume_count && is_somewhere(place); k++) {
    passed *= passed_by(FIRST_VOLUME + k * LAMP_VOLUME_ROWS, place);
  }
  for (int c = 0; c < 3; c++) {
    imageStore(target, ivec3(ivec2(gl_GlobalInvocationID.xy), target_layer + c), vec4(passed[c]));
  }
}
