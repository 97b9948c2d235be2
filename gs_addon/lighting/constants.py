"""The numbers of the lighting model, for the kernels and the shaders alike."""

import numpy as np

from ..core.arrays import Array


def _disc(count: int) -> Array:
    turns, radii = np.arange(count) * np.pi * (3 - 5**0.5), (np.arange(count) + 0.5) / count
    return np.column_stack([np.cos(turns), np.sin(turns)]) * np.sqrt(radii)[:, None]


# The texels along the side of a shadow map, and how many splats of each cloud are drawn into it.
LAMP_SIDE, LAMP_CASTERS = 768, 600_000
FINE_SUN_SPLATS = 300_000  # from this many, a capture's own shadows in a sun get twice that side
MAP_MARGIN = 0.08  # of a map's side, left for the filter at each edge

# The filter. Its radii are in texels, and its taps lie in the unit disc.
MOST_RADIUS = 0.12  # of a map's side
SHARP_RADIUS = 1.5  # up to here it is a quadratic B-spline over 3 × 3 texels
FEW_TAPS_RADIUS = 4.0
SEARCH_TAPS = np.vstack([(0, 0), _disc(4) * 0.3, _disc(15)])
FEW_TAPS, MANY_TAPS = _disc(16), _disc(96)
# How far the first search for blockers goes: in sides of the map for each radian of a sun's radius,
# and in radii of any other lamp.
SUN_SEARCH, LAMP_SEARCH = 0.4, 1.5
# A blocker begins to count at this height over a surface, and counts fully at twice that.
THICKNESS_BIAS, MESH_THICKNESS_BIAS, TEXEL_BIAS = 1.5, 0.25, 0.7
# No mesh would be over a surface that light grazes. So that counts as tilted to the lamp, until the
# cosine is the first times the lamp's radius in radians, but within the other two.
MESH_TILT, MESH_LEAST_COSINE, MESH_MOST_COSINE = 1.2, 0.1, 0.6
STRAY_SHARE = 0.06  # of a filter. Splats that block or pass less are taken for floaters or gaps.
# The foot of a wall is under that height, so a second point is tried, this far over the surface.
CORNER_BIASES, CORNER_TEXELS = 1.25, 0.5
CORNER_HEIGHT = 2.6  # biases plus as many texels, from which a blocker of that point fades out
CORNER_FADE = 2.0  # thicknesses over which it fades out, where it is about as deep as that point
# A wall counts from this many texels behind that point: the first for a hard lamp, and up to the
# second for one with this radius in radians, whose corners had better be dark than bright.
CORNER_HARD_DEPTH, CORNER_SOFT_DEPTH, CORNER_SOFT_RADIUS = 0.5, 2.5, 0.18
# A pixel's point may lie in a wall or past a corner, but the air in front of it is in the room. So
# it is shaded if a wall shades that air, and these shares of the way to the viewer are shaded too.
SIGHT_SHARES = 0.8, 0.55, 0.35, 0.2, 0.08
# The air is a step over it and a step nearer to the viewer. A step is a bias with a whole texel.
AIR_WIDTH, AIR_BIAS, AIR_REACH = 0.6, 0.25, 15.0  # steps. From the last, a wall fades out.
AIR_SHADED, AIR_NEAR = 0.6, 0.2  # the shares of the taps that must be blocked, and blocked so near

SCATTER = 0.5  # stands for the cosine where there is no surface, as in foliage
# From this flatness on, that fades out over these cosines behind the plane, or a wall would leak.
WALL_FLATNESS, WALL_FADE = 0.5, 0.4
SIDE_MARGIN, SIDE_FADE = 0.02, 0.08  # cosines over which the side that faces away is ruled out
SPREAD_STEPS = 8  # along each side of an area with a narrowed spread
_TURNS = np.arange(9) * np.pi / 4
OCTAGON = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]) * (np.pi / 8**0.5) ** 0.5
SQUARE = np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0), (1.0, 1.0)])

# A volume's shadow. A lamp whose radius is this many radians sends it a ray from each tap.
SOFT_RADIUS, VOLUME_TAPS = 0.02, _disc(8)
VOLUME_STRIDE, SOFT_STRIDE = 1.5, 3.0  # voxels between the samples of one ray, and of those

# The world's light comes in parts, each of which is shaded as a sun and shadowed by rays.
SKY_SUNS = 40
SKY_RAYS, MOST_SKY_RAYS = 16, 128  # for each of those, and for the brightest
SKY_CASTERS = 80_000  # of each cloud
SKY_RECEIVERS = 10_000  # splats that all look at it. With more, neighbours share their light.
# Those share their rays up to this many times their typical distance, and less so from this slope
# out of each other's planes, or this sine between their normals.
SHARED_REACH, SHARED_SLOPE, SHARED_TURN = 3.0, 0.3, 0.4
RAY_RISE, MESH_RAY_RISE = 2.0, 0.5  # thicknesses over its surface at which a ray starts
RAY_SLACK = 1e-4  # by which triangles and boxes overlap, so that no ray slips between two
LEAST_PASSED = 0.002  # of a ray's three colours together, under which it is stopped
MOST_LEAVES = 2000  # that a ray visits, so that no heap of meshes can hang a graphics driver

# The trees of `bvh`. A whole number is an int32 plus the first, so its bits are a normal float.
INDEX_BASE, LINK_ROW, NODE_LINKS, NODE_ROWS, TREE_DEPTH = 1 << 23, 8, 24, 28, 14
# A copy of a shape is three rows of the matrix that leads into it. The next has the share of each
# colour that passes one of its faces and the first row of its tree, and the last has a flag.
COPY_PASSED, COPY_IS_CLOUD, COPY_ROWS = 3, 4, 5

MOST_GLARE = 0.3  # by which a colour's light exceeds its albedo, once it has been dimmed far
CATCH_FILL = 0.2  # the least mean radiance that a capture is taken to have had around it

# The light of each pixel. A splat begins to take it at this size on screen, in pixels, and takes
# it fully at twice that. The size is the root of the sum of its two variances.
LARGE_SIZE = 1.0
SURFACE_START, SURFACE_END = 0.85, 0.35  # the transmittances between which a pixel's surface lies
# The cosine to the viewer from which a splat's normal counts fully, and the length of their
# weighted sum from which the pixel's light does. An opaque surface has the weight 0.5.
SURE_FACING, SURE_WEIGHT = 0.15, 0.2
# A splat belongs to that surface within this many times its longest scale, plus its thickness, and
# not at all from twice as far.
SURFACE_REACH = 3.3
# No blending evens out a pixel's shadows, so the filter's radius is at least this many thicknesses.
MESH_BLUR, SPLAT_BLUR = 1.0, 1.5
PIXEL_RISE = 1.0  # thicknesses by which it moves to the viewer's side, out of the splats round it
PIXEL_COSINE = 0.05  # to which it is tilted past splats, where it faces away from the lamp
LEAST_THICKNESS = 0.5  # pixels, which then smooths the edge of a hard shadow
MESH_GAP = 4.0  # times that, by which it stays in front of the mesh that its pixel shows
LEAST_TRANSMITTANCE = 0.005  # what lies behind keeps its own light
GRAZING = 0.003  # the squared cosine under which a ray no longer follows a plane
