"""How the tables of light are laid out. Its programs get these constants as defines."""

import numpy as np

from ...lighting import constants, scene

LEAST_HALF = 2.0**-17  # added to a half float that is the upper half of a word

# A table of lamps or maps starts with these lists of (x, y), at NAME_FIRST and NAME_COUNT long.
_LISTS = {
    name: getattr(constants, name)
    for name in ("SEARCH_TAPS", "FEW_TAPS", "MANY_TAPS", "VOLUME_TAPS", "OCTAGON", "SQUARE")
} | {"SIGHT_SHARES": np.outer(constants.SIGHT_SHARES, (1, 0))}
LISTED = np.pad(np.vstack(list(_LISTS.values())), ((0, 0), (0, 2)))

# The texels of a shadow map, after three rows of its view matrix.
FIRST_MAP = len(LISTED)
MAP_LENS = 3  # focal length, near, side, is orthographic
MAP_FILTER = 4  # the lamp's radius, is of meshes, leaves wide shadows to a coarser one
MAP_AIM = 5  # a typical depth and its spread
MAP_GROUP = 6  # the casters' opacity for each colour, and their last map
MAP_SIZE = 7

# A table of volumes has the lamp's homogeneous place, and then the rows of `Volume.packed`.
SOURCE_TEXEL = len(LISTED)
FIRST_VOLUME = SOURCE_TEXEL + 1

# The texels of a table of lamps.
VIEWER_TEXEL = len(LISTED)  # homogeneous
GLOSS_TEXEL = VIEWER_TEXEL + 1  # roughness, specular
# The number of lamps, of the few points that have the world's light, their spacing, and the length
# of their `nearest_window`, which follows the lamps.
COUNTS_TEXEL = VIEWER_TEXEL + 2
CEILING_TEXEL = VIEWER_TEXEL + 3  # the most irradiance where there is no surface
FIRST_LAMP = VIEWER_TEXEL + 4
LAMP_SHADOWS = scene.ROWS  # after `Lamp.packed`: the first layers of its three visibilities, or -1
LAMP_COLOURED = LAMP_SHADOWS + 1  # for each of those, 1 if it has a layer for each colour
LAMP_FILL = LAMP_SHADOWS + 2
LAMP_SIZE = LAMP_SHADOWS + 3

# The texels of an instance in the table that projection reads, after the view's axes in the world.
FIRST_LIGHT = 3
LIGHT_SURFACE = 0  # the atlas rows of its points, or -1, and of their numbers
LIGHT_RESPONSE = 1  # Captured Light, Scene Light, Catch Shadows, whether light changes it
LIGHT_SUMS = 2  # the row of its sums, their texels a point, and the row of its highlights or -1
LIGHT_SIZE = 3

# A final frame has a map of what the viewer sees. A pixel's own surface stands in for that here.
HIDING_TOLERANCE = 3.0  # times the bias, by which a splat lies under it before it counts as hidden
HIDING_PIXELS = 4.0  # about the size of that map's texels

TO_DISPLAY, TO_LINEAR, TO_ALBEDO = range(3)  # the tables of `Colours`


def defines() -> dict[str, float]:
    """All that the programs of light get."""
    named = (vars(constants) | globals()).items()
    values = {name: v for name, v in named if name.isupper() and isinstance(v, int | float)}
    numbers = ((name, v) for name, v in vars(scene).items() if isinstance(v, int))
    values |= {f"LAMP_{name}": number for name, number in numbers}
    first = 0
    for name, members in _LISTS.items():
        values |= {f"{name}_FIRST": first, f"{name}_COUNT": len(members)}
        first += len(members)
    return values
