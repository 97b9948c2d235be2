"""The shaders keep to what Blender can translate for Metal, which no test here can run."""

import re

from support import ROOT

PROGRAMS = "".join(p.read_text(encoding="utf-8") for p in ROOT.glob("gs_addon/draw/**/programs.py"))
SHADERS = [*ROOT.glob("shaders/*.glsl"), *ROOT.glob("shaders/light/*.glsl")]
# These need group memory, so Metal does without them.
TILES = {"tiles", "bin.comp", "walk", "blend.comp", "ellipsoids.comp", "pixels.comp", "trade.comp"}


def glsl(paths):
    return re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text(encoding="utf-8") for path in paths))


GLSL = glsl(path for path in SHADERS if path.stem not in TILES)
TYPES = r"\b(?:float|u?int|bool|void|[iub]?vec\d|mat\d|Splat|Point|Map|Sides|Light|Raised|Ray|Walk)"
DECLARED = set(re.findall(rf"{TYPES} (\w+)", GLSL))

# Those that Metal has, or that Blender 4.5 and 5.2 define for it. Check there before adding one.
KNOWN_FUNCTIONS = """
    abs all any ceil clamp cross dot exp exp2 floatBitsToInt floatBitsToUint floor fract fwidth
    imageStore intBitsToFloat length lessThan log log2 max min mix normalize pow sqrt step
    atan determinant notEqual sign smoothstep texelFetch
    texture textureSize transpose uintBitsToFloat unpackSnorm2x16 unpackUnorm2x16
"""
# Free names in GLSL, but keywords in Metal.
KEYWORDS = """
    and auto char constant delete device fragment kernel new not operator or register signed thread
    threadgroup vertex xor
"""


def test_every_function_exists():
    called = set(re.findall(r"(\w+)\(", GLSL))
    types = set(re.findall(r"\b(?:float|u?int|bool|[iub]?vec\d|mat\d)\b", GLSL))
    macros = set(re.findall(r"#\s*define (\w+)", GLSL))
    assert called - DECLARED - types - macros <= set(KNOWN_FUNCTIONS.split())


def test_no_name_is_a_keyword():
    assert not set(re.findall(r"\w+", GLSL)) & set(KEYWORDS.split())


def test_no_name_is_also_a_push_constant_or_a_buffer():
    """Blender 4.5 makes macros of those, on Vulkan too."""
    constants = " ".join(re.findall(r'\b(?:INT|FLOAT|I?VEC\d|MAT4)="([\w ]+)"', PROGRAMS)).split()
    buffers = re.findall(r'uniform_buf\(.*"(\w+)"\)', PROGRAMS)
    assert constants and buffers
    text = glsl(SHADERS)
    names = re.findall(rf"{TYPES} (\w+)", text) + re.findall(r"\.(\w+)", text)
    assert not {*constants, *buffers} & set(names)
