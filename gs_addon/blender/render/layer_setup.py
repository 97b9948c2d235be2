"""Turns on what an engine has to render for each view layer, so that splats can be put into it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import bpy

from ...compositing.snapshot import SHEET_COLOR, SHEET_LIGHT, SHEET_OPACITY
from ..stand_ins.kinds import SheetKind
from .journal import Journal, undo_step
from .workarounds import extra_layers
from .workarounds.extra_layers import OPEN, OWN, SHEET

# The switch of each pass that has to include the splats, by its name in `passes`.
_SWITCHES = {"depth": "z", "index": "object_index"}
_SWITCHES |= {name: name for name in ("mist", "normal", "position", "vector")}
_SWITCHES |= {f"crypto {kind}": f"cryptomatte_{kind}" for kind in ("object", "asset", "material")}
_OF_ONE_SURFACE = {"depth", "index", "normal", "position", "vector"}
_SHEET_BOUNCES = 4  # transparent ones, that a camera ray needs
_CARD_BOUNCES = 255  # and that a ray from glass needs, to pass all cards


@dataclass
class LayerSetup:
    passes: set[str]  # of the engine, that have to include the splats
    sheets: dict[str, list[SheetKind]] = field(default_factory=dict)  # by the role of a layer
    extra_layers: dict[str, str] = field(default_factory=dict)  # their names, by their roles
    has_parts: bool = False  # each capture needs a sheet of its own, for its name or its motion


def set_up(
    journal: Journal, layer: bpy.types.ViewLayer, is_read: bool, has_others: bool
) -> LayerSetup:
    """With `is_read` the compositor uses it, and with `has_others` it shows more than splats."""
    scene = layer.id_data
    render, engine = scene.render, scene.render.engine
    passes = {name for name, switch in _SWITCHES.items() if getattr(layer, f"use_pass_{switch}")}
    setup = LayerSetup(passes)
    is_saved = render.image_settings.file_format == "OPEN_EXR_MULTILAYER"
    can_have_sheet = layer.use_solid and not layer.material_override
    if engine == "CYCLES":
        if has_others and can_have_sheet:
            _measure_in_cycles(journal, layer, setup)
        # Grease Pencil is drawn afterwards, behind what the depth pass has.
        if is_saved or bpy.data.grease_pencils or getattr(bpy.data, "grease_pencils_v3", None):
            passes |= {"depth"} | ({"index"} if is_saved and setup.sheets else set())
    elif "EEVEE" in engine and can_have_sheet:
        is_traced = has_others and scene.eevee.use_raytracing
        if (passes or is_saved or is_traced) and not render.use_single_layer:
            setup.sheets[OWN] = [
                SheetKind.SOLID if passes & _OF_ONE_SURFACE else SheetKind.LIFELIKE
            ]
            setup.has_parts = bool(passes & {"crypto object", "crypto asset", "vector"})
        if is_read and setup.sheets:
            _add_layer(journal, layer, OPEN, setup)
        if is_read and has_others:
            setup.sheets[SHEET] = [SheetKind.OPAQUE]
            _add_layer(journal, layer, SHEET, setup).aovs.add().name = SHEET_COLOR
    elif engine == "BLENDER_WORKBENCH" and is_read and has_others and not render.film_transparent:
        _add_layer(journal, layer, SHEET, setup)
    journal.set(layer, "use_pass_z", True)
    return setup


def _add_layer(
    journal: Journal, layer: bpy.types.ViewLayer, role: str, setup: LayerSetup
) -> bpy.types.ViewLayer:
    added = extra_layers.add(journal, layer, role)
    setup.extra_layers[role] = added.name
    return added


def _measure_in_cycles(journal: Journal, layer: bpy.types.ViewLayer, setup: LayerSetup) -> None:
    setup.sheets[OWN] = [SheetKind.SEE_THROUGH, SheetKind.FOR_GLASS]
    if not (setup.passes & _OF_ONE_SURFACE or layer.use_pass_uv or layer.use_pass_material_index):
        journal.set(layer, "pass_alpha_threshold", 0.98)  # so that depth is found through the sheet
    journal.set(layer, "use_pass_object_index", True)
    journal.on_undo(remove_sheet_passes, layer)
    layer.lightgroups.add(name=SHEET_LIGHT)
    for name in (SHEET_COLOR, SHEET_OPACITY):
        layer.aovs.add().name = name
    cycles = layer.id_data.cycles
    journal.set(
        cycles, "min_transparent_bounces", max(cycles.min_transparent_bounces, _SHEET_BOUNCES)
    )
    journal.set(
        cycles, "transparent_max_bounces", max(cycles.transparent_max_bounces, _CARD_BOUNCES)
    )


@undo_step
def remove_sheet_passes(layer: bpy.types.ViewLayer) -> None:
    passes: Any
    for passes in (layer.aovs, layer.lightgroups):
        for name in {SHEET_COLOR, SHEET_LIGHT, SHEET_OPACITY} & set(passes.keys()):
            passes.remove(passes[name])


def keep_lines_off(
    journal: Journal, layer: bpy.types.ViewLayer, stand_ins: bpy.types.Collection
) -> None:
    """Freestyle would outline a sheet, which is only there to hide lines."""
    is_drawn = layer.use_freestyle and layer.id_data.render.use_freestyle
    for lines in layer.freestyle_settings.linesets if is_drawn else ():
        if not (lines.select_by_collection and lines.collection):
            own = (
                lines.select_by_collection,
                lines.collection_negation,
                getattr(lines.collection, "name", ""),
            )
            journal.on_undo(select_lines, layer, lines.name, *own)
            select_lines(layer, lines.name, True, "EXCLUSIVE", stand_ins.name)
        elif lines.collection_negation == "EXCLUSIVE" and lines.collection.is_editable:
            with suppress(RuntimeError):  # it is in there already
                lines.collection.children.link(stand_ins)  # until that is deleted


@undo_step
def select_lines(
    layer: bpy.types.ViewLayer, name: str, is_used: bool, negation: Any, collection: str
) -> None:
    if lines := layer.freestyle_settings.linesets.get(name):
        lines.select_by_collection, lines.collection_negation = is_used, negation
        lines.collection = bpy.data.collections.get(collection)
