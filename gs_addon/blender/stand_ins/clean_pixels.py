"""Fills an image so that Blender does not count it as modified.

Writing `Image.pixels` would do that, and Blender would ask about the image on saving and quitting.
"""

import struct

import bpy

from ...core.arrays import Array

_HEADER_SIZE = 8


def load(image: bpy.types.Image, texels: Array, fallback: Array) -> None:
    """Both arrays are (height, width, 4) float32, bottom row first.

    The image shows `fallback` once Blender has dropped its unused pixels. That should be small,
    because it goes into each undo step.
    """
    _pack(image, texels)
    if image.source != "FILE":
        image.source = "FILE"
    image.buffers_free()
    image.update()  # reads the packed file
    _pack(image, fallback)


def _pack(image: bpy.types.Image, texels: Array) -> None:
    """As a TIFF with no compression, which Blender's own packing would take a second for."""
    height, width, channels = texels.shape
    tags = {
        256: width,
        257: height,
        258: 32,  # bits
        262: 2,  # RGB
        273: _HEADER_SIZE,  # where the pixels are
        277: channels,
        279: texels.nbytes,
        338: 1,  # the fourth channel is alpha
        339: 3,  # floats
    }
    header = struct.pack("<2sHI", b"II", 42, _HEADER_SIZE + texels.nbytes)
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items()]
    file = b"".join([header, *texels[::-1], struct.pack("<H", len(tags)), *entries, bytes(4)])
    image.pack(data=file, data_len=len(file))
