"""What Blender's menus and modifiers can do to a capture, and the picture that the user means.

Each operation gets a `Bench` with a cropped, graded capture, selected and active. It returns what
should then be seen, or nothing where the picture should stay as it is.
"""

from dataclasses import replace
from math import pi
from pathlib import Path

import f12
import numpy as np
import pytest
from scenery import add, needles

import gs_addon
from gs_addon.core.instance import Instance

OPERATIONS = {}
GRADE = {"opacity": 0.8, "size": 1.2, "exposure": 0.6, "saturation": 0.6, "tint": (1, 0.7, 0.5)}
PLACE = {"location": (0.3, 0.2, -0.1), "rotation_euler": (0.7, -0.4, 1.9), "scale": (0.8,) * 3}
OTHER_PLACE = {"location": (-1, 0.4, 0.6), "rotation_euler": (2, 0.3, 1), "scale": (0.6,) * 3}


def operation(function):
    OPERATIONS[function.__name__] = function
    return function


def matrix(location=(0, 0, 0), rotation_euler=(0, 0, 0), scale=(1, 1, 1)):
    from mathutils import Euler, Matrix

    return np.array(Matrix.LocRotScale(location, Euler(rotation_euler), scale))


def add_nodes(bpy, obj, *steps):
    """Add a modifier whose steps, each a function of graph and geometry, feed one another."""
    from gs_addon.blender.tools.graph import Graph

    graph = Graph(bpy.data.node_groups.new("Nodes", "GeometryNodeTree"))
    geometry = graph.input("Geometry", "Geometry")
    for step in steps:
        geometry = step(graph, geometry)
    graph.output("Geometry", "Geometry", geometry)
    obj.modifiers.new("Nodes", "NODES").node_group = graph.tree
    bpy.context.view_layer.update()


class Bench:
    def __init__(self, bpy, folder, splats=None):
        self.bpy, self.ops, self.folder = bpy, bpy.ops.object, folder
        self.obj, self.instance = self.capture("Capture", splats or needles(400, 2), PLACE, GRADE)
        self.crop, self.to_world = self.obj.children[0], matrix(**PLACE)

    def capture(self, name, splats, place, controls, crop=True):
        """An object, and how it looks."""
        from gs_addon.blender.appearance import appearance_of

        self.select()
        obj = add(self.bpy, splats, name, **place)
        for key, value in ({"filter": "MIP"} | controls).items():
            setattr(obj.gaussian_splat, key, value)
        if crop:
            self.ops.gaussian_splat_crop_add(shape="BOX")
            shape = self.bpy.context.object
            shape.scale = np.multiply(shape.scale, (0.4, 0.8, 0.6))
            shape.rotation_euler = (0.2, 0.5, 0)
        self.select(obj)
        return obj, Instance(splats, matrix(**place), appearance_of(obj))

    def other(self, controls=GRADE, crop=False, degree=1):
        return self.capture("Other", needles(250, degree, seed=3), OTHER_PLACE, controls, crop)

    def select(self, *objects):
        """The last becomes active."""
        from gs_addon.blender.objects import select_only

        self.bpy.context.view_layer.update()
        select_only(self.bpy.context, objects)

    def at(self, *matrices):
        """The capture, with each of these in place of its own matrix."""
        return [replace(self.instance, object_to_world=each) for each in matrices]

    def moved(self, obj, offset=(0.9, 0, 0.4)):
        """Move an object as G does, and give the matrix of that."""
        self.select(obj)
        self.bpy.ops.transform.translate(value=offset)
        return matrix(offset)

    def nodes(self, obj, *steps):
        add_nodes(self.bpy, obj, *steps)

    def host(self, *steps):
        """A mesh object that shows the capture through nodes, in place of the capture itself."""
        self.obj.hide_render = True
        self.obj.hide_set(True)
        host = f12.link(self.bpy, "Host", self.bpy.data.meshes.new("Host"))
        self.nodes(host, *steps)
        self.select(host)
        return host

    def essential(self, name, obj=None, **inputs):
        """Add one of the modifiers that Blender 5 ships as assets."""
        from gs_addon.blender.tools.graph import add_modifier

        if self.bpy.app.version < (5,):
            pytest.skip("Blender 4.5 has no such modifier")
        data = self.bpy.utils.system_resource("DATAFILES")
        path = Path(data, "assets/nodes/geometry_nodes_essentials.blend")
        with self.bpy.data.libraries.load(str(path)) as (_, loaded):
            loaded.node_groups = [name]
        add_modifier(obj or self.obj, loaded.node_groups[0], **inputs)
        self.bpy.context.view_layer.update()

    def apply_modifiers(self, obj):
        self.select(obj)
        for name in obj.modifiers.keys():  # noqa: SIM118
            self.ops.modifier_apply("EXEC_DEFAULT", True, modifier=name)

    def leave_file(self, working_space=None):
        """Save the file, start an empty one, and give the saved one's path."""
        path = str(self.folder / "library.blend")
        collection = self.bpy.data.collections.new("Library")
        self.bpy.context.scene.collection.children.link(collection)
        for obj in (self.obj, self.crop):
            collection.objects.link(obj)
        self.bpy.ops.wm.save_as_mainfile(filepath=path)
        self.bpy.ops.wm.read_homefile(use_empty=True)
        if working_space:
            self.working_space(working_space)
        return path

    def working_space(self, name):
        if self.bpy.app.version < (5,):
            pytest.skip("Blender 4.5 has one working space")
        self.bpy.ops.wm.set_working_color_space(working_space=name, convert_colors=True)


UNDO = "EXEC_DEFAULT", True
TURN = {"location": (0.5, -0.3, 0.2), "rotation_euler": (0.3, 1.1, -0.8), "scale": (0.7,) * 3}
SKEW = TURN | {"scale": (-0.9, 0.5, 0.7)}
SPOTS = [TURN, OTHER_PLACE, {"location": (1.2, 1, -0.8), "scale": (0.4, 0.4, 0.4)}]


def transform(place=TURN):
    values = {"location": (0, 0, 0), "rotation_euler": (0, 0, 0), "scale": (1, 1, 1)} | place
    inputs = dict(zip(("Translation", "Rotation", "Scale"), values.values(), strict=True))
    return lambda graph, geometry: graph.add("GeometryNodeTransform", geometry, **inputs)[0]


def node(kind, *inputs, **options):
    return lambda graph, geometry: graph.add(f"GeometryNode{kind}", geometry, *inputs, **options)[0]


def object_info(obj, space="ORIGINAL", as_instance=False):
    kind = "GeometryNodeObjectInfo"
    return lambda graph, _: graph.add(kind, obj, as_instance, transform_space=space)[-1]


def joined(*steps):
    def step(graph, geometry):
        (result,) = graph.add("GeometryNodeJoinGeometry")
        for each in steps:
            graph.tree.links.new(each(graph, geometry).socket, result.socket.node.inputs[0])
        return result

    return step


def scatter(graph, geometry):
    instance = node("GeometryToInstance")(graph, geometry)
    return joined(*map(transform, SPOTS))(graph, instance)


def our_transform(place):
    from gs_addon.blender.tools.node_groups import transform_splats

    return lambda graph, geometry: graph.call(transform_splats(), geometry, None, *place.values())[
        0
    ]


REALIZE = node("RealizeInstances")


def scattered(before=None):
    return [matrix(**spot) if before is None else before @ matrix(**spot) for spot in SPOTS]


# Object > Apply, Set Origin, Clear, Mirror


def _applying(name, chosen, **parts):
    def apply(bench):
        bench.select(*(getattr(bench, each) for each in chosen))
        bench.ops.transform_apply(*UNDO, **parts)

    OPERATIONS[name] = apply


for _chosen in (["obj"], ["crop"], ["crop", "obj"]):
    _applying(f"apply_all_to_{'_and_'.join(_chosen)}", _chosen)
    for _part in ("location", "rotation", "scale"):
        _only = {each: each == _part for each in ("location", "rotation", "scale")}
        _applying(f"apply_{_part}_to_{'_and_'.join(_chosen)}", _chosen, **_only)


@operation
def apply_an_uneven_scale_over_a_turned_crop(bench):
    bench.obj.gaussian_splat.degree, bench.obj.scale = 0, (1.2, 0.5, 0.8)
    bench.ops.transform_apply(*UNDO)
    (instance,) = bench.at(matrix(**PLACE | {"scale": (1.2, 0.5, 0.8)}))
    return [replace(instance, appearance=replace(instance.appearance, degree=0))]


@operation
def apply_to_a_mesh_that_crops(bench):
    bench.bpy.ops.mesh.primitive_cube_add()
    cube = bench.bpy.context.object
    cube.matrix_world, cube.hide_render = bench.crop.matrix_world, True
    bench.obj.gaussian_splat.crops[0].object = cube
    bench.select(cube)
    bench.ops.transform_apply(*UNDO)


@operation
def apply_to_deltas(bench):
    bench.select(bench.crop, bench.obj)
    bench.ops.transforms_to_deltas(*UNDO)


@operation
def apply_visual_transform(bench):
    bench.select(bench.crop, bench.obj)
    bench.ops.visual_transform_apply(*UNDO)


@operation
def origin_to_cursor(bench):
    bench.select(bench.crop, bench.obj)
    bench.ops.origin_set(*UNDO, type="ORIGIN_CURSOR")


@operation
def origin_to_geometry(bench):
    bench.ops.origin_set(*UNDO, type="ORIGIN_GEOMETRY")


@operation
def geometry_to_origin(bench):
    before = np.array(bench.obj.data.points[0].co)
    bench.ops.origin_set(*UNDO, type="GEOMETRY_ORIGIN")
    return bench.at(
        bench.to_world @ matrix(bench.obj.data.points[0].co - type(bench.obj.location)(before))
    )


@operation
def clear_rotation(bench):
    bench.ops.rotation_clear(*UNDO)
    return bench.at(matrix(**PLACE | {"rotation_euler": (0, 0, 0)}))


@operation
def clear_the_crops_rotation(bench):
    from gs_addon.blender.appearance import appearance_of

    bench.select(bench.crop)
    bench.ops.rotation_clear(*UNDO)
    assert not any(bench.crop.rotation_euler)
    return [replace(bench.instance, appearance=appearance_of(bench.obj))]


@operation
def mirror_and_apply(bench):
    bench.bpy.ops.transform.mirror(constraint_axis=(True, False, False), center_override=(0, 0, 0))
    bench.ops.transform_apply(*UNDO)
    return bench.at(np.diag([-1, 1, 1, 1]) @ bench.to_world)


# Object > Duplicate, Parent, Relations, Link, Convert, Delete


def _duplicating(name, chosen, linked):
    def duplicate(bench):
        bench.select(*(getattr(bench, each) for each in chosen))
        bench.ops.duplicate(*UNDO, linked=linked)
        assert len(bench.bpy.context.scene.objects) == 4
        return bench.at(bench.to_world, bench.moved(bench.bpy.context.object) @ bench.to_world)

    OPERATIONS[name] = duplicate


_duplicating("duplicate", ["obj"], linked=False)
_duplicating("duplicate_linked", ["obj"], linked=True)
_duplicating("duplicate_with_the_crop", ["crop", "obj"], linked=False)


@operation
def duplicate_and_move_at_once_and_delete_the_original(bench):
    bench.ops.duplicate_move(*UNDO, TRANSFORM_OT_translate={"value": (1, 0, 0)})
    bench.select(bench.crop, bench.obj)
    bench.ops.delete(*UNDO)
    return bench.at(matrix((1, 0, 0)) @ bench.to_world)


@operation
def copy_in_a_script(bench):
    copy = bench.obj.copy()
    copy.location.x += 1
    bench.bpy.context.collection.objects.link(copy)
    return bench.at(bench.to_world, matrix((1, 0, 0)) @ bench.to_world)


@operation
def make_single_user(bench):
    bench.ops.duplicate(linked=True)
    move = bench.moved(bench.bpy.context.object)
    bench.ops.make_single_user(*UNDO, object=True, obdata=True)
    bench.ops.transform_apply(*UNDO)
    return bench.at(bench.to_world, move @ bench.to_world)


@operation
def parent_and_move_and_clear(bench):
    parent = f12.link(bench.bpy, "Parent", None)
    bench.select(bench.obj, parent)
    bench.ops.parent_set(*UNDO)
    move = bench.moved(parent)
    bench.select(bench.obj)
    bench.ops.parent_clear(*UNDO, type="CLEAR_KEEP_TRANSFORM")
    return bench.at(move @ bench.to_world)


@operation
def delete_the_crop(bench):
    bench.select(bench.crop)
    bench.ops.delete(*UNDO)
    return [replace(bench.instance, appearance=replace(bench.instance.appearance, crops=()))]


@operation
def hide_the_crop(bench):
    bench.crop.hide_viewport = bench.crop.hide_render = True
    return bench.at(bench.moved(bench.obj) @ bench.to_world)


@operation
def instance_a_collection_and_make_it_real(bench):
    collection = bench.bpy.data.collections.new("Library")
    for obj in (bench.obj, bench.crop):
        collection.objects.link(obj)
    bench.ops.collection_instance_add(collection="Library", location=(1, 0, 0), rotation=(0, 1, 0))
    bench.ops.duplicates_make_real(*UNDO)
    (real,) = [obj for obj in bench.bpy.context.selected_objects if obj.type == "POINTCLOUD"]
    return bench.at(
        bench.to_world, bench.moved(real) @ matrix((1, 0, 0), (0, 1, 0)) @ bench.to_world
    )


@operation
def copy_the_scene(bench):
    bench.bpy.ops.scene.new(type="FULL_COPY")
    (copy,) = [obj for obj in bench.bpy.context.scene.objects if obj.type == "POINTCLOUD"]
    assert copy != bench.obj
    return bench.at(bench.moved(copy) @ bench.to_world)


@operation
def convert_to_a_mesh_and_back(bench):
    bench.ops.convert(*UNDO, target="MESH")
    assert bench.obj.visible_camera and bench.obj.visible_shadow
    bench.bpy.ops.wm.save_as_mainfile(filepath=str(bench.folder / "mesh.blend"))
    bench.bpy.ops.wm.revert_mainfile()
    bench.ops.convert(*UNDO, target="POINTCLOUD")


@operation
def rename_everything(bench):
    bench.obj.name, bench.obj.data.name, bench.crop.name = "a", "b", "c"


@operation
def edit_mode_rotate_everything(bench):
    bench.obj.gaussian_splat.crops.clear()
    bench.ops.mode_set(*UNDO, mode="EDIT")
    bench.bpy.ops.transform.resize(*UNDO, value=(-1, -1, 1), center_override=(0, 0, 0))
    bench.ops.mode_set(*UNDO, mode="OBJECT")
    (instance,) = bench.at(matrix(rotation_euler=(0, 0, pi)) @ bench.to_world)
    return [replace(instance, appearance=replace(instance.appearance, crops=()))]


# Object > Join


def _joining(name, into_other, parent=None, **other):
    def join(bench):
        obj, instance = bench.other(**other)
        pair = [obj, bench.obj][:: -1 if into_other else 1]
        if parent:
            bench.select(*pair[:: -1 if parent == "joined" else 1])
            bench.ops.parent_set()
        bench.select(*pair)
        bench.ops.join(*UNDO)
        total = sum(len(o.data.points) for o in bench.bpy.data.objects if o.type == "POINTCLOUD")
        assert total == len(bench.instance.splats) + 250  # the cropped ones are kept somewhere
        return [bench.instance, instance]

    OPERATIONS[name] = join


for _into_other, _side in ((False, "join"), (True, "join_into")):
    _joining(f"{_side}_an_equally_graded_capture", _into_other)
    _joining(f"{_side}_an_ungraded_capture", _into_other, controls={}, degree=0)
    _joining(f"{_side}_a_cropped_capture", _into_other, controls={"degree": 1}, crop=True, degree=3)
    _joining(
        f"{_side}_one_of_another_filter", _into_other, controls={"filter": "CLASSIC"}, crop=True
    )
    _joining(f"{_side}_a_child", _into_other, "joined" if _into_other else "active")
    _joining(f"{_side}_a_parent", _into_other, "active" if _into_other else "joined")


@operation
def join_two_that_are_far_apart_and_keep_their_crops(bench):
    bench.ops.duplicate()
    move = bench.moved(copy := bench.bpy.context.object, (0, 2.5, 0))
    bench.select(copy, bench.obj)
    bench.ops.join(*UNDO)
    assert len(bench.obj.gaussian_splat.crops) == 2 and bench.obj.gaussian_splat.size != 1
    again = bench.moved(bench.obj)
    return bench.at(again @ bench.to_world, again @ move @ bench.to_world)


def _plain_cloud(bench):
    bench.bpy.ops.mesh.primitive_cube_add(location=(0, 0, 50), rotation=(1, 0, 0))
    bench.ops.convert(target="POINTCLOUD")
    return bench.bpy.context.object


def _assert_plain_points_remain(bench):
    (plain,) = [
        o for o in bench.bpy.context.scene.objects if o.data and "scale" not in o.data.attributes
    ]
    assert len(plain.data.points) == 8 and plain.visible_camera
    assert all(point.radius > 0 for point in plain.data.points)


@operation
def join_a_plain_cloud(bench):
    bench.select(_plain_cloud(bench), bench.obj)
    bench.ops.join(*UNDO)
    _assert_plain_points_remain(bench)


@operation
def join_into_a_plain_cloud(bench):
    bench.select(bench.obj, _plain_cloud(bench))
    bench.ops.join(*UNDO)
    _assert_plain_points_remain(bench)


@operation
def join_a_plain_cloud_ahead_of_a_capture(bench):
    plain, (other, instance) = _plain_cloud(bench), bench.other()
    bench.select(plain, other, bench.obj)
    bench.ops.join(*UNDO)
    _assert_plain_points_remain(bench)
    return [bench.instance, instance]


def _joining_animated(name, into_other, animate):
    def join(bench):
        other, instance = bench.other(controls={})
        owner, path, first = animate(bench)
        owner.keyframe_insert(path, frame=5)
        setattr(owner, path, first)
        owner.keyframe_insert(path, frame=1)
        bench.select(*[other, bench.obj][:: -1 if into_other else 1])
        bench.ops.join(*UNDO)
        bench.bpy.context.scene.frame_set(5)
        return [bench.instance, instance]

    OPERATIONS[name] = join


for _into_other, _side in ((False, "as_active"), (True, "as_selected")):
    _joining_animated(
        f"join_fading_{_side}", _into_other, lambda b: (b.obj.gaussian_splat, "opacity", 0)
    )
    _joining_animated(
        f"join_with_a_moving_crop_{_side}", _into_other, lambda b: (b.crop, "location", (2, 0, 0))
    )


@operation
def join_into_one_that_has_a_linked_duplicate(bench):
    bench.ops.duplicate(linked=True)
    move = bench.moved(bench.bpy.context.object)
    other, instance = bench.other(controls={})
    bench.select(other, bench.obj)
    bench.ops.join(*UNDO)
    return [*bench.at(bench.to_world, move @ bench.to_world), instance]


@operation
def join_a_sequence(bench):
    from gs_addon.blender import sequence

    other, instance = bench.other()
    paths = [bench.folder / f"take_{number}.ply" for number in (1, 2)]
    for path, splats in zip(paths, (instance.splats, needles(90, seed=5)), strict=True):
        gs_addon.write(splats, path)
    sequence.attach(other, paths, 0)
    bench.select(other, bench.obj)
    bench.ops.join(*UNDO)
    return [bench.instance, replace(instance, splats=needles(90, seed=5))]


@operation
def join_one_that_blender_draws(bench):
    if bench.bpy.app.version < (5, 3):
        pytest.skip("needs Blender's own splats")
    other, instance = bench.other()
    other.gaussian_splat.renderer = "BLENDER"
    bench.select(other, bench.obj)
    bench.ops.join(*UNDO)
    return [bench.instance, instance]


# Modifiers, live and applied


def _with_nodes(name, steps, matrices, on_host=False):
    """`steps` and `matrices` take the bench."""

    def live(bench):
        if on_host:
            bench.host(*steps(bench))
        else:
            bench.nodes(bench.obj, *steps(bench))
        return bench.at(*matrices(bench))

    def applied(bench):
        expected = live(bench)
        bench.apply_modifiers(bench.obj)
        return expected

    def made_real(bench):
        expected = live(bench)
        bench.ops.visual_geometry_to_objects(*UNDO)
        bench.bpy.data.objects.remove(bench.bpy.data.objects["Host"])
        return expected

    OPERATIONS[name] = live
    if on_host and not name.endswith("as_instance"):  # which stays the hidden capture
        OPERATIONS[f"{name}_made_real"] = made_real
    elif not on_host and "instances" not in name:
        OPERATIONS[f"{name}_applied"] = applied


_with_nodes("transform_geometry", lambda b: [transform()], lambda b: [b.to_world @ matrix(**TURN)])
_with_nodes("own_instances", lambda b: [scatter], lambda b: scattered(b.to_world))
_with_nodes("realized_copies", lambda b: [scatter, REALIZE], lambda b: scattered(b.to_world))
_with_nodes(
    "transform_splats", lambda b: [our_transform(TURN)], lambda b: [b.to_world @ matrix(**TURN)]
)
_with_nodes(
    "transform_splats_and_then_geometry",
    lambda b: [our_transform(TURN), transform()],
    lambda b: [b.to_world @ matrix(**TURN) @ matrix(**TURN)],
)
_with_nodes(
    "transform_geometry_and_then_splats",
    lambda b: [transform(), our_transform(OTHER_PLACE)],
    lambda b: [b.to_world @ matrix(**OTHER_PLACE) @ matrix(**TURN)],
)
for _name, _steps in (("realized", [scatter, REALIZE]), ("scattered", [scatter])):
    _with_nodes(
        f"{_name}_and_then_transform_splats",
        lambda b, steps=_steps: [*steps, our_transform(TURN)],
        lambda b: scattered(b.to_world @ matrix(**TURN)),
    )
for _space in ("ORIGINAL", "RELATIVE"):
    for _as_instance, _last in ((False, []), (True, []), (True, [REALIZE])):
        _with_nodes(
            f"object_info_{_space.lower()}"
            + "_as_instance" * _as_instance
            + "_realized" * len(_last),
            lambda b, a=(_space, _as_instance), last=_last: [object_info(b.obj, *a), *last],
            lambda b, space=_space: [b.to_world if space == "RELATIVE" else np.eye(4)],
            on_host=True,
        )
_with_nodes("scatter", lambda b: [object_info(b.obj), scatter], lambda b: scattered(), on_host=True)
_with_nodes(
    "scatter_realized",
    lambda b: [object_info(b.obj), scatter, REALIZE],
    lambda b: scattered(),
    True,
)


@operation
def transform_geometry_with_a_mirror_and_an_uneven_scale(bench):
    bench.nodes(bench.obj, transform(SKEW))
    return bench.at(bench.to_world @ matrix(**SKEW))


@operation
def join_geometry_of_two_captures(bench):
    other, instance = bench.other(controls={"filter": "CLASSIC"}, crop=True, degree=0)
    other.hide_viewport = other.hide_render = True
    bench.host(joined(object_info(bench.obj, "RELATIVE"), object_info(other, "RELATIVE")))
    return [bench.instance, instance]


@operation
def join_geometry_of_a_duplicate_with_another_tint(bench):
    bench.ops.duplicate(linked=True)
    move = bench.moved(copy := bench.bpy.context.object)
    copy.gaussian_splat.tint, copy.hide_viewport, copy.hide_render = (1, 1, 1), True, True
    bench.nodes(bench.obj, joined(lambda _, own: own, object_info(copy, "RELATIVE")))
    own, theirs = bench.at(bench.to_world, move @ bench.to_world)
    return [own, replace(theirs, appearance=replace(theirs.appearance, tint=(1, 1, 1)))]


@operation
def realize_variants_that_shift_d_made(bench):
    bench.ops.duplicate()
    copy = bench.bpy.context.object
    copy.gaussian_splat.tint, copy.hide_viewport, copy.hide_render = (1, 1, 1), True, True

    def placed(obj, place):
        return lambda graph, _: transform(place)(graph, object_info(obj)(graph, None))

    bench.host(joined(placed(bench.obj, TURN), placed(copy, OTHER_PLACE)))
    own, theirs = bench.at(matrix(**TURN), matrix(**OTHER_PLACE))
    return [own, replace(theirs, appearance=replace(theirs.appearance, tint=(1, 1, 1)))]


@operation
def scatter_and_realize_a_collection_of_linked_duplicates(bench):
    bench.ops.duplicate(linked=True)
    move = bench.moved(copy := bench.bpy.context.object)
    copy.gaussian_splat.tint, copy.hide_viewport, copy.hide_render = (1, 1, 1), True, True
    collection = bench.bpy.data.collections.new("Library")
    for obj in (copy, bench.obj):
        collection.objects.link(obj)
    bench.host(
        lambda graph, _: graph.add("GeometryNodeCollectionInfo", collection)[0], scatter, REALIZE
    )
    white = replace(bench.instance.appearance, tint=(1, 1, 1))
    own, theirs = (
        bench.at(*(spot @ place for spot in scattered()))
        for place in (bench.to_world, move @ bench.to_world)
    )
    return [*own, *(replace(each, appearance=white) for each in theirs)]


@operation
def collection_info_realized(bench):
    collection = bench.bpy.data.collections.new("Library")
    collection.objects.link(bench.obj)
    bench.host(lambda graph, _: graph.add("GeometryNodeCollectionInfo", collection)[0], REALIZE)


@operation
def delete_some_and_then_copy(bench):
    def thin(graph, geometry):
        odd = graph.add("GeometryNodeInputIndex")[0].math("MODULO", 2)
        return node("DeleteGeometry", odd)(graph, geometry)

    bench.nodes(bench.obj, thin, scatter, REALIZE)
    return [replace(i, splats=i.splats[::2]) for i in bench.at(*scattered(bench.to_world))]


@operation
def shuffle_and_then_turn(bench):
    def shuffle(graph, geometry):
        weight = graph.add("FunctionNodeRandomValue")[0]
        return graph.add("GeometryNodeSortElements", geometry, Sort_Weight=weight)[0]

    bench.nodes(bench.obj, shuffle, transform())
    return bench.at(bench.to_world @ matrix(**TURN))


def _wave(graph, geometry):
    position = graph.add("GeometryNodeInputPosition")[0]
    return graph.add("GeometryNodeSetPosition", geometry, Offset=(position * 9).math("SINE") * 0.1)[
        0
    ]


def _waved(bench):
    """The capture, displaced, with what its crop left before that."""
    from gs_addon.core.crop import kept

    splats, appearance = bench.instance.splats, bench.instance.appearance
    splats = splats[kept(splats.means, appearance.crops)]
    splats = replace(splats, means=splats.means + 0.1 * np.sin(9 * splats.means))
    bench.instance = Instance(splats, bench.to_world, replace(appearance, crops=()))


@operation
def displace(bench):
    bench.nodes(bench.obj, _wave)
    _waved(bench)
    return [bench.instance]


@operation
def displace_and_then_copy(bench):
    bench.nodes(bench.obj, _wave, joined(transform(), lambda _, own: own, transform(OTHER_PLACE)))
    _waved(bench)
    return bench.at(*(bench.to_world @ matrix(**place) for place in (TURN, {}, OTHER_PLACE)))


@operation
def displace_and_then_scatter(bench):
    bench.nodes(bench.obj, _wave)
    bench.host(object_info(bench.obj, as_instance=True), scatter, REALIZE)
    _waved(bench)
    return bench.at(*scattered())


@operation
def nodes_that_turn_and_scale_the_shapes_themselves(bench):
    def by_hand(graph, geometry):
        rotation = graph.read("rotation", "QUATERNION")[0]
        turn = graph.add("FunctionNodeEulerToRotation", TURN["rotation_euler"])[0]
        rotation = graph.add("FunctionNodeRotateRotation", rotation, turn)[0]
        geometry = graph.store(geometry, None, "rotation", rotation, "QUATERNION")
        return graph.store(geometry, None, "scale", graph.read("scale")[0] * 0.7, "FLOAT_VECTOR")

    bench.obj.gaussian_splat.degree = 0
    bench.nodes(bench.obj, transform(), by_hand)
    (instance,) = bench.at(bench.to_world @ matrix(**TURN))
    return [replace(instance, appearance=replace(instance.appearance, degree=0))]


@operation
def follow_a_lattice_at_rest(bench):
    lattice = f12.link(bench.bpy, "Lattice", bench.bpy.data.lattices.new("Lattice"))
    lattice.scale = 6, 6, 6
    bench.nodes(bench.obj, scatter, REALIZE)
    bench.select(lattice, bench.obj)
    bench.ops.gaussian_splat_follow()
    return bench.at(*scattered(bench.to_world))


def _instances_of(bench, host):
    """Where a modifier puts its instances."""
    placed = bench.bpy.context.evaluated_depsgraph_get().object_instances
    own = (each for each in placed if each.is_instance and each.parent.original == host)
    return [np.array(each.matrix_world) for each in own if each.object.type == "POINTCLOUD"]


def _set_input(obj, name, value):
    from gs_addon.blender.tools.graph import set_input

    set_input(obj.modifiers[-1], name, value)


def _array(name, applied, **inputs):
    def array(bench):
        bench.essential("Array")
        for key, value in (inputs | {"Realize Instances": False}).items():
            _set_input(bench.obj, key, value)
        matrices = _instances_of(bench, bench.obj)
        assert len(matrices) > 2
        _set_input(bench.obj, "Realize Instances", True)
        if applied:
            bench.apply_modifiers(bench.obj)
        return bench.at(*matrices)

    OPERATIONS[name] = array


_array("array_in_a_line", False, Offset=(0.3, 0, 0), Rotation=(0.4, 0, 0.9), Scale=(0.8,) * 3)
_array("array_in_a_circle", False, Shape="Circle")
_array("array_in_a_circle_applied", True, Shape="Circle")


def _on_a_mesh(name, modifier, **inputs):
    def instance(bench):
        bench.obj.hide_render = True
        bench.obj.hide_set(True)
        bench.bpy.ops.mesh.primitive_plane_add(rotation=(0.5, 0, 0))
        host = bench.bpy.context.object
        bench.essential(modifier, host)
        wanted = {"Object": bench.obj, "Keep Surface": False, "Realize Instances": False} | inputs
        for key, value in wanted.items():
            _set_input(host, key, value)
        matrices = _instances_of(bench, host)
        assert len(matrices) > 2
        _set_input(host, "Realize Instances", True)
        return bench.at(*matrices)

    OPERATIONS[name] = instance


_on_a_mesh("scatter_on_surface", "Scatter on Surface", Density=1.5)
_on_a_mesh("instance_on_elements", "Instance on Elements")


@operation
def geometry_input(bench):
    host = bench.host()
    bench.essential("Geometry Input", host)
    for key, value in {"Object": bench.obj, "Relative Space": True, "As Instance": False}.items():
        _set_input(host, key, value)


@operation
def scatter_a_capture_that_is_cropped_after_its_copies(bench):
    from gs_addon.blender.evaluated import Reader

    bench.obj.gaussian_splat.crops[0].after_modifiers = True
    bench.nodes(bench.obj, scatter, REALIZE)
    copies = [
        each.instance for each in Reader().instances(bench.bpy.context.evaluated_depsgraph_get())
    ]
    bench.host(object_info(bench.obj), scatter, REALIZE)
    moves = [spot @ np.linalg.inv(bench.to_world) for spot in scattered()]
    return [replace(i, object_to_world=move @ i.object_to_world) for move in moves for i in copies]


def _duplicating_a_rig(kind):
    def duplicate(bench):
        bench.ops.armature_add() if kind == "armature" else bench.ops.add(type="LATTICE", radius=3)
        rig = bench.bpy.context.object
        bench.select(rig, bench.obj)
        bench.ops.gaussian_splat_follow()
        bench.ops.duplicate_move(*UNDO, TRANSFORM_OT_translate={"value": (1, 0, 0)})
        if kind == "armature":
            rig.pose.bones[0].location.y = 0.5  # which must move only the original
        else:
            for point in rig.data.points:
                point.co_deform.z += 0.5 / rig.scale.z
        return bench.at(matrix((0, 0, 0.5)) @ bench.to_world, matrix((1, 0, 0)) @ bench.to_world)

    OPERATIONS[f"duplicate_with_its_{kind}"] = duplicate


_duplicating_a_rig("armature")
_duplicating_a_rig("lattice")


# File


@operation
def change_the_working_space_and_back(bench):
    bench.working_space("ACEScg")
    bench.working_space("Linear Rec.709")


@operation
def change_the_working_space_while_blender_draws_it(bench):
    bench.obj.gaussian_splat.renderer = "BLENDER"
    bench.working_space("Linear Rec.2020")
    bench.obj.gaussian_splat.renderer = "ADDON"


def _importing(name, how, kind, working_space=None):
    def bring(bench):
        block = "Capture" if kind == "Object" else "Library"
        directory = f"{bench.leave_file(working_space)}/{kind}/"
        getattr(bench.bpy.ops.wm, how)(directory=directory, filename=block)

    OPERATIONS[name] = bring


for _how in ("append", "link"):
    _importing(f"{_how}_the_object", _how, "Object")
    _importing(f"{_how}_a_collection", _how, "Collection")
    _importing(f"{_how}_into_acescg", _how, "Collection", "ACEScg")


@operation
def link_and_override_and_move(bench):
    bench.bpy.ops.wm.link(directory=f"{bench.leave_file()}/Collection/", filename="Library")
    bench.ops.make_override_library(*UNDO)
    (obj,) = [o for o in bench.bpy.context.scene.objects if o.type == "POINTCLOUD"]
    obj.override_library.is_system_override = False
    return bench.at(bench.moved(obj) @ bench.to_world)


@operation
def link_and_make_local_and_apply(bench):
    bench.bpy.ops.wm.link(directory=f"{bench.leave_file()}/Object/", filename="Capture")
    bench.ops.make_local(*UNDO, type="ALL")
    bench.select(bench.bpy.data.objects["Capture", None])
    bench.ops.transform_apply(*UNDO)


@operation
def purge_and_pack(bench):
    bench.bpy.ops.outliner.orphans_purge(do_recursive=True)
    bench.bpy.ops.file.pack_all()


@operation
def save_and_revert(bench):
    bench.bpy.ops.wm.save_as_mainfile(filepath=str(bench.folder / "a.blend"))
    bench.ops.transform_apply()
    bench.bpy.ops.wm.revert_mainfile()
