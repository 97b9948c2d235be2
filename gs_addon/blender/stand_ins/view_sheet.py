"""The sheet that shows a render engine one viewport's splats. `draw.sheet` makes its textures.

Its mesh is a speck, which the material displaces. So Workbench and the overlays, which know nothing
of materials, never see it, and EEVEE needs no new mesh when the view moves.
"""

import math
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Array
from ...draw import layout
from .. import compat
from ..objects import node_tree_of
from ..tools.graph import Graph, Value
from . import clean_pixels, shaders, store

_NAME = "Gaussian Splat Sheet"
_PLACE = "place"  # an attribute: the middle of a vertex's texel
_EXTENSIONS: tuple[Any, ...] = "EXTEND", "MIRROR", "REPEAT", "CLIP"
_MOST_VERTICES, _LEAST_STEP = 250_000, 2  # the latter in pixels
_HIDDEN = np.zeros((1, layout.SHEET_VIEW_SIZE, 4), np.float32)  # as the view's texture


class ViewSheet:
    """Only the main thread may use this."""

    def __init__(self, owner: store.Store, size: tuple[int, int], is_live: bool) -> None:
        step = max(math.sqrt(size[0] * size[1] / _MOST_VERTICES), _LEAST_STEP)
        columns, rows = (math.ceil(side / step) + 2 for side in size)
        self.sizes = size, (columns, rows), (layout.SHEET_VIEW_SIZE, 1)
        self.images = [_new_image(owner, *each) for each in self.sizes]
        for image in [] if is_live else self.images:  # the first load makes Blender evaluate all
            clean_pixels.load(image, _HIDDEN, _HIDDEN)
        self._object = owner.new_object(_NAME)
        self._trigger = owner.new("objects", _NAME, None)  # Cycles passes over an empty's updates
        self._trigger.empty_display_size = 0
        owner.collection.objects.link(self._trigger)
        _fill_with_grid(self._object.data, columns, rows)
        store.set_rays(self._object, {"camera"})
        self._material = _new_material(owner, *self.images)
        store.set_material(self._object, self._material)

    def upload(self, textures: Sequence[Array]) -> None:
        """Take what `SheetWriter.read` gives, for an engine that does not read the GPU's copies."""
        for image, texels in zip(self.images, textures, strict=True):
            self._set_pixels(image, texels)
        self._object.data.update_tag()

    def hide(self) -> None:
        """Undo `upload`."""
        self._set_pixels(self.images[-1], _HIDDEN)

    def restart_eevee(self) -> None:
        """Have it take its samples again, since it cannot know that the textures have changed."""
        self._trigger.update_tag(refresh={"OBJECT"})

    @property
    def is_whole(self) -> bool:
        """A script may have deleted some of its data."""
        try:
            return all(block.name for block in self._blocks())
        except ReferenceError:
            return False

    def remove(self) -> None:
        store.remove_blocks(self._blocks())

    def _blocks(self) -> list[Any]:
        return [self._object, self._trigger, self._object.data, self._material, *self.images]

    def _set_pixels(self, image: bpy.types.Image, texels: Array) -> None:
        clean_pixels.load(image, texels, _HIDDEN)
        image.update_tag()
        # Cycles takes an image with other options for another one. These change nothing here.
        for node in [] if compat.CYCLES_RELOADS_IMAGES else node_tree_of(self._material).nodes:
            if isinstance(node, bpy.types.ShaderNodeTexImage) and node.image == image:
                node.extension = _EXTENSIONS[_EXTENSIONS.index(node.extension) - 1]


def _new_image(owner: store.Store, width: int, height: int) -> bpy.types.Image:
    options = {"alpha": True, "float_buffer": True, "is_data": True}
    image = owner.new("images", f".{_NAME}", width, height, **options)  # in no menu
    image.alpha_mode, image.generated_color = "CHANNEL_PACKED", (0, 0, 0, 0)
    image.use_half_precision = False
    return image


def _fill_with_grid(mesh: Any, columns: int, rows: int) -> None:
    y, x = np.mgrid[:rows, :columns].reshape(2, -1)
    places = np.column_stack([(x + 0.5) / columns, (y + 0.5) / rows, 0 * x]).astype("f")
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    store.fill_mesh(mesh, places * store.SPECK, np.add(corners, (0, 1, columns + 1, columns)))
    mesh.attributes.new(_PLACE, "FLOAT_VECTOR", "POINT").data.foreach_set("vector", places.ravel())


def _new_material(
    owner: store.Store, picture: bpy.types.Image, places: bpy.types.Image, view: bpy.types.Image
) -> bpy.types.Material:
    material = shaders.new_material(owner)
    (tree := node_tree_of(material)).nodes.clear()
    graph = Graph(tree)

    def from_camera(vector: tuple[float, float, float], kind: str) -> Value:
        spaces = {"convert_from": "CAMERA", "convert_to": "WORLD"}
        return graph.add("ShaderNodeVectorTransform", vector, vector_type=kind, **spaces)[0]

    def texel(image: bpy.types.Image, place: Value) -> list[Value]:
        lookup = {"extension": "EXTEND", "interpolation": "Closest"}
        return graph.add("ShaderNodeTexImage", place, image=image, **lookup)

    def view_texel(index: int) -> list[Value]:
        place = (index + 0.5) / layout.SHEET_VIEW_SIZE
        return texel(view, graph.add("ShaderNodeCombineXYZ", place, 0.5)[0])

    position = graph.add("ShaderNodeNewGeometry")[0]
    rows = (view_texel(layout.SHEET_TO_PICTURE + n) for n in range(3))
    x, y, divisor = (position.dot(row) + shift for row, shift in rows)
    in_picture = graph.add("ShaderNodeCombineXYZ", x / divisor, y / divisor)[0]
    light, opacity = texel(picture, in_picture.math("MAXIMUM", 1e-5).math("MINIMUM", 1 - 1e-5))

    (eye, reach), (slant, _) = view_texel(layout.SHEET_EYE), view_texel(layout.SHEET_TURN)
    own_eye = from_camera((0, 0, 0), "POINT")
    own_slant = from_camera(layout.SHEET_SLANT, "VECTOR").math("NORMALIZE")
    is_there = own_eye.math("DISTANCE", eye).math("LESS_THAN", reach)
    is_turned = own_slant.math("DISTANCE", slant).math("LESS_THAN", reach.math("MAXIMUM", 1e-3))
    shader = graph.add("ShaderNodeEmission", light)[0]
    clear = graph.add("ShaderNodeBsdfTransparent")[0]
    shader = graph.add("ShaderNodeMixShader", opacity * is_there * is_turned, clear, shader)[0]
    place = graph.add("ShaderNodeAttribute", attribute_name=_PLACE)[1]
    graph.add("ShaderNodeOutputMaterial", shader, Displacement=texel(places, place)[0])
    material.displacement_method, material.max_vertex_displacement = "DISPLACEMENT", 1e7
    return material
