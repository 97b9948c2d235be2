"""Extra fields that are directions, such as normals and velocities, which turn with the splats."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from .arrays import Array

# The fields in which trainers store normals, and from which lighting takes them.
TRAINED_NORMALS = (("nx", "ny", "nz"), ("normal_0", "normal_1", "normal_2"))

_NORMALS = r"n|normals?"
_VECTORS = r"v|vel|velocity|motion|flow|accel|acceleration|tangent|bitangent|dir|direction|offset"
_WHOLE = re.compile(rf"(?:scalar_|scal_)*(?:({_NORMALS})|{_VECTORS})", re.IGNORECASE)
_FIRST_OF_THREE = re.compile(rf"({_WHOLE.pattern}_?)(x|X|\d{{1,2}})", re.IGNORECASE)


def direction_fields(names: Collection[str]) -> Iterator[tuple[list[str], bool]]:
    """The names that may make up each direction, one or three, and whether it is a normal."""
    for name in names:
        if whole := _WHOLE.fullmatch(name):
            yield [name], bool(whole[1])
        elif first := _FIRST_OF_THREE.fullmatch(name):
            stem, is_normal, ending = first.groups()
            if ending.isdigit():  # motion_0 to motion_8 are three vectors
                endings = [str(int(ending) + step) for step in range(3) if int(ending) % 3 == 0]
            else:
                endings = list("xyz" if ending == "x" else "XYZ")
            if endings and all(stem + each in names for each in endings):
                yield [stem + each for each in endings], bool(is_normal)


def turned_directions(extras: dict[str, Array], linear: Array) -> dict[str, Array]:
    """The directions among extra fields, after a (3, 3) matrix. Normals keep their lengths."""
    turned = {}
    for names, is_normal in direction_fields(extras):
        vectors = np.column_stack([extras[name] for name in names])
        if vectors.shape[1] != 3 or vectors.dtype.kind != "f":
            continue
        result = vectors @ (np.linalg.pinv(linear) if is_normal else linear.T)
        if is_normal:
            before, after = (np.linalg.norm(v, axis=1, keepdims=True) for v in (vectors, result))
            result *= before / np.maximum(after, 1e-300)
        columns = result.T if len(names) == 3 else [result]
        for name, values in zip(names, columns, strict=True):
            turned[name] = np.ascontiguousarray(values, extras[name].dtype)
    return turned
