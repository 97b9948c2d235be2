"""Takes text attributes along to another cloud. Blender has no bulk access to them."""

import bpy

from ..core.arrays import Array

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
