"""Decorators for numba kernels. Importing this module loads numba, so `register()` must not."""

from collections.abc import Callable
from typing import Any

import numba

from . import cache

# Everything in fastmath except the promise of finite values, which user data does not keep.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call and keep the result on disk. Spread it over cores with `pool`."""
    layer = function.__module__.removeprefix(__name__.removesuffix("core.jit")).partition(".")[0]
    folder = cache.folder_for(layer)
    # Other add-ons share numba's setting, and it is only read while decorating.
    previous = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous  # type: ignore[attr-defined]


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, compiled into each kernel that calls it. Python cannot call it."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
