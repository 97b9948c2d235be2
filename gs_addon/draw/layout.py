"""How data is laid out in textures. The shaders get these constants as defines.

`gpu` uploads nothing but floats, so integers and pairs of half floats travel as the bits of those.
Metal may flush a denormal or a NaN as it reads one, so no uploaded word is either.
"""

import numpy as np

from ..core.arrays import Array

ATLAS_WIDTH = 2048  # texels; each cloud starts on a row of its own
TABLE_WIDTH = 1024
PAGE_WIDTH = 1024  # a row of a page of the order is one instance of the batch of splats
PAGE_HEIGHT = 512
GROUP_SIZE = 64  # invocations in a compute group; it divides both widths above
# A word is a normal float if its upper 16 bits, without the sign, lie between these.
MIN_HIGH_HALF = 0x0080
MAX_HIGH_HALF = 0x7F7F
FIRST_ID = MIN_HIGH_HALF << 16

TILE_SIDE = 16  # pixels
TILE_THREADS = TILE_SIDE**2  # in a compute group of the tile rasteriser
MAX_BANDS = 128  # columns or rows into which it cuts a picture; a cell is two by two of them
RUN_SIZE = 128  # splats, one for each bit of a texel
CHUNK_SIZE = 32 * RUN_SIZE  # splats, a run for each bit of a word

GRADE_CELLS = 48  # of a grade's table, from black to white
GRADE_SIDE = GRADE_CELLS + 5
GRADE_STEP_PAST_WHITE = 0.5

LOG_SCALE_MIN = -40.0  # base 2
LOG_SCALE_STEP = 1 / 512

# The texels of an instance's record.
RECORD_TO_VIEW = 0  # three rows of the matrix
RECORD_EYE = 3  # in the object's frame; w is 0 for an orthographic view, which has no position
RECORD_ADDRESSES = 4  # the first id's bits, atlas row, texels a splat, atlas row of the mark
RECORD_APPEARANCE = 5  # opacity, size, degree, Mip filter
RECORD_EXTRA = 6  # texel of the first crop, crops, display mode, kind of mark or 0
RECORD_COLOUR = 7  # three rows of the matrix; the first ends in the texel of the tone lines, or 0
RECORD_DEPTH_RANGE = 10  # for the Depth display: centre in the object's frame, radius in the world
RECORD_SIZE = 11
CROP_SIZE = 4  # three rows of the matrix, then: is a sphere, kind, softness
CROP_ERASES, CROP_GRADES = 1, 2
MARK_HIGHLIGHT, MARK_PATCH = 1, 2  # an instance's mark is one of these, if it has any

# The texels of a sheet's view.
SHEET_TO_PICTURE = 0  # three rows; the first two over the third go from 0 to 1 across the picture
SHEET_EYE = 3  # and how far from there a camera may be to see the sheet
SHEET_TURN = 4  # the camera's SHEET_SLANT in the world
SHEET_VIEW_SIZE = 5
SHEET_TO_WORLD = SHEET_VIEW_SIZE  # three rows, which only the table has
SHEET_SLANT = (0.6, 0.8, 0.0)  # no axis that a view turns about

# What the texture of a `FogPicture` holds.
FOG_FROM_NODES = 1  # nothing, so Blender's picture shows through the fog
FOG_MEASURED = 2  # the values of `haze.fit`
FOG_DRAWN = 3  # the premultiplied light of Workbench's volumes
SCENE_COLOURS_STEP = 2  # pixels between those of Blender's picture that are kept
HAZE_BLOCK = 4  # of those, along the side of a block in which fog is measured

DISPLAY_STEP = 4.0  # a splat's display mode times this is added to its extent, which is smaller
RING_RADIUS = 2.0  # standard deviations
MIN_DEFOCUSED_OPACITY = 0.06
GRID_MARGIN = 4.0  # half pixels; lines of the floor grid keep the depth of their middle
ENDLESS = 1e30  # the depth of a pixel with no mesh
MAX_SUMMED_DEPTH = 60000.0  # fits a half float


def texels_per_splat(degree: int) -> int:
    """The size of one packed splat in the atlas, for this harmonics degree."""
    return 2 + 3 * -(-((degree + 1) ** 2 - 1) // 8)


def zeroed_rows(size: int) -> Array:
    """Allocate (rows, ATLAS_WIDTH, 4) float32 zeros, enough for `size` bytes."""
    return np.zeros((-(-size // (16 * ATLAS_WIDTH)), ATLAS_WIDTH, 4), np.float32)


def pack_mask(mask: Array) -> Array:
    """Pack an (n,) bool mask into atlas rows, sixteen splats to a word."""
    bits = np.packbits(mask, bitorder="little")
    halves = np.pad(bits, (0, len(bits) % 2)).view(np.uint16)
    rows = zeroed_rows(4 * len(halves))
    rows.view(np.uint32).reshape(-1)[: len(halves)] = halves | np.uint32(MIN_HIGH_HALF << 16)
    return rows
