"""Works out from a material's or a world's nodes what its volume does to light."""

from collections.abc import Callable
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..core.arrays import Array
from .node_values import Inputs, NodeValues, output_node

GridReader = Callable[[str], Array | None]  # a grid's (n, 1) values at the samples, by its name


class Medium(NamedTuple):
    """Each is (1, 3) if it is the same everywhere, or else (n, 3), and is given for one metre."""

    extinction: Array  # by absorption and scattering together
    scattering: Array
    emission: Array


class Samples(NamedTuple):
    """Places in a volume. Each is (n, 3)."""

    in_world: Array
    in_object: Array
    generated: Array  # from 0 to 1 over the object's box


def medium_of(
    owner: bpy.types.Material | bpy.types.World | None,
    target: str = "CYCLES",
    samples: Callable[[], Samples] | None = None,
    grid: GridReader = lambda _: np.ones((1, 1)),
) -> Medium | None:
    """None if it has no volume. `samples` is called only if that varies.

    Without samples, a texture counts as a half.
    """
    output = output_node(owner, target)
    if not (output and output.inputs["Volume"].is_linked):
        return None
    values = _VolumeValues(samples, grid).value_of(output.inputs["Volume"]) * np.ones(9)
    return Medium(*np.hsplit(np.nan_to_num(values).clip(0), 3))


def _joined(absorption: Any = 0.0, scattering: Any = 0.0, emission: Any = 0.0) -> Array:
    parts = absorption + scattering, scattering, emission, np.zeros((1, 3))
    return np.hstack(np.broadcast_arrays(*parts)[:3])


class _VolumeValues(NodeValues):
    """A shader's value has the nine columns of a `Medium`."""

    ray = "Shadow"

    def __init__(self, samples: Callable[[], Samples] | None, grid: GridReader) -> None:
        self._samples, self._read_grid = samples, grid

    def places(self) -> Array:
        return self._samples().generated if self._samples else super().places()

    def _grid(self, name: str, if_missing: float) -> Array:
        values = self._read_grid(name)
        return np.full((1, 1), if_missing) if values is None else values

    def output_of(self, node: Any, output: Any, given: Inputs) -> Array:
        match node.type:
            case "VOLUME_ABSORPTION":
                return _joined(absorption=(1 - given("Color")) * given("Density").clip(0))
            case "VOLUME_SCATTER":
                return _joined(scattering=given("Color") * given("Density").clip(0))
            case "VOLUME_COEFFICIENTS":
                names = "Absorption", "Scatter", "Emission"
                return _joined(*(given(f"{name} Coefficients") for name in names))
            case "PRINCIPLED_VOLUME":
                grid = self._grid(node.inputs["Density Attribute"].default_value, 1)
                colour, density = given("Color"), given("Density").clip(0) * grid
                absorbed = (1 - colour).clip(0) * (1 - given("Absorption Color") ** 0.5).clip(0)
                emission = given("Emission Color") * given("Emission Strength")
                return _joined(absorbed * density, colour * density, emission)
            case "EMISSION":
                return _joined(emission=given(0) * given(1))
            case "ATTRIBUTE":
                return self._grid(node.attribute_name, 0)
            case "VOLUME_INFO":
                return self._grid(output.name.lower(), 0)
            case "TEX_COORD" | "NEW_GEOMETRY" if self._samples:
                samples = self._samples()
                if other := getattr(node, "object", None):
                    to_other = np.array(other.matrix_world.inverted_safe())[:3]
                    in_other = samples.in_world @ to_other[:, :3].T + to_other[:, 3]
                    samples = samples._replace(in_object=in_other)
                named = {"Object": samples.in_object, "Position": samples.in_world}
                return named.get(output.name, samples.generated)
        if output.type == "SHADER" and node.type not in {"MIX_SHADER", "ADD_SHADER"}:
            return _joined()  # a surface's
        if node.type.startswith("TEX_") and not self._samples:
            return np.full((1, 1), 0.5)
        return super().output_of(node, output, given)
