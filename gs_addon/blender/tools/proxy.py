"""Makes a mesh of a capture's surface, for collisions, snapping and holdouts."""

from typing import cast

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatProperty, IntProperty
from mathutils import Vector

from ...core import feedback
from ...core.arrays import Array
from ...core.errors import SplatError
from ...core.transform import transformed
from .. import attributes
from ..objects import capture_of, leave_edit_mode, link_beside, node_tree_of
from ..registry import Registry
from ..reporting import reporting
from . import base
from .graph import Graph, add_modifier, group

RESOLUTION, SOLIDITY = 160, 0.5
_MARK = "gaussian_splat_proxy"  # a custom property of the object
_RESOLUTION = "gaussian_splat_resolution"  # and one of its mesh
_COLOUR = "Color"


@group(".Splats Surface")
def _surface(graph: Graph) -> None:
    """A skin around coloured points that are one unit apart, drawn tight over them."""
    cloud = graph.add("GeometryNodeMeshToPoints", graph.input("Geometry", "Geometry"))[0]
    volume = graph.add("GeometryNodePointsToVolume", cloud, Radius=1.25)[0]
    node = volume.socket.node
    if "Resolution Mode" in node.inputs:  # from Blender 5.0
        node.inputs["Resolution Mode"].default_value = "Size"
    else:
        node.resolution_mode = "VOXEL_SIZE"  # type: ignore[attr-defined]
    node.inputs["Voxel Size"].default_value = 1
    skin = graph.add("GeometryNodeVolumeToMesh", volume, Threshold=0.01)[0]

    position = graph.add("GeometryNodeInputPosition")[0]
    normal = graph.add("GeometryNodeInputNormal")[0]
    skin, nearest = graph.capture(skin, graph.add("GeometryNodeSampleNearest", cloud)[0])
    colour = graph.sample(cloud, graph.read(_COLOUR, "FLOAT_COLOR")[0], nearest, "FLOAT_COLOR")
    skin = graph.store(skin, None, _COLOUR, colour, "FLOAT_COLOR")
    # A little is left, so that the two sides of a wall do not cross.
    depth = (graph.sample(cloud, position, nearest) - position).dot(normal) * 0.9
    tight = graph.add(
        "GeometryNodeBlurAttribute", position + normal * depth, 2, data_type="FLOAT_VECTOR"
    )[0]
    graph.output("Geometry", "Geometry", graph.add("GeometryNodeSetPosition", skin, None, tight)[0])


def proxy_of(obj: bpy.types.Object) -> bpy.types.Object | None:
    return next(
        (c for c in obj.children if _MARK in c and c.type == "MESH" and c.users_scene), None
    )


def make_proxy(
    context: bpy.types.Context,
    obj: bpy.types.Object,
    resolution: int = RESOLUTION,
    solidity: float = SOLIDITY,
    use_focus: bool = True,
) -> bpy.types.Object:
    """Of the selected splats or else all that are shown. An earlier proxy gets the new mesh."""
    from ...edit.surface import Contraction, surface_of

    leave_edit_mode()
    shown = base.as_shown(context, obj)
    wanted = base.uncropped(shown)
    if (mask := base.selected_among(obj, shown)) is not None:
        wanted &= mask
    # In the world's axes, a levelled floor runs along the grid.
    splats = transformed(shown.splats[wanted], shown.object_to_world)
    corners = _mesh_corners(context) if use_focus and len(splats) else []
    contraction = Contraction.near(splats, np.array(corners)) if corners else None
    splats = contraction.contracted(splats) if contraction else splats
    with feedback.subtask(0.2, 0.5):
        surface = surface_of(splats, resolution, solidity)
    with feedback.subtask(0.5, 1):
        mesh = _mesh_of(context, surface.points, surface.colours, surface.cell)
    if contraction:
        positions = contraction.expanded(attributes.read(mesh, "position"))
        attributes.write(mesh, "position", "FLOAT_VECTOR", positions)
    mesh.name, mesh[_RESOLUTION] = f"{obj.name} Proxy", resolution
    mesh.transform(obj.matrix_world.inverted_safe())
    if obj.matrix_world.is_negative:
        mesh.flip_normals()

    if proxy := proxy_of(obj):
        old = cast(bpy.types.Mesh, proxy.data)
        for material in old.materials:
            mesh.materials.append(material)
        old.user_remap(mesh)
        bpy.data.meshes.remove(old)
        mesh.name = f"{obj.name} Proxy"
    else:
        proxy = bpy.data.objects.new(mesh.name, mesh)
        proxy.parent, proxy[_MARK] = obj, True
        # Drawn or rendered, it cuts the splats as any mesh does.
        proxy.display_type, proxy.hide_render = "BOUNDS", True
        mesh.materials.append(_material())
        link_beside(proxy, obj)
    for user in obj.children:  # Apply Transform moves children to make up for their parent
        if user.data == mesh:
            user.matrix_parent_inverse.identity()
            user.matrix_basis.identity()
    return proxy


def _mesh_corners(context: bpy.types.Context) -> list[Vector]:
    shown = (obj for obj in context.view_layer.objects if not (obj.hide_render or _MARK in obj))
    meshes = (obj for obj in shown if obj.type in {"MESH", "CURVE", "SURFACE", "FONT", "META"})
    return [obj.matrix_world @ Vector(corner) for obj in meshes for corner in obj.bound_box]


def _mesh_of(
    context: bpy.types.Context, points: Array, colours: Array, cell: float
) -> bpy.types.Mesh:
    source = base.new_vertices("Splat Surface", points / cell)
    attributes.write(
        source, _COLOUR, "FLOAT_COLOR", np.column_stack([colours, np.ones(len(points))])
    )
    temporary = bpy.data.objects.new(source.name, source)
    context.scene.collection.objects.link(temporary)
    try:
        add_modifier(temporary, _surface())
        mesh = bpy.data.meshes.new_from_object(
            temporary.evaluated_get(context.evaluated_depsgraph_get())
        )
    finally:
        bpy.data.batch_remove([temporary, source, _surface()])
    if not mesh.polygons:
        bpy.data.meshes.remove(mesh)
        raise SplatError("Found no surface. Blender may have been built without OpenVDB")
    attributes.write(mesh, "position", "FLOAT_VECTOR", attributes.read(mesh, "position") * cell)
    mesh.color_attributes[_COLOUR].data.foreach_set(
        "color_srgb", attributes.read(mesh, _COLOUR).ravel()
    )
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = _COLOUR
    mesh.materials.clear()
    mesh.shade_smooth()
    return mesh


def _material() -> bpy.types.Material:
    material = bpy.data.materials.new("Splat Proxy")
    tree = node_tree_of(material)
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Roughness"].default_value = 1
    colour = tree.nodes.new("ShaderNodeVertexColor")
    colour.layer_name, colour.location = _COLOUR, (shader.location.x - 220, shader.location.y)
    tree.links.new(colour.outputs["Color"], shader.inputs["Base Color"])
    return material


class OBJECT_OT_gaussian_splat_proxy(base.Tool, bpy.types.Operator):
    """Make a mesh of the surface of the selected splats, or else of the whole capture, for \
collisions, snapping and holdouts"""

    bl_idname = "object.gaussian_splat_proxy"
    bl_label = "Make Proxy Mesh"

    resolution: IntProperty(
        name="Resolution",
        description="Number of cells along the longest side",
        default=RESOLUTION,
        min=8,
        soft_max=512,
        max=768,
    )
    solidity: FloatProperty(
        name="Solidity",
        description="How much of a cell splats must cover. Lower closes holes, higher drops haze",
        default=SOLIDITY,
        min=0.01,
        soft_max=4,
    )
    use_focus: BoolProperty(
        name="Finer Near Meshes",
        description="Use smaller cells near the scene's meshes, and larger ones far from them",
        default=True,
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        proxy = proxy_of(capture_of(context))
        if proxy and not self.properties.is_property_set("resolution", ghost=False):
            self.resolution = proxy.data.get(_RESOLUTION, RESOLUTION)
        return self.execute(context)

    @reporting
    def execute(self, context: bpy.types.Context) -> set[str]:
        proxy = make_proxy(
            context, capture_of(context), self.resolution, self.solidity, self.use_focus
        )
        proxy.display_type = "TEXTURED"
        faces = cast(bpy.types.Mesh, proxy.data).polygons
        self.report({"INFO"}, f"{proxy.name} has {len(faces):,} faces")
        return {"FINISHED"}


def register(registry: Registry) -> None:
    registry.add_classes(OBJECT_OT_gaussian_splat_proxy)
