"""The attributes that hold splats in a PointCloud. docs/conventions.md lists them.

None is a colour attribute, since Blender converts and clamps those between working spaces. Some
hidden ones record where each splat was when its shape was last right. Blender's tools and nodes
move only positions, and comparing the two tells how the shapes must follow.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeGuard

import bpy
import numpy as np

from ..core import blocks
from ..core.arrays import Array, subsample
from ..core.directions import TRAINED_NORMALS
from ..core.splats import COEFFICIENT_COUNTS, Splats
from ..edit import parts
from . import attributes

# Raise this, and extend `migration`, when the meaning of anything stored in a .blend changes.
FORMAT_VERSION = 2

BASE = "radiance:base"  # the DC coefficients. A fourth value multiplies the opacity
OPACITY = "radiance:opacity"
REST = ".gaussian_splat_rest"  # the position before any modifier or tool moved it
ROW = ".gaussian_splat_row"  # counts from 0, so that it starts again in each copy
CLOUD_ID = ".gaussian_splat_cloud"  # the same in all of a cloud, and 0 for points from elsewhere
SHAPE_KEY = ".gaussian_splat_shape_key"  # `parts.shape_keys` at rest
# Our node groups turn shapes themselves, and store here how far from `REST` they moved each splat.
DEFORMATION = ".gaussian_splat_deformation"
# A hidden splat's opacity waits here, while its own is 0. It is 0 for all others.
HIDDEN = ".gaussian_splat_hidden"

REST_TYPES = {REST: "FLOAT_VECTOR", ROW: "INT", CLOUD_ID: "INT", SHAPE_KEY: "FLOAT"}
_GEOMETRY_TYPES = {"position": "FLOAT_VECTOR", "scale": "FLOAT_VECTOR", "rotation": "QUATERNION"}
WIDE = {"FLOAT_COLOR", "FLOAT4"}  # Blender 5.3's own splats have opacity as a fourth value
# Blender 4.5 drops 4D vectors, so these copies stay in a cloud while Blender draws it.
COPIES = {BASE: ".gaussian_splat_base", OPACITY: ".gaussian_splat_opacity"}
_SAMPLES = 64
_LEAST_HIDDEN = 1e-30  # of opacities, which tells a transparent hidden splat from a shown one


def harmonic(index: int) -> str:
    """The attribute of a coefficient, counted from the first after DC."""
    return f"radiance:sh_{index}"


def type_of(cloud: bpy.types.PointCloud, name: str) -> str | None:
    attribute = cloud.attributes.get(name)
    return attribute.data_type if attribute else None


def holds_splats(data: bpy.types.ID | None) -> TypeGuard[bpy.types.PointCloud]:
    return (
        isinstance(data, bpy.types.PointCloud)
        and type_of(data, BASE) in {"FLOAT_VECTOR", *WIDE}
        and type_of(data, "scale") == "FLOAT_VECTOR"
        and type_of(data, "rotation") == "QUATERNION"
    )


def has_rest(cloud: bpy.types.PointCloud) -> bool:
    return all(type_of(cloud, name) == data_type for name, data_type in REST_TYPES.items())


def is_newer(obj: bpy.types.Object) -> bool:
    """Whether a later release stored this object, which we must then leave as it is."""
    return obj.gaussian_splat.format_version > FORMAT_VERSION


def coefficient_count(cloud: bpy.types.PointCloud) -> int:
    """Harmonics coefficients a splat, counting DC and whole bands only."""
    found = 1
    while type_of(cloud, harmonic(found - 1)) == "FLOAT_VECTOR":
        found += 1
    return max(count for count in COEFFICIENT_COUNTS if count <= found)


def layout(coefficients: int) -> dict[str, str]:
    """The type of each attribute that we write, by name."""
    harmonics = {harmonic(index): "FLOAT_VECTOR" for index in range(coefficients - 1)}
    colour = {BASE: "FLOAT_VECTOR", OPACITY: "FLOAT"}
    return _GEOMETRY_TYPES | colour | harmonics | {"radius": "FLOAT"} | REST_TYPES


def own_names(cloud: bpy.types.PointCloud) -> set[str]:
    """The attributes that are no extra fields."""
    return {*layout(coefficient_count(cloud)), *COPIES.values(), DEFORMATION}


def _triples(floats: Array) -> Array:
    """The first three values along the last axis as one item, which numpy copies much faster."""
    return floats[..., :3].view("V12")[..., 0]


@dataclass(frozen=True, eq=False)
class Columns:
    """Blender's own memory for a cloud's splats. It is valid until Blender next runs."""

    means: Array  # (n, 3)
    scales: Array  # (n, 3)
    quats: Array  # (n, 4)
    colours: list[Array]  # (n, 3) for each coefficient; DC may have a fourth value
    opacities: list[Array]  # (n,) factors: none, one or two
    extras: dict[str, Array] = field(default_factory=dict)  # (n,) each, which `write` leaves alone
    hidden: Array | None = None  # (n,) `HIDDEN`

    @classmethod
    def of(cls, cloud: bpy.types.PointCloud, max_coefficients: int = 25) -> Columns:
        count = min(coefficient_count(cloud), max_coefficients)
        names = [*_GEOMETRY_TYPES, BASE, *map(harmonic, range(count - 1))]
        means, scales, quats, *colours = (attributes.view(cloud, name) for name in names)
        opacities = [attributes.view(cloud, OPACITY)] if type_of(cloud, OPACITY) == "FLOAT" else []
        hidden = attributes.view(cloud, HIDDEN) if type_of(cloud, HIDDEN) == "FLOAT" else None
        return cls(
            means, scales, quats, colours, opacities + list(colours[0][:, 3:].T), hidden=hidden
        )

    def with_normals(self, cloud: bpy.types.PointCloud) -> Columns:
        """With the cloud's trained normals as extra fields."""
        names = [
            name for each in TRAINED_NORMALS for name in each if type_of(cloud, name) == "FLOAT"
        ]
        return replace(self, extras={name: attributes.view(cloud, name) for name in names})

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: Array | slice) -> Columns:
        lists = ([each[rows] for each in arrays] for arrays in (self.colours, self.opacities))
        colours, opacities = lists
        extras = {name: values[rows] for name, values in self.extras.items()}
        shapes = self.means[rows], self.scales[rows], self.quats[rows]
        hidden = None if self.hidden is None else self.hidden[rows]
        return Columns(*shapes, colours, opacities, extras, hidden)

    def read(self, copy: bool = True, revealed: bool = False) -> Splats:
        """The splats. Nodes can leave any value in them, NaN included.

        Without `copy`, their positions and shapes stay Blender's memory. Hidden splats are
        transparent, whatever nodes have done to their opacity, unless they are `revealed`.
        """
        given = self.means, self.scales, self.quats
        means, scales, quats = map(np.empty_like, given) if copy else given
        opacities = np.ones(len(self), np.float32)
        sh = np.empty((len(self), len(self.colours), 3), np.float32)

        def fill(rows: slice) -> None:
            if copy:
                means[rows], scales[rows], quats[rows] = (each[rows] for each in given)
            for factor in self.opacities:
                opacities[rows] *= factor[rows]
            if self.hidden is not None:
                waiting = self.hidden[rows]
                np.copyto(opacities[rows], waiting if revealed else 0, where=waiting > 0)
            for index, colour in enumerate(self.colours):
                _triples(sh)[rows, index] = _triples(colour)[rows]

        # In small blocks, many cores would mostly wait for Python's lock.
        size = 16 * blocks.ROWS // len(self.colours)
        blocks.run(fill, len(self), size) if len(self) > blocks.ROWS else fill(slice(None))
        extras = {name: values.copy() for name, values in self.extras.items()}
        return Splats(means, scales, quats, opacities, sh, extras=extras)

    def write(self, rows: Array | slice, splats: Splats) -> None:
        """Store splats of the cloud's degree in these rows of an original cloud.

        Hidden rows stay hidden, so give them as they are when `revealed`.
        """
        self.means[rows], self.scales[rows] = splats.means, splats.scales
        self.quats[rows] = splats.quats
        self.write_opacities(rows, splats.opacities)
        for index, colour in enumerate(self.colours):
            _triples(colour)[rows] = _triples(splats.sh)[:, index]

    def write_opacities(
        self, rows: Array | slice, opacities: Array, are_hidden: Array | bool | None = None
    ) -> None:
        """As `write`. `are_hidden` hides or reveals the rows, if the cloud has `HIDDEN`."""
        if self.hidden is not None:
            are_hidden = self.hidden[rows] > 0 if are_hidden is None else are_hidden
            self.hidden[rows] = np.where(are_hidden, np.fmax(opacities, _LEAST_HIDDEN), 0)
            opacities = np.where(are_hidden, 0, opacities)
        for index, factor in enumerate(self.opacities):
            factor[rows] = 1 if index else opacities

    def fingerprint(self) -> Hashable:
        """The same for equal splats, and seldom for others. It looks at a few rows only."""
        arrays = self.means, self.scales, self.quats, *self.colours, *self.opacities
        samples = b"".join(subsample(each, _SAMPLES).tobytes() for each in arrays)
        return len(self), hash(samples), *self.extras

    def equals(self, splats: Splats) -> bool:
        """Whether `read` would give these splats, bit for bit."""

        def agree(rows: slice) -> bool:
            pairs = zip(self[rows].read(copy=False).arrays(), splats[rows].arrays(), strict=True)
            return all(np.array_equal(a.view(np.uint32), b.view(np.uint32)) for a, b in pairs)

        return len(splats) == len(self) and all(blocks.each(agree, len(self)))


def writable_columns(cloud: bpy.types.PointCloud) -> Columns:
    """`Columns` of an original cloud, through which its attributes can be changed."""
    for name in (*layout(coefficient_count(cloud)), HIDDEN):
        if name in cloud.attributes:
            attributes.expand(cloud, name)
    return Columns.of(cloud)


def hidden_rows(cloud: bpy.types.PointCloud) -> Array | None:
    """(n,) bool for the splats that the user has hidden, or None if there are none."""
    if type_of(cloud, HIDDEN) != "FLOAT":
        return None
    mask = attributes.view(cloud, HIDDEN) > 0
    return mask if mask.any() else None


def set_hidden(cloud: bpy.types.PointCloud, rows: Array, is_hidden: bool) -> None:
    """Hide or reveal some rows of an original cloud."""
    if type_of(cloud, HIDDEN) != "FLOAT":
        attributes.replace(cloud, HIDDEN, "FLOAT", np.zeros(len(cloud.points)))
    columns = writable_columns(cloud)
    plain = replace(columns, colours=columns.colours[:1])[rows].read(copy=False, revealed=True)
    columns.write_opacities(rows, plain.opacities, is_hidden)
    if hidden_rows(cloud) is None:
        attributes.remove(cloud, HIDDEN)
    cloud.update_tag()


def rest_of(cloud: bpy.types.PointCloud) -> parts.Rest:
    """The rest state of a cloud that `has_rest`. It is valid until Blender next runs."""
    rest = parts.Rest(*(attributes.view(cloud, name) for name in REST_TYPES))
    if type_of(cloud, DEFORMATION) != "FLOAT_VECTOR":
        return rest
    return replace(rest, deformation=attributes.view(cloud, DEFORMATION))


def split(
    cloud: bpy.types.PointCloud, originals: Callable[[], Iterable[parts.Placed]] = tuple
) -> list[parts.Part]:
    """`parts.split` of a cloud that `has_rest`. The parts are valid until Blender next runs."""
    means, scales, quats = (attributes.view(cloud, name) for name in _GEOMETRY_TYPES)
    return parts.split(means, scales, quats, rest_of(cloud), originals)


def new_cloud_id() -> int:
    """A positive number that no other cloud is likely to have, in this file or any other."""
    return 1 + secrets.randbelow(2**31 - 1)


def cloud_id(cloud: bpy.types.PointCloud) -> int:
    """That of an original cloud, by which its splats are known wherever they are copied to."""
    return int(attributes.view(cloud, CLOUD_ID)[:1].sum()) if has_rest(cloud) else 0


def mark_rest(cloud: bpy.types.PointCloud) -> None:
    """Record that the splats' shapes are right for the positions that they have now."""
    columns = Columns.of(cloud, max_coefficients=1)
    keys = parts.shape_keys(columns.scales, columns.quats)
    values = columns.means.copy(), np.arange(len(keys)), np.full(len(keys), new_cloud_id()), keys
    for (name, data_type), array in zip(REST_TYPES.items(), values, strict=True):
        attributes.replace(cloud, name, data_type, array)
    attributes.remove(cloud, DEFORMATION)
