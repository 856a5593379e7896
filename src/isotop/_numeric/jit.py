"""numba compilation, with a cache in the user's cache directory."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from isotop._base import progress
from isotop._numeric import compiling, kernel_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Leaving out the wrappers that nothing calls shortens compiling.
_KERNEL = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
HELPER_OPTIONS = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_kernels: set[object] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    return _cached(function, _KERNEL)


def brief_kernel(function: Function) -> Function:
    """A short, frequent kernel. It keeps the GIL, as getting it back would take far longer."""
    return _cached(function, _KERNEL | {"nogil": False})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = numba.njit(**options)(function)
    kernel_cache.attach(compiled)
    _kernels.add(compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**HELPER_OPTIONS)(function))


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, happened: Any) -> None:
        if (compiled := happened.data["dispatcher"]) in _kernels:
            compiling.begin(compiled.__name__, kept=kernel_cache.prepare())

    def on_end(self, happened: Any) -> None:
        if happened.data["dispatcher"] in _kernels:
            progress.clear()


event.register("numba:compile", _CompileListener())


@helper
def clamp(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@helper
def smoothstep(low: float, high: float, value: float) -> float:
    t = clamp((value - low) * (1.0 / (high - low)), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)
