"""Writes `core.harmonics.fill_basis` out as GLSL, with each harmonic's gradient."""

from dataclasses import dataclass

from ..core.constants import MAX_DEGREE
from ..core.harmonics import fill_basis


@dataclass(frozen=True)
class _Dual:
    """GLSL for a vec4 that holds a gradient and then a value."""

    text: str

    @staticmethod
    def of(term: "_Dual | float") -> "_Dual":
        return term if isinstance(term, _Dual) else _Dual(f"vec4(0.0, 0.0, 0.0, {float(term)})")

    def __add__(self, other: "_Dual | float") -> "_Dual":
        return _Dual(f"({self.text} + {_Dual.of(other).text})")

    def __sub__(self, other: "_Dual | float") -> "_Dual":
        return _Dual(f"({self.text} - {_Dual.of(other).text})")

    def __mul__(self, other: "_Dual") -> "_Dual":
        return _Dual(f"product({self.text}, {other.text})")

    def __rmul__(self, factor: float) -> "_Dual":
        return _Dual(f"({float(factor)} * {self.text})")


def switch_cases() -> str:
    """For each four harmonics, a `case` that returns their duals as a mat4, from duals x, y and z.

    The first harmonic is given as zero, since it is kept with the other parameters.
    """
    count = (MAX_DEGREE + 1) ** 2
    basis: list[_Dual | float] = [0.0] * (count + -count % 4)
    fill_basis(_Dual("x"), _Dual("y"), _Dual("z"), MAX_DEGREE, basis)
    texts = [_Dual.of(term).text for term in (0.0, *basis[1:])]
    return " ".join(
        f"case {k // 4}: return mat4({', '.join(texts[k : k + 4])});" for k in range(0, count, 4)
    )
