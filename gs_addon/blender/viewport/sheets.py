"""Gets a view's splats onto its sheet, so that the engine puts fog, hair and panes before them.

EEVEE reads an image's texture on the GPU, which we fill just before each of its frames. Cycles
reads main memory and then starts again, so it gets the splats only once the view rests.
"""

import math
import time
from collections.abc import Hashable

import bpy
import gpu
import numpy as np
from gpu.types import GPUFrameBuffer, GPUTexture

from ...core.arrays import Array
from ...draw import opengl
from ...draw.frame_inputs import FrameInputs
from ...draw.renderer import ViewportRenderer
from ...draw.scene_colours import STILL_SECONDS
from ...draw.sheet import SheetWriter
from ...draw.targets import read_pixels
from .. import compat
from ..stand_ins import viewport as stand_ins
from ..stand_ins.view_sheet import ViewSheet

_MOST_LOADING_SECONDS = 5.0
_BLOCK = 16  # pixels, over which an engine's noise evens out


def is_live(inputs: FrameInputs) -> bool:
    """Whether the view's sheet follows every frame."""
    may_write = compat.SHADERS_MAY_WRITE_IMAGES or opengl.is_in_use()
    return inputs.params.is_eevee and may_write and inputs.params.to_light is not None


class _Upload:
    """A sheet on its way through main memory. Until it shows, the composite has to stand in.

    Cycles does not tell when that is, so a row of its picture is compared with the sheet's.
    """

    def __init__(self, textures: list[Array], scene: GPUFrameBuffer | None) -> None:
        self.textures: list[Array] | None = textures  # until the sheet has them
        self.is_shown = False
        self.deadline = math.inf
        self._row = int(textures[0][:, ::_BLOCK, 3].sum(axis=1).argmax())
        self._wanted = textures[0][self._row].copy()
        self._first_error = self._error_in(scene)

    def look_for_it(self, scene: GPUFrameBuffer | None) -> None:
        if not (self.is_shown or self.textures):
            is_late = time.perf_counter() > self.deadline
            self.is_shown = is_late or self._error_in(scene) <= 0.7 * self._first_error

    def _error_in(self, scene: GPUFrameBuffer | None) -> float:
        if not scene:
            return 0
        shown, wanted = read_pixels(scene, len(self._wanted), 1, self._row)[0], self._wanted
        ours, theirs = (np.sqrt(each[:, :3].clip(0, 1)) for each in (wanted, shown))
        blocks = np.add.reduceat((ours - theirs) * wanted[:, 3:], range(0, len(wanted), _BLOCK))
        return float(np.abs(blocks).sum())


class SheetFeed:
    """Keeps one view's sheet current. Only `follow_up` may change Blender's data."""

    def __init__(self) -> None:
        self.scene_id = 0  # the session ID of the scene that the view shows
        self.is_settled = True
        self._wanted: stand_ins.SheetKind | None = None
        self._inputs: FrameInputs | None = None
        self._taken: Hashable = None  # the sheet and the render that it was last given
        self._written: tuple[SheetWriter, GPUTexture] | None = None  # for this frame alone
        self._needs_restart = False
        self._resized_at = -math.inf
        self._upload: _Upload | None = None
        self._filled: ViewSheet | None = None  # by an upload, which may be outdated

    def before_scene(self, renderer: ViewportRenderer, inputs: FrameInputs) -> None:
        """Write a live sheet, from a renderer that has been given these inputs."""
        is_still, sheet = self._note(inputs), self._sheet
        if not (sheet and (writer := renderer.sheet_writer())):
            return
        textures = [gpu.texture.from_image(image) for image in sheet.images]
        writer.write(textures)
        self._written, taken = (writer, textures[-1]), (sheet, renderer.render_count)
        self._needs_restart = is_still and (self._needs_restart or taken != self._taken)
        self._taken = taken

    def after_scene(
        self, renderer: ViewportRenderer, inputs: FrameInputs, scene: GPUFrameBuffer | None
    ) -> bool:
        """Says whether Blender's picture, which `scene` holds, has the sheet in it."""
        written, self._written = self._written, None
        if written:
            written[0].hide(written[1])  # from other views
        self._note(inputs)
        sheet = self._sheet
        if is_live(inputs) or not sheet:
            self._upload, self.is_settled = None, True
            return written is not None
        if (taken := (sheet, renderer.render_count)) != self._taken:
            self._upload = self._taken = None
            if renderer.is_final and (writer := renderer.sheet_writer()):
                self._upload, self._taken = _Upload(writer.read(sheet.sizes), scene), taken
        if self._upload:
            self._upload.look_for_it(scene)
        self.is_settled = bool(self._upload and self._upload.is_shown)
        return self.is_settled

    def follow_up(self, renderer: ViewportRenderer) -> bool:
        """Make or change the sheet. Says whether the view needs a redraw for it."""
        if bpy.app.is_job_running("RENDER"):  # whose thread may be reading Blender's data
            self.is_settled = True
            return False
        had_sheet, upload = self._sheet, self._upload
        if time.perf_counter() < self._resized_at + STILL_SECONDS:  # a new sheet would slow a drag
            self.is_settled = False
            return False
        sheet = stand_ins.provide_sheet(self.scene_id, self, self._wanted)
        if not sheet or sheet is not had_sheet:
            self._upload, self._filled, self.is_settled = None, None, not sheet
            return sheet is not None
        if self._inputs and is_live(self._inputs):
            self.is_settled = True
        if self._needs_restart:
            self._needs_restart = False
            sheet.restart_eevee()
        if upload and upload.textures:
            sheet.upload(upload.textures)
            self._filled, upload.textures = sheet, None
            upload.deadline = time.perf_counter() + _MOST_LOADING_SECONDS
        elif self._filled and not upload:
            self._filled = None
            sheet.hide()
        is_due = time.perf_counter() > upload.deadline if upload else renderer.is_final
        return is_due and not self.is_settled

    def close(self) -> None:
        stand_ins.provide_sheet(self.scene_id, self, None)

    @property
    def _sheet(self) -> ViewSheet | None:
        return stand_ins.sheet_of(self.scene_id, self, self._wanted)

    def _note(self, inputs: FrameInputs) -> bool:
        """Says whether the inputs are the same as before."""
        before, self._inputs, view = self._inputs, inputs, inputs.viewpoint
        kind = (view.width, view.height), is_live(inputs)
        self._wanted = kind if inputs.params.to_light else None
        if before and (before.viewpoint.width, before.viewpoint.height) != (
            view.width,
            view.height,
        ):
            self._resized_at = time.perf_counter()
        return bool(before and before.same_as(inputs))
