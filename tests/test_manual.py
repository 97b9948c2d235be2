"""Every example in the manual runs, and what the manual names exists."""

import ast
import fnmatch
import io
import json
import pkgutil
import re
import shlex
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import f12
import numpy as np
import pytest
from manual import PAGES, Page
from support import ROOT, look_at, random_splats

import gs_addon
from gs_addon import cli
from gs_addon.core.transform import join

pytestmark = pytest.mark.slow

SPLAT_FILE = re.compile(r"[\w.]+\.(?:ply|spz|sog|splat|glb|usdc)\b")
# What stands in for the capitals of a command's synopsis.
PLACEHOLDERS = {"FILE": "a.ply", "IN": "a.ply", "A": "a.ply", "B": "b.ply", "OUT": "out.ply"}
# Fits are cut short, by settings that win over the example's own.
SHORT_COMMANDS = {" fit ": ["--steps", "5"], " --refit": ["--refit-steps", "5"]}
SHORT_OPERATORS = {"gaussian_splat_bake": {"views": 4, "resolution": 24, "samples": 1, "steps": 2}}
BLENDERS_OPTIONS = {"--factory-startup"}


def pages(having=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


def our_commands(page):
    return [line for line in page.commands() if line.startswith("gs-addon ")]


def write_inputs(example):
    """A capture under the first name in the example, and under each placeholder's."""
    ground = random_splats(600, size=0.05)
    ground = replace(ground, means=ground.means * (2, 0.001, 2) + (0, 1, 0))
    for name in [*SPLAT_FILE.findall(example)[:1], "a.ply", "b.ply"]:
        if not Path(name).exists():
            gs_addon.write(join([random_splats(), ground]), name)


def write_dataset():
    """cameras.json, and a dataset of its pictures in DATASET."""
    entries = []
    for index in range(9):
        to_world = np.linalg.inv(look_at(eye=(index - 4, -5, 2)).world_to_view)
        pose = {"position": to_world[:3, 3].tolist(), "rotation": to_world[:3, :3].tolist()}
        entries.append(
            {"img_name": str(index), "width": 32, "height": 24, "fx": 32, "fy": 32} | pose
        )
    Path("DATASET").mkdir()
    for path in ("cameras.json", "DATASET/cameras.json"):
        Path(path).write_text(json.dumps(entries))
    write_inputs("")
    assert cli.main(["render", "a.ply", "--cameras", "cameras.json", "-o", "DATASET/images"]) == 0


@pages(having=our_commands)
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset()
    for line in our_commands(page):
        write_inputs(line)
        _, *words = shlex.split(re.sub(r"\[.*?\]|\.\.\.", "", line))
        words += [word for sign, more in SHORT_COMMANDS.items() if sign in line for word in more]
        assert cli.main([PLACEHOLDERS.get(word, word) for word in words]) == 0, line


def shortened(example):
    tree = ast.parse(example)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        short = SHORT_OPERATORS.get(getattr(call.func, "attr", None), {})
        call.keywords = [keyword for keyword in call.keywords if keyword.arg not in short]
        call.keywords += [ast.keyword(name, ast.Constant(value)) for name, value in short.items()]
    return ast.unparse(tree)


@pages(having=lambda page: page.blocks("python"))
def test_the_python_runs(page, bpy, tmp_path, monkeypatch):
    """A page's examples run in turn, in a small scene with a selected mesh and a 3D viewport."""
    monkeypatch.chdir(tmp_path)
    scene = f12.stage(bpy)
    scene.frame_end, scene.render.filepath = 1, str(tmp_path / "frame")
    bpy.ops.mesh.primitive_cube_add()
    (area,) = (area for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    names = {"bpy": bpy, "gs_addon": gs_addon}
    for example in page.blocks("python"):
        write_inputs(example)
        if "gs_addon.register()" in example:
            gs_addon.unregister()
        if "view3d" in example:
            import gpu

            if not hasattr(gpu, "init"):
                pytest.skip("the bpy module of Blender 4.5 cannot draw a viewport")
            gpu.init()
        with bpy.context.temp_override(area=area, region=area.regions[-1]):
            exec(shortened(example), names)
        assert all(Path(name).exists() for name in SPLAT_FILE.findall(example)), example


@pages()
def test_links_and_paths_lead_somewhere(page):
    for path, anchor in page.local_links():
        assert path.exists()
        assert not anchor or anchor in Page(path.relative_to(ROOT)).anchors()
    for span in page.spans():
        if re.fullmatch(r"\w[\w/-]*/[\w-]+\.(py|glsl|blend)", span):
            assert (ROOT / span).exists() or (ROOT / "gs_addon" / span).exists(), span


def options_of(command):
    with redirect_stdout(io.StringIO()) as text, pytest.raises(SystemExit):
        cli.main([command, "--help"])
    return set(re.findall(r"--[\w-]+", text.getvalue()))


@pages()
def test_the_command_line_has_the_options_named(page):
    every_option = BLENDERS_OPTIONS.union(*map(options_of, cli.COMMANDS))
    for text in page.spans() + page.commands():
        first = text.removeprefix("gs-addon ").partition(" ")[0]
        if first in cli.COMMANDS or first.startswith("--"):
            known = options_of(first) if first in cli.COMMANDS else every_option
            assert set(re.findall(r"--[\w-]+", text)) <= known, text
        elif text.startswith("gs-addon "):
            pytest.fail(f"no such command: {text}")
        elif found := re.fullmatch(r"python (?:dev.py bench|-m benchmarks) ([\w ]+)", text):
            assert all((ROOT / f"benchmarks/{name}.py").exists() for name in found[1].split()), text


def our_operators(bpy):
    """The properties of each, by its full name."""
    return {
        f"bpy.ops.{group}.{name}": getattr(getattr(bpy.ops, group), name).get_rna_type().properties
        for group in dir(bpy.ops)
        for name in dir(getattr(bpy.ops, group))
        if "gaussian_splat" in name
    }


def has_property(owner, path):
    name, _, rest = path.partition(".")
    found = owner.bl_rna.properties.get(name)
    return bool(found) and (not rest or has_property(found.fixed_type, rest))


@pages()
def test_python_has_the_names(page, bpy):
    operators = our_operators(bpy)
    text = " ".join(page.spans() + page.blocks("python"))
    for name, arguments in re.findall(r"(bpy\.ops\.\w+\.gaussian_splat[\w*]*)(\(.*?\))?", text):
        assert fnmatch.filter(operators, name), name
        for keyword in re.findall(r"(\w+)=", arguments):
            assert keyword in operators[name], (name, keyword)
    for name in re.findall(r"(?<![\w./])gs_addon(?:\.\w+)+", text):
        pkgutil.resolve_name(name)
    for owner, path in re.findall(r"\b(Object|Scene)\.([\w.]*\w)", text):
        assert has_property(getattr(bpy.types, owner), path), (owner, path)

    groups = [
        each.fixed_type.properties
        for owner in (bpy.types.Object, bpy.types.Scene)
        for each in owner.bl_rna.properties
        if each.identifier.startswith("gaussian_splat")
    ]
    known = {each.identifier for group in [*groups, *operators.values()] for each in group}
    named = set(filter(str.isidentifier, page.spans_in_columns("Property", "Option", "Options")))
    assert named <= known
