"""Constants of the picture model. The CPU kernels import them and the shaders get them as defines.

The values are those of the original trainer (Kerbl et al. 2023), so that a capture looks as it did
there. docs/conventions.md states the whole model.
"""

CLASSIC_FILTER = 0.3  # px², added to the projected covariance
MIP_FILTER = 0.1  # px², with opacity lowered to keep the splat's weight (Yu et al. 2024)
FRUSTUM_MARGIN = 0.3  # the Jacobian is clamped this share of the half view beyond each edge
MAX_ALPHA = 0.99
MIN_ALPHA = 1 / 255
MIN_TRANSMITTANCE = 1e-4
DISPLAY_GAMMA = 2.2
DISC_THICKNESS = 1e-6  # of its smaller radius: the third scale that a 2DGS disc is given
FADE_LAYERS = 15.0  # about the optical depth of a captured surface, measured on seven captures
TONE_STEPS = 32  # straight pieces of a grade's tone curve, from black to white
TRIM_SIGMAS = 2.0  # a soft crop shortens a splat until so many standard deviations fit inside it
TRIM_MARGIN = 0.25  # of the soft edge's width, by which they may still stick out

# A colour table's shaper is indexed by the upper bits of a float, which are nearly its logarithm.
SHAPER_OFFSET = 2.0**-10  # added first, to give zero a place
SHAPER_STEP = 1 << 15  # of the bits between two entries, which leaves 256 a stop
SHAPER_STOPS = 24

# Magnitudes of the real spherical harmonics, by band and then in order of first use.
SH_0 = 0.28209479177387814
SH_1 = 0.4886025119029199
SH_2A = 1.0925484305920792
SH_2B = 0.31539156525252005
SH_2C = 0.5462742152960396
SH_3A = 0.5900435899266435
SH_3B = 2.890611442640554
SH_3C = 0.4570457994644658
SH_3D = 0.3731763325901154
SH_3E = 1.445305721320277
SH_4A = 2.5033429417967046
SH_4B = 1.7701307697799304
SH_4C = 0.9461746957575601
SH_4D = 0.6690465435572892
SH_4E = 0.10578554691520431
SH_4F = 0.47308734787878004
SH_4G = 0.6258357354491761
MAX_DEGREE = 4
