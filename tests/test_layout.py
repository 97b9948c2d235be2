"""Imports run one way and only to public names, and the light ones stay light."""

import ast
import graphlib
import subprocess
import sys
from functools import cache
from typing import NamedTuple

import pytest
from support import ROOT

KERNELS = {"numba", "llvmlite"}
LPIPS = {"lpips", "torch"}  # an optional extra
# What each layer may import, besides itself, numpy and the standard library.
MAY_IMPORT = {
    "core": KERNELS,
    "formats": {"core", "plyfile", "zstandard", "OpenImageIO", "pxr"},
    "raster": {"core", *KERNELS},
    "compositing": {"core", "raster", "lighting"},
    "lighting": {"core", "raster"},
    "draw": {"core", "lighting", "gpu", "OpenGL"},
    "edit": {"core", "raster"},
    "fit": {"core", "raster"},
    "gpu_fit": {"core", "raster", "draw", "fit", "gpu", "bpy"},  # the last in its script alone
    "export": {"core", "formats", "raster", "edit", "fit"},
    "photos": {"core", "formats", "fit", "pycolmap", "bpy"},  # the last two in its scripts alone
    "cli": {"core", "formats", "raster", "edit", "fit", "export", "photos", "blender", *LPIPS},
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "gs_addon").rglob("*.py")
}


@cache
def tree_of(module):
    return ast.parse(MODULES[module].read_bytes())


class Import(NamedTuple):
    target: str  # in full, such as "gs_addon.core.splats.Splats"
    known_as: str
    is_relative: bool
    is_at_top: bool  # and so is made when the module loads

    @property
    def layer(self):
        return self.target.split(".")[self.is_relative]

    @property
    def module(self):
        return self.target if self.target in MODULES else self.target.rpartition(".")[0]


@cache
def imports_of(module):
    found = []
    package = MODULES[module].relative_to(ROOT).parent.parts
    for node in ast.walk(tree_of(module)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level = getattr(node, "level", 0)
            base = [*package[: len(package) - level + 1]] if level else []
            base += filter(None, [getattr(node, "module", None)])
            for alias in node.names:
                target, name = ".".join([*base, alias.name]), alias.asname or alias.name
                found.append(Import(target, name, level > 0, node in tree_of(module).body))
    return found


def within(package):
    return [module for module in MODULES if f"{module}.".startswith(f"gs_addon.{package}.")]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_every_layer_has_a_rule():
    folders = {module.split(".")[1] for module in MODULES if module.count(".") > 1}
    assert folders == {*MAY_IMPORT, "blender"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = {layer, "numpy", *MAY_IMPORT[layer], *sys.stdlib_module_names}
    for module in within(layer):
        assert {each.layer for each in imports_of(module)} <= allowed, module


def test_blender_does_not_import_the_commands():
    for module in within("blender"):
        assert "cli" not in {each.layer for each in imports_of(module)}, module


def test_only_running_a_command_loads_blender():
    for module in within("cli"):
        assert "blender" not in {i.layer for i in imports_of(module) if i.is_at_top}, module


def test_no_modules_import_each_other_as_they_load():
    needs = {
        module: {each.module for each in imports_of(module) if each.is_relative and each.is_at_top}
        for module in MODULES
    }
    graphlib.TopologicalSorter(needs).prepare()  # raises an error that names the circle


def test_private_names_stay_in_their_module():
    for module in MODULES:
        ours = [each for each in imports_of(module) if each.is_relative]
        modules = {each.known_as for each in ours if each.target in MODULES}
        used = [part for each in ours for part in each.target.split(".")]
        used += [
            node.attr
            for node in ast.walk(tree_of(module))
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules
        ]
        assert not list(filter(is_private, used)), module


def test_no_import_names_the_package():
    """As an extension, it has another name."""
    for module in MODULES:
        assert "gs_addon" not in {each.layer for each in imports_of(module)}, module


def test_registering_and_the_command_load_no_numba(bpy):
    code = """
import os, sys, gs_addon, gs_addon.cli
gs_addon.register()
os._exit(bool({"numba", "OpenGL", "OpenImageIO"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
