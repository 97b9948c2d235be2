"""The array type used in annotations. Shapes and dtypes are stated beside each use."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
