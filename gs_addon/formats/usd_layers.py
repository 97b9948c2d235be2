"""Opens the files of a USD stage, each only once it is known to be safe to."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pxr import Ar, Sdf, Usd

from ..core import child_process
from ..core.errors import SplatError
from . import validation

_PROBE = Path(__file__).with_name("usd_probe.py")
# The probe gets this long, which allows for a cold start and a slow network drive.
_PROBE_SECONDS, _PROBE_BYTES_A_SECOND = 20, 5e6


def checked_layers(path: Path) -> list[Sdf.Layer]:
    """Open a file and all that it refers to, each checked before USD gets to follow its name."""
    identifiers = [str(path)]
    layers: list[Sdf.Layer] = []
    for identifier in identifiers:
        file = Path(Ar.SplitPackageRelativePathOuter(identifier)[0])
        if layers:
            validation.existing_file(path.parent, os.path.relpath(file, path.parent))
        if not _is_text(file):
            _check_name(file)
            _check_whole(file)
            _probe(identifier, file.stat().st_size)
        if held := Sdf.Layer.Find(identifier):  # the file may have changed since then
            held.Reload(force=True)
        if not (layer := Sdf.Layer.FindOrOpen(identifier)):
            raise SplatError(f"the file is damaged (USD cannot open {Path(identifier).name})")
        layers.append(layer)
        for name in filter(None, [*layer.GetCompositionAssetDependencies(), *_clip_names(layer)]):
            validation.check_relative(name)
            named = str(file.parent / layer.ComputeAbsolutePath(name))
            identifiers += [] if named in identifiers else [named]
    return layers


def cause_of(error: Exception) -> str:
    """USD's first remark, without the place in its source."""
    return re.sub(r"\s+", " ", error.args[0].commentary)[:200]


def _clip_names(layer: Sdf.Layer) -> Iterator[str]:
    """The files that animated values come from, which USD does not count as dependencies."""
    paths: list[Sdf.Path] = []
    layer.Traverse("/", paths.append)
    for prim in filter(None, map(layer.GetPrimAtPath, paths)):
        for clips in prim.GetInfo("clips").values() if prim.HasInfo("clips") else ():
            if "templateAssetPath" in clips:
                raise SplatError("value clips that are named by a template are not supported")
            yield from (asset.path for asset in clips.get("assetPaths", ()))
            yield clips.get("manifestAssetPath", Sdf.AssetPath()).path


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return not file.read(8).startswith((b"PXR-USDC", b"PK"))


def _check_name(path: Path) -> None:
    if Usd.GetVersion() >= (0, 26):
        return
    if path.suffix.lower() == ".usdz" != path.suffix:
        raise SplatError("the USD of Blender 4.5 needs the ending .usdz in lower case")
    if os.name == "nt" and not str(path).isascii():
        raise SplatError("on Windows, the USD of Blender 4.5 needs a path of only ASCII letters")


def _check_whole(path: Path) -> None:
    """Refuse a truncated binary layer, which shows in the table of sections at its end."""
    with path.open("rb") as file:
        if (head := file.read(24)).startswith(b"PXR-USDC"):
            size, table = path.stat().st_size, int.from_bytes(head[16:], "little")
            validation.check_length(table + 8, size)
            file.seek(table)
            validation.check_length(table + 8 + 32 * int.from_bytes(file.read(8), "little"), size)


def _probe(identifier: str, size: int) -> None:
    """Read a binary layer in a subprocess first. Damage can make USD abort, hang or fill memory."""
    try:
        probe = subprocess.run(
            [*child_process.PYTHON, _PROBE, identifier, str(size)],
            capture_output=True,
            timeout=_PROBE_SECONDS + size / _PROBE_BYTES_A_SECOND,
            **child_process.python_options(PXR_WORK_THREAD_LIMIT="1"),
        )
    except subprocess.TimeoutExpired:
        raise SplatError("the file is damaged (USD does not finish reading it)") from None
    # A probe that could not start says nothing about the file.
    if probe.stdout.startswith(b"started") and probe.returncode:
        raise SplatError(f"the file is damaged (USD fails on {Path(identifier).name})")
