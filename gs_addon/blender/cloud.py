"""Makes splat objects, reads them whole, and gives them other splats."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..core import blocks
from ..core.arrays import Array
from ..core.directions import direction_fields, turned_directions
from ..core.splats import Splats
from ..edit.parts import Part, shape_keys
from ..formats.stream import Store, Stream
from . import attributes, compat, native_colours, resizing, storage, text_attributes
from .fade import measure_fade
from .storage import Columns

# Custom properties of the object. They are doubles and text, and outlive the add-on.
ORIGIN = "gaussian_splat_origin"  # `Splats.origin`
UP_AXIS = "gaussian_splat_up_axis"  # of the file it came from


def splats_of(obj: bpy.types.Object, copy: bool = True) -> Splats:
    """All that an object holds, in its own frame: other attributes come as `extras`.

    Hidden splats are transparent, and an extra keeps them hidden in any cloud that they are put in.
    Without `copy`, they are valid until Blender next runs.
    """
    extras = _extras_of(obj.data)
    if text_attributes.names(obj.data):
        extras[text_attributes.ROW] = np.arange(len(obj.data.points), dtype=np.int32)
    return replace(Columns.of(obj.data).read(copy), **_tags_of(obj), extras=extras)


def shown_and_hidden(splats: Splats) -> tuple[Splats, list[Splats]]:
    """Split `splats_of`, for a tool that would take hidden splats for faint ones.

    The list is empty or holds the hidden ones, to be joined to the tool's result.
    """
    mask = np.asarray(splats.extras.get(storage.HIDDEN, 0) > 0)
    return (splats[~mask], [splats[mask]]) if mask.any() else (splats, [])


def streams_of(obj: bpy.types.Object, parts: list[Part]) -> list[Stream]:
    """As `splats_of` for each part, a block at a time. They are valid until Blender next runs."""
    columns, tags, extras = Columns.of(obj.data), _tags_of(obj), _extras_of(obj.data)

    def stream(part: Part) -> Stream:
        own = replace(columns[part.rows], means=part.means)

        def decode(rows: slice) -> Splats:
            fields = {name: values[part.rows][rows] for name, values in extras.items()}
            return replace(own[rows].read(), **tags, extras=fields)

        return Stream(len(own), decode)

    return list(map(stream, parts))


def _tags_of(obj: bpy.types.Object) -> dict[str, Any]:
    return {"antialiased": obj.gaussian_splat.filter == "MIP", "origin": origin_of(obj)}


def _extras_of(cloud: bpy.types.PointCloud) -> dict[str, Array]:
    return attributes.read_extras(cloud, but=storage.own_names(cloud))


def change_rows(
    cloud: bpy.types.PointCloud, rows: Array | slice, change: Callable[[Splats], Splats]
) -> None:
    """Change some of a cloud's splats in place. `change` is called on several threads."""
    columns = storage.writable_columns(cloud)
    chosen = range(len(columns))[rows] if isinstance(rows, slice) else rows

    def change_block(block: slice) -> None:
        part = chosen[block]
        at = slice(part.start, part.stop) if isinstance(part, range) else part
        columns.write(at, change(columns[at].read(revealed=True)))

    blocks.run(change_block, len(chosen))
    cloud.update_tag()


def turn_directions(cloud: bpy.types.PointCloud, rows: Array | slice, matrix: Array) -> None:
    """Apply a (4, 4) matrix to the normals and other directions among some rows' attributes."""
    names = [a.name for a in cloud.attributes if a.data_type in ("FLOAT", "FLOAT_VECTOR")]
    for parts, _ in direction_fields(names):
        for name in parts:
            attributes.expand(cloud, name)
        views = {name: attributes.view(cloud, name) for name in parts}
        before = {name: values[rows] for name, values in views.items()}
        for name, values in turned_directions(before, matrix[:3, :3]).items():
            views[name][rows] = values


def origin_of(obj: bpy.types.Object) -> tuple[float, float, float]:
    x, y, z = obj.original.get(ORIGIN, (0.0, 0.0, 0.0))
    return x, y, z


class _Builder:
    """Fills a cloud block by block, so that an import holds the splats only once."""

    def __init__(self, cloud: bpy.types.PointCloud, like: Splats) -> None:
        self.cloud, self.like = cloud, like
        self.extras: dict[str, Array] = {}

    def allocate(self, count: int) -> Store:
        if not count and len(self.cloud.points) and not compat.HAS_POINT_CLOUD_RESIZE:
            name = self.cloud.name  # no modifier can give an empty cloud
            bpy.data.pointclouds.remove(self.cloud)
            self.cloud = bpy.data.pointclouds.new(name)
        cloud = self.cloud
        resizing.clear(cloud, count)
        for name, data_type in storage.layout(self.like.sh.shape[1]).items():
            if name not in cloud.attributes:
                cloud.attributes.new(name, data_type, "POINT")
        columns, rest = storage.writable_columns(cloud), storage.rest_of(cloud)
        radii, cloud_id = attributes.view(cloud, "radius"), storage.new_cloud_id()
        self.extras = {
            name: np.empty((count, *values.shape[1:]), values.dtype)
            for name, values in self.like.extras.items()
        }

        def store(start: int, block: Splats) -> None:
            rows = slice(start, start + len(block))
            columns.write(rows, block)
            # Workbench renders ignore ray visibility, so the points themselves must have no size.
            radii[rows] = 0
            rest.positions[rows], rest.rows[rows] = block.means, np.arange(start, rows.stop)
            rest.cloud_ids[rows] = cloud_id
            rest.shape_keys[rows] = shape_keys(block.scales, block.quats)
            for name, values in block.extras.items():
                self.extras[name][rows] = values

        return store

    def fill(self, splats: Splats | Stream, types_from: bpy.types.PointCloud | None) -> None:
        if isinstance(splats, Splats):
            store = self.allocate(len(splats))
            blocks.run(lambda rows: store(rows.start, splats[rows]), len(splats))
        else:
            splats.read_into(self.allocate)
        text_rows = self.extras.pop(text_attributes.ROW, None)
        attributes.write_extras(self.cloud, self.extras, types_from)
        if types_from and text_rows is not None:
            text_attributes.copy_rows(types_from, text_rows, self.cloud)
        if compat.is_native(self.cloud):
            attributes.remove(self.cloud, "radius")
            native_colours.to_native(self.cloud)


def new_cloud(
    name: str, splats: Splats | Stream, like: bpy.types.PointCloud | None = None
) -> bpy.types.PointCloud:
    """A cloud whose extras become attributes. A failure leaves nothing.

    It takes its materials, properties, animation and attribute types from `like`.
    """
    cloud = like.copy() if like else bpy.data.pointclouds.new(name)
    builder = _Builder(cloud, splats[:0] if isinstance(splats, Splats) else splats.empty())
    try:
        builder.fill(splats, like)
    except BaseException:
        bpy.data.pointclouds.remove(builder.cloud)
        raise
    return builder.cloud


def refill(cloud: bpy.types.PointCloud, splats: Splats) -> None:
    """Give a cloud other splats, at least one. It stays the same data, so undo need not know."""
    with ExitStack() as users:
        if not compat.HAS_POINT_CLOUD_RESIZE and len(splats) != len(cloud.points):
            cloud.user_remap(spare := bpy.data.pointclouds.new(cloud.name))
            users.callback(bpy.data.pointclouds.remove, spare)
            users.callback(spare.user_remap, cloud)
        _Builder(cloud, splats[:0]).fill(splats, None)
    cloud.update_tag()


def new_object(
    name: str, splats: Splats | Stream, collection: bpy.types.Collection
) -> bpy.types.Object:
    """A splat object at the origin, not turned, drawn by us."""
    tags = splats if isinstance(splats, Splats) else splats.empty()
    obj = bpy.data.objects.new(name, new_cloud(name, splats))
    settings = obj.gaussian_splat
    settings.format_version, settings.even_fade = storage.FORMAT_VERSION, True
    settings.filter = "MIP" if tags.antialiased else "CLASSIC"
    settings.renderer = "ADDON"
    if any(tags.origin):
        obj[ORIGIN] = [float(value) for value in tags.origin]
    measure_fade(obj)
    collection.objects.link(obj)
    return obj


def replace_splats(obj: bpy.types.Object, splats: Splats, *, shared: bool = True) -> None:
    """Give an object, in Object Mode, other splats. Linked duplicates follow if `shared`.

    `obj.data` is a new PointCloud afterwards, with all else that the old one had.
    """
    if shared or obj.data.users - obj.data.use_fake_user == 1:
        bpy.data.pointclouds.remove(swap_splats(obj, splats))
    else:
        obj.data = new_cloud(obj.data.name, splats, like=obj.data)
    measure_fade(obj)


def swap_splats(obj: bpy.types.Object, splats: Splats) -> bpy.types.PointCloud:
    """Put a new cloud in the place of an object's own, and give the old one, now unused."""
    old, name = obj.data, obj.data.name
    new = new_cloud(name, splats, like=old)
    if old.asset_data:  # which a copy leaves out
        new.asset_mark()
        new.asset_data = old.asset_data
    if old.preview:
        preview = new.preview_ensure()
        preview.image_size = old.preview.image_size
        preview.image_pixels[:] = old.preview.image_pixels[:]
    new.use_fake_user, old.use_fake_user = old.use_fake_user, False
    old.user_remap(new)
    new.rename(name, mode="ALWAYS")
    return old


def new_points(name: str, splats: Splats, radii: Array) -> bpy.types.PointCloud:
    """A plain cloud with these splats' positions and extra fields, and (n,) radii."""
    points = new_cloud(name, splats)
    for attribute in storage.own_names(points) - {"position", "radius"}:
        attributes.remove(points, attribute)
    attributes.write(points, "radius", "FLOAT", radii)
    return points
