"""Imports run one way, and the light ones stay light."""

import ast
import subprocess
import sys

import pytest
from support import ROOT

MAY_IMPORT = {
    "core": set(),
    "formats": {"core"},
    "raster": {"core"},
    "draw": {"core", "gpu"},
    "edit": {"core", "raster"},
    "fit": {"core", "raster"},
}
GUARDED = {*MAY_IMPORT, "blender", "cli", "gpu", "bpy", "mathutils"}


def imported_by(path):
    package = path.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
            yield from (".".join([*base, alias.name]).split(".")[1] for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    for path in (ROOT / "gs_addon" / layer).rglob("*.py"):
        assert GUARDED.intersection(imported_by(path)) <= {layer, *MAY_IMPORT[layer]}, path


def test_no_import_names_the_package():
    """As an extension, it has another name."""
    for path in (ROOT / "gs_addon").rglob("*.py"):
        assert "gs_addon" not in set(imported_by(path)), path


def test_registering_and_the_command_load_no_numba(bpy):
    code = """
import os, sys, gs_addon, gs_addon.cli
gs_addon.register()
os._exit(bool({"numba", "OpenGL"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
