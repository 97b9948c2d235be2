"""Finds the meshes that are shiny enough to show a sharp picture of a capture."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compositing.snapshot import Reflector
from ...core.arrays import Array
from ...core.camera import Camera

_ROUGHEST = 0.25  # from here on, the blur is wider than cards are
_TEXTURED = 0.1  # the roughness that is assumed of a linked socket
_DIELECTRIC = 0.1  # about how much light a surface that is no metal reflects
_MOST = 16  # objects whose faces are read
_SAMPLES = 256  # faces of each


class Shine(NamedTuple):
    strength: float
    roughness: float


class Candidate(NamedTuple):
    mesh: Any
    to_world: Array
    box: Array
    shines: Sequence[Shine | None]  # of each material slot


def shine_of(nodes: Iterable[Any]) -> Shine | None:
    """The strongest sharp reflection or refraction of a material with these nodes."""
    shines = (shine for node in nodes for shine in _shines_of(node))
    return max((s for s in shines if s.strength and s.roughness <= _ROUGHEST), default=None)


def _shines_of(node: Any) -> Iterator[Shine]:
    def value(name: str, if_linked: float) -> float:
        return if_linked if node.inputs[name].is_linked else node.inputs[name].default_value

    if node.type in {"BSDF_GLOSSY", "BSDF_METALLIC", "BSDF_GLASS", "BSDF_REFRACTION"}:
        yield Shine(1, value("Roughness", _TEXTURED))
    elif node.type == "BSDF_PRINCIPLED":
        strength = max(value("Metallic", 0.5), value("Transmission Weight", 1), _DIELECTRIC)
        yield Shine(strength, value("Roughness", _TEXTURED))
        yield Shine(_DIELECTRIC * value("Coat Weight", 1), value("Coat Roughness", _TEXTURED))


def of(candidates: Sequence[Candidate], camera: Camera) -> list[Reflector]:
    """Read those that take up the most of a camera's picture."""
    if not candidates:
        return []
    from ...compositing.bounds import shares_of

    shares = shares_of(np.nan_to_num([each.box for each in candidates]), camera)
    largest = (index for index in np.argsort(-shares)[:_MOST] if shares[index])
    return [each for index in largest for each in _read(candidates[index], shares[index])]


def _read(candidate: Candidate, share: float) -> Iterator[Reflector]:
    mesh, to_world, box, shines = candidate
    areas, slots = np.empty(len(mesh.polygons), "f"), np.zeros(len(mesh.polygons), "i")
    mesh.polygons.foreach_get("area", areas)
    if "material_index" in mesh.attributes:
        mesh.polygons.foreach_get("material_index", slots)
    strengths = np.array([shine.strength if shine else 0 for shine in shines])
    sums = np.cumsum(np.nan_to_num(areas) * strengths.take(slots, mode="clip"), dtype=float)
    if not (len(sums) and sums[-1] > 0 and abs(np.linalg.det(to_world)) > 0):
        return
    rows = np.searchsorted(sums, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * sums[-1])
    faces = [mesh.polygons[row] for row in rows]
    centres = np.array([face.center for face in faces]) @ to_world[:3, :3].T + to_world[:3, 3]
    normals = np.array([face.normal for face in faces]) @ np.linalg.inv(to_world[:3, :3])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    shine = max(each for each in shines if each)
    yield Reflector(box, centres, normals, *shine, share)
