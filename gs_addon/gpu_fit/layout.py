"""How a fit's data is laid out in textures. The shaders get these constants as defines."""

# Rows of a table go down bands of a few texels, since cards keep blocks of a texture together.
TABLE_BAND = 4
TABLE_COLUMNS = 1024
LINE_WIDTH = 1024  # texels, in what is uploaded or read back
MAX_SPLATS = 1 << 24  # floats count exactly this far, and textures are tall enough

SUM_COLUMNS = 4096  # splats side by side, each with four by three sums
DIGIT_BITS = 8  # of a depth key, for each pass of the sort; a group has a lane for each digit
SORT_PASSES = 3
MAX_SORT_GROUPS = 256

# The members of the shaders' `job`, which describes a step. Each of these is a vec4.
JOB_VECTORS = (
    "right",  # the axes of the view
    "down",
    "forward",
    "eye",
    "intrinsics",  # fx, fy, cx and cy
    "limits",  # where the Jacobian is clamped: left, top, right, bottom from the principal point
    "gains",
    *(f"rates_{k}" for k in range(4)),  # by column
)
JOB_FLOATS = (
    "near",
    "far",
    "width",
    "height",
    "splats",
    "harmonics",  # how many there are, with the first
    "antialiased",
    "has_mask",
    "alpha_weight",
    "flatten_decay",
    "half_step_coverage",
    "max_dc",
)
