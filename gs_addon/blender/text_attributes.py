"""Takes text attributes along to another cloud. Blender has no bulk access to them."""

from dataclasses import replace

import bpy

from ..core.arrays import Array
from ..core.splats import Splats

ROW = ".gaussian_splat_text_row"  # an extra field that leads back to each splat's text


def names(cloud: bpy.types.PointCloud) -> list[str]:
    return [each.name for each in cloud.attributes if each.data_type == "STRING"]


def copy_rows(source: bpy.types.PointCloud, rows: Array, target: bpy.types.PointCloud) -> None:
    """Give a cloud the text of these (n,) rows of another."""
    for name in names(source):
        texts = [item.value for item in source.attributes[name].data]
        items = target.attributes.new(name, "STRING", "POINT").data
        for item, row in zip(items, rows.tolist(), strict=True):
            item.value = texts[row]


def without_rows(splats: Splats) -> Splats:
    """Splats from `cloud.splats_of`, fit to be joined to another cloud's. See `put`."""
    return replace(splats, extras={n: v for n, v in splats.extras.items() if n != ROW})


def put(source: bpy.types.PointCloud, target: bpy.types.PointCloud, start: int) -> None:
    """Copy a cloud's text attributes to the rows of another from `start` on."""
    for name in set(names(source)) & set(names(target)):
        items = target.attributes[name].data[start : start + len(source.points)]
        for item, own in zip(items, source.attributes[name].data, strict=True):
            item.value = own.value
