"""The options beside the export's file browser, and the list of what the file will lack."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy

from ... import formats
from ...core import feedback
from ...core.errors import SplatError
from ...core.splats import Splats
from ...export.options import Options
from .export_selection import Selection

_NAMES_SHOWN = 3
_LETTER = 7  # pixels wide, at most, at a resolution scale of 1


@dataclass(frozen=True)
class Contents:
    """What the selection holds. It is found once, since the dialog is drawn often."""

    template: Splats | None  # with no rows
    count: int
    uncropped_count: int
    others: list[str]
    hidden_count: int

    @classmethod
    def of(cls, selection: Selection, context: bpy.types.Context) -> Contents:
        try:
            with feedback.listening(warn=lambda _message: None):
                shown, stored = (selection.splats(context, "AUTO", on) for on in (True, False))
        except SplatError:  # the export will say why
            shown = stored = None
        template = stream.empty() if (stream := shown or stored) else None
        counts = (stream.count if stream else 0 for stream in (shown, stored))
        others, hidden_count = selection.others(context), selection.hidden_count(context)
        return cls(template, next(counts), next(counts), others, hidden_count)


def geometry_of(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"the meshes or other geometry of {', '.join(names[:_NAMES_SHOWN])}{more}"


def left_out(contents: Contents, path: Path, options: Options, apply_controls: bool) -> list[str]:
    """What the file will lack, of all that the selection holds."""
    lost = [geometry_of(contents.others)] if contents.others else []
    count = contents.count if apply_controls else contents.uncropped_count
    if cropped := contents.uncropped_count - count:
        lost.append(f"{cropped:,} cropped splats")
    if contents.hidden_count:
        lost.append(f"{contents.hidden_count:,} hidden splats")
    if options.count and options.count < count:
        lost.append(f"{count - options.count:,} splats, which are merged into others")
    if options.file_size:
        lost.append("the detail that does not fit the size")
    if not apply_controls:
        lost.append("each object's crops, opacity, size, degree and color")
    if (splats := contents.template) is None:
        return lost
    if splats.degree > options.degree:
        lost.append(f"harmonics above degree {options.degree}")
    splats = splats.up_to_degree(options.degree)
    lost += options.preset.losses(splats)
    splats = options.preset.stripped(splats)
    if splats.antialiased and not options.preset.antialiasing:
        lost.append("the Mip filter, for which thin splats are faded")
        splats = replace(splats, antialiased=False)
    if formats.ending_of(path.name):
        target = formats.target_of(path)
        lost += formats.losses(splats, target)
        if not target.lossless:
            lost.append("some precision, to save space")
    return lost


def draw(
    operator: Any,
    context: bpy.types.Context,
    contents: Contents | None,
    path: Path,
    wanted: Options,
) -> None:
    layout = operator.layout
    layout.use_property_split, layout.use_property_decorate = True, False
    for name in ("preset", "file_format", "up_axis", "apply_controls"):
        layout.prop(operator, name)

    header, body = layout.panel("GAUSSIAN_SPLAT_export_size")
    header.label(text="Size")
    if body:
        body.prop(operator, "count")
        body.prop(operator, "degree")
        body.prop(operator, "max_file_size", text="Max MB")
        if not operator.max_file_size:  # which always refits
            body.prop(operator, "refit")
        if operator.max_file_size or operator.refit:
            body.prop(operator, "refit_steps", text="Refit Steps")

    header, body = layout.panel("GAUSSIAN_SPLAT_export_animation", default_closed=True)
    header.use_property_split = False
    header.prop(operator, "animation", text="")
    header.label(text="Animation")
    if body:
        column = body.column(align=True)
        column.active = operator.animation
        for name in ("frame_start", "frame_end", "frame_step"):
            column.prop(operator, name)

    if contents and contents.template is not None:
        if (up_axis := operator.up_axis) == "AUTO":
            up_axis = wanted.preset.up_axis or contents.template.up_axis
        turned = replace(contents, template=replace(contents.template, up_axis=up_axis))
        count = contents.count if operator.apply_controls else contents.uncropped_count
        title = f"{count:,} splats of degree {contents.template.degree}"
        lost = left_out(turned, path, wanted, operator.apply_controls)
        _draw_report(layout.box().column(align=True), context, title, lost)


def _draw_report(
    column: bpy.types.UILayout, context: bpy.types.Context, title: str, lost: list[str]
) -> None:
    assert context.region and context.preferences
    width = max(int(context.region.width / context.preferences.system.ui_scale / _LETTER) - 4, 12)
    column.label(text=title, translate=False)
    column.label(text="Leaves out:" if lost else "Leaves nothing out", icon="INFO")
    for what in lost:
        for line in textwrap.wrap(what, width, initial_indent="• ", subsequent_indent="   "):
            column.label(text=line, translate=False)
