"""numba compilation, with a cache in the user's cache directory."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from isotop._base import progress
from isotop._numeric import compiling, fingerprint, kernel_cache, numba_private

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL = {"nogil": True, "error_model": "numpy", **numba_private.shortcuts("no_cfunc_wrapper")}
_HELPER = {
    "error_model": "numpy",
    **numba_private.shortcuts("forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"),
}
_kernels: set[object] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    return _cached(function, _KERNEL)


def brief_kernel(function: Function) -> Function:
    """One that is called often and is soon done. Getting the GIL back would take far longer."""
    return _cached(function, _KERNEL | {"nogil": False})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled = numba.njit(**options)(function)
    plain = functools.partial(_plainly_cached, function, options)
    if not numba_private.give_own_cache(compiled, plain):
        compiled = plain()
    _kernels.add(compiled)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(**_HELPER)(function))


def _plainly_cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    if not kernel_cache.prepare():  # numba would turn to the package's own directory
        return numba.njit(**options)(function)
    # numba watches only a kernel's own file, so each version of the package has a directory.
    usual = getattr(numba.config, "CACHE_DIR", "")
    numba.config.CACHE_DIR = str(kernel_cache.directory() / fingerprint.of_package())
    try:
        return numba.njit(cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


def _begin(compiled: Any) -> None:
    if compiled in _kernels:
        compiling.begin(compiled.__name__, kept=kernel_cache.prepare())


def _end(compiled: Any) -> None:
    if compiled in _kernels:
        progress.clear()


numba_private.on_compiling(_begin, _end)


@helper
def clamp(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@helper
def smoothstep(low: float, high: float, value: float) -> float:
    t = clamp((value - low) * (1.0 / (high - low)), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)
