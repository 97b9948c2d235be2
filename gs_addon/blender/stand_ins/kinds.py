"""What a render's sheets are for."""

from enum import Enum, auto


class SheetKind(Enum):
    # In Cycles
    SEE_THROUGH = auto()  # the camera sees it, to measure what lies in front of the splats
    FOR_GLASS = auto()  # a sharp picture for rays through glass
    REFLECTED = auto()  # a sharp picture for shiny objects
    # In EEVEE
    OPAQUE = auto()  # the camera sees it in an extra layer, to measure
    LIFELIKE = auto()  # the camera sees it, for screen-space tracing and the engine's own passes
    SOLID = auto()  # the same with a hard edge, for the passes that hold one surface a pixel
    PROBED = auto()  # a sharp picture for light probes
    # In both
    OCCLUDER = auto()  # hides Freestyle's lines
