"""Splat file formats, one module each. Each is imported when a file first needs it."""

import os
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ..core.errors import SplatError
from ..core.splats import Splats
from . import guards
from .gather import cleaned


@dataclass(frozen=True)
class Format:
    name: str
    endings: tuple[str, ...]
    reader: str  # the module with `read(path)`
    writer: str | None  # the module with `write(splats, path)`


# The first match wins, so a longer ending comes before a shorter one.
FORMATS = (
    Format("PLY", (".ply",), "ply", "ply"),
    Format("Splat", (".splat",), "dot_splat", None),
    Format("SOG", (".sog", ".json"), "sog", None),
)


def format_of(path: Path) -> Format:
    for candidate in FORMATS:
        if path.name.lower().endswith(candidate.endings):
            return candidate
    known = ", ".join(ending for candidate in FORMATS for ending in candidate.endings)
    raise SplatError(f"its name has none of the endings of splat files ({known})")


def read(path: str | os.PathLike[str], level: int = 0) -> Splats:
    """In the file's own axes. `level` picks the detail of a streamed SOG, 0 being the finest."""
    path = _index_of(Path(path))
    with guards.reading(path):
        reader = format_of(path).reader
        if not path.stat().st_size:
            raise SplatError("the file is empty")
        options = {"level": level} if reader == "sog" else {}
        return import_module(f".{reader}", __name__).read(path, **options)


def _index_of(path: Path) -> Path:
    """A SOG's folder stands for the index in it."""
    return next((path / n for n in ("lod-meta.json", "meta.json") if (path / n).exists()), path)


def write(splats: Splats, path: str | os.PathLike[str]) -> None:
    """In the format that the name asks for. A file of that name stays whole until this succeeds."""
    path = Path(path)
    with guards.naming(path):
        target = format_of(path)
        if not target.writer:
            raise SplatError(f"{target.name} files can be read but not written")
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            import_module(f".{target.writer}", __name__).write(cleaned(splats), draft)
            draft.replace(path)
