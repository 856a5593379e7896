"""numba compilation with a disk cache that may be missing, damaged or stale."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from isotop._base import progress
from isotop._numeric import compiling

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with contextlib.suppress(RuntimeError, OSError):  # nowhere is writable: compile on every run
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled = numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)
    return cast(Function, compiled)


@helper
def clamp(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@helper
def smoothstep(low: float, high: float, value: float) -> float:
    t = clamp((value - low) * (1.0 / (high - low)), 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def _fingerprint(function: Any) -> int:
    """Covers the constants and callees a kernel uses; numba watches only its own file."""
    parts = [repr(Path(function.__code__.co_filename).stat().st_mtime_ns).encode()]
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if hasattr(used, "py_func"):
            parts.append(b"%d" % _fingerprint(used.py_func))
        elif isinstance(used, np.ndarray):
            parts.append(used.tobytes())
        elif isinstance(used, int | float | tuple | np.generic):
            parts.append(repr(used).encode())
        elif getattr(used, "__name__", "") == "isotop._numeric.simd":
            parts.append(b"%d" % Path(used.__file__).stat().st_mtime_ns)
    return zlib.crc32(b"|".join(parts))


class _CheckedFile(IndexDataCacheFile):  # type: ignore[misc]
    """Adds a checksum, because damaged machine code crashes instead of raising."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (repr(key), data))

    def load(self, key: Any) -> Any:
        # Two processes that compile at once may give one file name to different signatures.
        saved_for, data = super().load(key) or (None, None)
        return data if saved_for == repr(key) else None

    def _save_data(self, name: str, data: Any) -> None:
        payload = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(zlib.crc32(payload).to_bytes(4) + payload)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        if zlib.crc32(stored[4:]).to_bytes(4) != stored[:4]:
            raise ValueError("damaged kernel cache")
        return pickle.loads(stored[4:])


class _Cache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _fingerprint(self._py_func)

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._cache_file.__class__ = _CheckedFile
        try:
            # The usual way first imports all of the compiler, which takes longer than the rest
            # of starting up. Machine code needs only numba's allocator.
            rtsys.initialize(context)
            found = self._load_overload(signature, context)
        except Exception:
            found = None
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            compiling.begin(self._py_func.__name__)
        return found

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk only costs the next start some time
            super().save_overload(signature, data)
        progress.clear()
