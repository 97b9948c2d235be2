"""Each of Blender's operations leaves a cropped, graded capture looking as the user meant."""

import f12
import pytest
from operations import OPERATIONS, Bench
from scenery import picture
from support import look_at, psnr

import gs_addon
from gs_addon import raster
from gs_addon.core.instance import Instance

pytestmark = pytest.mark.newest_only

CAMERA = look_at((3, -5, 2), width=128, height=96, focal=130.0)
# A file names one filter, and its harmonics cannot follow an uneven scale.
NOT_EXACT_IN_A_FILE = ("another_filter", "two_captures", "mirror_and_an_uneven")
# The add-on finishes these after Blender has recorded their undo step.
REPAIRED = (
    "appl",
    "join_a",
    "join_in",
    "join_one",
    "origin_to",
    "to_origin",
    "delete_the_c",
    "convert",
)
# One of each kind. CI runs them all.
EVERYDAY = (
    *("apply_all_to_crop_and_obj", "apply_scale_to_crop", "origin_to_cursor", "geometry_to_origin"),
    *("duplicate", "duplicate_linked", "delete_the_crop", "convert_to_a_mesh_and_back"),
    *("edit_mode_rotate_everything", "join_a_cropped_capture", "join_into_a_plain_cloud"),
    *("join_fading_as_active", "join_a_sequence", "realized_copies_applied", "own_instances"),
    *("object_info_relative", "join_geometry_of_two_captures", "displace", "array_in_a_line"),
    *("realized_and_then_transform_splats", "append_into_acescg", "link_and_override_and_move"),
)


def step(operator):
    from gs_addon.blender.sync import undo

    operator()
    undo.go_on()  # which a timer calls in the application


def exported(bpy, path):
    for obj in bpy.context.view_layer.objects:
        obj.select_set(True)
    bpy.ops.export_scene.gaussian_splat(filepath=str(path), up_axis="Z")
    return raster.render([Instance.as_trained(gs_addon.read(path))], CAMERA)[..., :3]


@pytest.mark.everyday(*EVERYDAY)
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_picture_is_what_the_user_meant(bpy, tmp_path, name):
    bench = Bench(bpy, tmp_path)
    bpy.ops.ed.undo_push(message="Start")
    wanted = raster.render(OPERATIONS[name](bench) or [bench.instance], CAMERA)[..., :3]
    assert wanted.std() > 0.02
    assert psnr(picture(bpy, CAMERA), wanted) > 50, "in the viewport"

    bpy.ops.ed.undo_push(message="Later")
    for _ in range(2):
        if bpy.ops.ed.undo.poll():
            step(bpy.ops.ed.undo)
    while bpy.ops.ed.redo.poll():
        step(bpy.ops.ed.redo)
    assert psnr(picture(bpy, CAMERA), wanted) > 50, "after undo and redo"

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    least = 30 if any(part in name for part in NOT_EXACT_IN_A_FILE) else 45
    assert psnr(exported(bpy, tmp_path / "all.ply"), wanted) > least, "in an export"
    f12.stage(bpy, CAMERA)
    assert psnr(f12.render(bpy)[..., :3], wanted) > 45, "in F12"


@pytest.mark.everyday(*EVERYDAY)
@pytest.mark.parametrize("name", [n for n in OPERATIONS if any(part in n for part in REPAIRED)])
def test_one_undo_takes_an_operation_back_and_one_redo_repeats_it(bpy, tmp_path, name):
    bench = Bench(bpy, tmp_path)
    bench.ops = UndoableOperators(bpy)
    wanted = raster.render(OPERATIONS[name](bench) or [bench.instance], CAMERA)[..., :3]
    before, objects = bench.ops.before_last
    for _ in range(2):
        step(bpy.ops.ed.undo)
        assert psnr(picture(bpy, CAMERA), before) > 60
        assert set(bpy.context.scene.objects.keys()) == objects
        step(bpy.ops.ed.redo)
        assert psnr(picture(bpy, CAMERA), wanted) > 50


class UndoableOperators:
    """`bpy.ops.object`, with an undo step and a picture from before each undoable call."""

    def __init__(self, bpy):
        self.bpy = bpy

    def __getattr__(self, name):
        def call(*arguments, **options):
            if arguments:
                self.bpy.ops.ed.undo_push(message="Before")
                objects = set(self.bpy.context.scene.objects.keys())
                self.before_last = picture(self.bpy, CAMERA), objects
            getattr(self.bpy.ops.object, name)(*arguments, **options)

        return call
