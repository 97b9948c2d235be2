"""A render from start to end: animations, single layers, failures and temporary changes."""

import gc
import weakref
from contextlib import suppress
from unittest.mock import Mock

import f12
import numpy as np
import pytest
from f12 import FRONT
from shot import SPLATS, add_invert, assert_shows, expected, state, tree_of
from support import psnr, random_splats, read_png

pytestmark = pytest.mark.every_version


@pytest.mark.parametrize("by_argument", [False, True])
def test_render_single_layer_is_never_stale(bpy, scene, by_argument):
    f12.render(bpy)
    scene.objects["capture"].location.x = 0.5
    scene.render.use_single_layer = not by_argument
    before = state(bpy)
    options = {"layer": "ViewLayer"} if by_argument else {}
    assert_shows(f12.render(bpy, **options), expected(0.5))
    assert state(bpy) == before


def test_switching_slots_during_a_render_changes_nothing(bpy, scene):
    f12.stage(bpy, world=(1, 1, 1))
    f12.render(bpy)
    f12.stage(bpy)
    slots = bpy.data.images["Render Result"].render_slots
    slots.active_index = 1
    bpy.app.handlers.render_pre.append(lambda *_: setattr(slots, "active_index", 0))
    bpy.app.handlers.render_post.append(lambda *_: shown.append(slots.active_index))
    bpy.app.handlers.render_complete.append(lambda *_: setattr(slots, "active_index", 1))
    shown = []
    assert_shows(f12.render(bpy), expected())
    assert shown == [0]


def test_a_frame_with_every_capture_hidden_draws_nothing(bpy, scene, monkeypatch):
    from gs_addon.compositing import composite

    f12.panel(bpy)
    f12.render(bpy)
    scene.objects["capture"].hide_render = True
    monkeypatch.setattr(composite, "composite_splats", draw := Mock())
    picture = f12.render(bpy)
    assert not draw.called
    bpy.ops.gaussian_splat.compositor_remove()
    np.testing.assert_array_equal(picture, f12.render(bpy))


def test_other_scripts_hear_of_one_render(bpy, scene):
    heard = []
    bpy.app.handlers.render_init.append(lambda scene, _: heard.append(("init", scene.name)))
    bpy.app.handlers.render_complete.append(lambda scene, _: heard.append(("done", scene.name)))
    bpy.ops.render.render()
    assert heard == [("init", "Scene"), ("done", "Scene")]


def test_a_failure_under_single_layer_is_magenta(bpy, scene, monkeypatch, caplog):
    from gs_addon.compositing import composite

    before = state(bpy)
    with monkeypatch.context() as patch:
        patch.setattr(composite, "composite_splats", Mock(side_effect=MemoryError))
        assert (f12.render(bpy, layer="ViewLayer") == (1, 0, 1, 1)).all()
    assert "MemoryError" in caplog.text
    assert state(bpy) == before
    assert_shows(f12.render(bpy, layer="ViewLayer"), expected())


@pytest.mark.parametrize("option", ["", "use_persistent_data", "use_single_layer"])
def test_every_frame_of_an_animation(bpy, scene, tmp_path, option):
    obj = scene.objects["capture"]
    for frame in (1, 2, 3):
        obj.location.x = frame / 4
        obj.keyframe_insert("location", frame=frame)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "#")
    if option:
        setattr(scene.render, option, True)
    bpy.ops.render.render(animation=True)
    for frame in (1, 2, 3):
        assert_shows(read_png(tmp_path / f"{frame}.png"), expected(frame / 4))


@pytest.mark.parametrize("scripted", [False, True])
def test_only_what_changes_is_read_and_sorted_again(bpy, scene, tmp_path, monkeypatch, scripted):
    from gs_addon.blender.evaluated import Reader
    from gs_addon.raster import rasterizer

    def move(scene, _):
        data = scene.objects["capture"].data
        moved = SPLATS.means + np.float32([scene.frame_current / 4, 0, 0])
        data.attributes["position"].data.foreach_set("vector", moved.ravel())
        data.update_tag()

    reads = Mock(wraps=Reader.get)
    monkeypatch.setattr(Reader, "get", lambda *arguments: reads(*arguments))
    monkeypatch.setattr(rasterizer, "prepare", sorts := Mock(wraps=rasterizer.prepare))
    if scripted:
        bpy.app.handlers.frame_change_pre.append(move)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "#")
    bpy.ops.render.render(animation=True)
    assert reads.call_count == sorts.call_count == (3 if scripted else 1)
    assert_shows(read_png(tmp_path / "3.png"), expected(0.75 if scripted else 0))


def render_to_video(render, path):
    render.filepath = str(path)
    if hasattr(render.image_settings, "media_type"):
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format, render.ffmpeg.codec = "FFMPEG", "PNG"


def test_a_video_that_cannot_be_opened_does_not_spoil_the_next_render(bpy, scene, tmp_path):
    (tmp_path / "file").touch()
    render_to_video(scene.render, tmp_path / "file/film.mkv")
    with suppress(RuntimeError):  # which only some versions raise
        bpy.ops.render.render(animation=True)
    scene.view_layers[0].name = "Renamed"
    if hasattr(scene.render.image_settings, "media_type"):
        scene.render.image_settings.media_type = "IMAGE"
    assert_shows(f12.render(bpy), expected())
    assert not scene.view_layers[0].use_pass_z


def test_a_video_and_a_scene_strip_with_its_own_camera(bpy, scene, tmp_path):
    obj = scene.objects["capture"]
    for frame in (1, 2, 3):
        obj.location.x = (frame - 1) / 2
        obj.keyframe_insert("location", frame=frame)
    scene.frame_end, render = 3, scene.render
    render_to_video(render, tmp_path / "film.mkv")
    bpy.ops.render.render(animation=True)

    edit = bpy.data.scenes.new("edit")
    edit.render.resolution_x, edit.render.resolution_y = f12.size(FRONT)
    edit.view_settings.view_transform, edit.render.dither_intensity = "Standard", 0
    edit.frame_end, edit.render.filepath = 6, str(tmp_path / "#")
    strips = edit.sequence_editor_create().strips
    strips.new_movie("film", render.filepath, 1, 1)
    other = scene.camera.copy()
    other.location.x = 0.5
    scene.collection.objects.link(other)
    strips.new_scene("live", scene, 2, 4).scene_camera = other
    bpy.ops.render.render(animation=True, scene=edit.name)
    for frame, shift in enumerate([0, 0.5, 1, -0.5, 0, 0.5], 1):
        assert psnr(read_png(tmp_path / f"{frame}.png")[..., :3], expected(shift)) > 48


def test_a_failure_stops_the_render_and_returns_the_settings(
    bpy, scene, tmp_path, monkeypatch, caplog
):
    from gs_addon.compositing import composite

    def run_out(*_):
        raise MemoryError

    f12.render(bpy)
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    before = state(bpy)
    with monkeypatch.context() as patch:
        patch.setattr(composite, "composite_splats", run_out)
        bpy.ops.render.render(animation=True)
    assert "MemoryError" in caplog.text
    assert not list(tmp_path.iterdir())
    assert state(bpy) == before
    assert_shows(f12.render(bpy), expected())


@pytest.mark.parametrize(
    "event",
    [f"render_{when}" for when in ("init", "pre", "post", "write", "complete")]
    + [
        f"{what}_{when}"
        for what in ("frame_change", "depsgraph_update")
        for when in ("pre", "post")
    ],
)
def test_a_handler_that_adds_an_object_crashes_nothing(bpy, scene, tmp_path, event):
    getattr(bpy.app.handlers, event).append(lambda *_: f12.link(bpy, "empty", None))
    scene.frame_end, scene.render.filepath = 2, str(tmp_path / "#")
    for animation in (False, True):
        f12.link(bpy, "empty", None)
        assert_shows(f12.render(bpy, animation=animation), expected())


def test_splats_that_never_arrive_stop_an_animation(bpy, scene, tmp_path, monkeypatch, caplog):
    from gs_addon.blender.render.session import RenderSession

    monkeypatch.setattr(RenderSession, "on_engine", Mock())
    monkeypatch.setattr(RenderSession, "_fill", Mock())
    scene.frame_end, scene.render.filepath = 5, str(tmp_path / "#")
    bpy.ops.render.render(animation=True)
    assert caplog.text.count("did not reach the picture") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["1.png"]


def test_an_error_while_preparing_saves_no_frame(bpy, scene, tmp_path, monkeypatch, caplog):
    from gs_addon.blender.render import layer_setup

    monkeypatch.setattr(layer_setup, "set_up", Mock(side_effect=MemoryError))
    scene.render.filepath = str(tmp_path / "#")
    before = state(bpy)
    bpy.ops.render.render(write_still=True)
    assert "MemoryError" in caplog.text and not list(tmp_path.iterdir()) and state(bpy) == before


@pytest.mark.parametrize(
    ("engine", "persistent"), [("CYCLES", False), ("CYCLES", True), ("WORKBENCH", False)]
)
def test_splats_keep_step_with_a_handler_that_moves_things(
    bpy, scene, tmp_path, engine, persistent
):
    f12.stage(bpy, engine=engine).render.use_persistent_data = persistent
    panel = f12.panel(bpy, (0, 0, 1), y=0, half=(0.1, 0.1))
    panel.location.z = 1.2
    panel.modifiers.new("only this copy is seen", "ARRAY").relative_offset_displace = (0, 0, 10)
    panel.location.z -= 2

    def move(scene, _):
        scene.camera.location.x = scene.frame_current / 4
        scene.objects["capture"].location.x = scene.frame_current / 2
        panel.location.x = scene.frame_current / 4 - 1.75 * (scene.frame_current % 2 * 2 - 1)

    bpy.app.handlers.frame_change_post.append(move)
    scene.frame_end, scene.render.filepath = 3, str(tmp_path / "#")
    bpy.ops.render.render(animation=True)
    for frame, column in ((1, 6), (2, 90), (3, 6)):
        picture = read_png(tmp_path / f"{frame}.png")
        assert_shows(picture[8:46], expected(frame / 4)[8:46])
        assert picture[3, column, 2] > 0.8


def nodes_and_links(scene):
    tree, _ = tree_of(scene)
    links = {(link.from_node.name, link.to_node.name, link.to_socket.name) for link in tree.links}
    return {(node.name, node.mute) for node in tree.nodes}, links


@pytest.mark.parametrize("case", ["CYCLES", "WORKBENCH", "compositing off"])
def test_a_file_saved_during_a_render_opens_as_it_was_before(bpy, scene, tmp_path, case):
    f12.stage(bpy, engine="WORKBENCH" if case == "WORKBENCH" else "CYCLES")
    f12.panel(bpy)
    if case == "compositing off":
        add_invert(scene).id_data.nodes.new("CompositorNodeOutputFile")
        scene.render.use_compositing = False
    path, before = str(tmp_path / "during.blend"), (state(bpy), nodes_and_links(scene))

    def save(*_):
        bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)

    bpy.app.handlers.render_post.append(save)
    bpy.ops.render.render()
    assert (state(bpy), nodes_and_links(scene)) == before
    bpy.ops.wm.open_mainfile(filepath=path)
    assert (state(bpy), nodes_and_links(bpy.context.scene)) == before


def test_a_file_that_version_1_saved_during_a_render(bpy, scene, tmp_path):
    before, layer = state(bpy), scene.view_layers[0]
    layer.use_pass_z, scene.world.mist_settings.start = True, 0
    scene.view_layers.new("Splat Edges 1")["gaussian_splat_coverage"] = layer.name
    scene.gaussian_splat_render.borrowed = (
        '[["WORLD", "World", "mist_settings.start", 5.0], ["OBJECT", "Gone", "hide_render", true], '
        '["SCENE", "Scene", "view_layers[\\"ViewLayer\\"].use_pass_z", false]]'
    )
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "during.blend"))
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    assert state(bpy) == before


def test_what_is_renamed_or_deleted_during_a_render(bpy, scene):
    add_invert(scene).id_data.nodes.new("CompositorNodeViewer").name = "doomed"
    scene.render.use_compositing = False
    before, nodes = state(bpy), tree_of(scene)[0].nodes

    def meddle(*_):
        scene.name = scene.world.name = scene.view_layers[0].name = "Renamed"
        nodes.remove(nodes["doomed"])

    bpy.app.handlers.render_post.append(meddle)
    bpy.ops.render.render()
    assert state(bpy) == before


def test_a_render_lets_go_of_its_splats_as_it_ends(bpy, scene, monkeypatch):
    from gs_addon.compositing import composite

    def watch(snapshot, *arguments):
        clouds.extend(weakref.ref(each.splats) for each in snapshot.still.instances.values())
        return own(snapshot, *arguments)

    clouds, own = [], composite.composite_splats
    monkeypatch.setattr(composite, "composite_splats", watch)
    f12.add(bpy, random_splats(77, seed=77))
    gc.disable()
    try:
        bpy.ops.render.render()
        assert len(clouds) == 2 and 77 not in [len(cloud()) for cloud in clouds if cloud()]
    finally:
        gc.enable()


def test_a_render_without_captures_stores_nothing(bpy):
    scene = f12.stage(bpy)
    bpy.ops.render.render()
    assert not scene.gaussian_splat_render.is_property_set("borrowed")


def test_our_handlers_run_in_the_written_order_and_past_an_error(bpy, caplog):
    from gs_addon.blender.registry import Registry

    heard, count = [], len(bpy.app.handlers.version_update)
    with Registry() as registry:
        registry.add_handlers(version_update=lambda _: heard.append(1 / 0))
        registry.add_handlers(version_update=lambda first: heard.append(first))
        registry.add_handlers(version_update=lambda first, second: heard.append(second))
        (dispatch,) = bpy.app.handlers.version_update[count:]
        dispatch("first", "second")
    assert heard == ["first", "second"] and "ZeroDivisionError" in caplog.text
    assert len(bpy.app.handlers.version_update) == count
