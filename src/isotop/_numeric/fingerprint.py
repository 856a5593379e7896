"""A digest of everything that a kernel's machine code is made from."""

import enum
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

_SIMD_FILES = [
    Path(__file__).with_name(f"{name}.py") for name in ("vectors", "simd", "bundle", "lookups")
]
_SETTINGS = sorted(
    (name, value)
    for name, value in os.environ.items()
    if name.startswith("NUMBA_") and name != "NUMBA_CACHE_DIR"
)
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def of_kernel(kernel: Any, signature: object) -> str:
    return _digest(_describe(kernel, []), kernel.__module__, signature, _VERSIONS, _SETTINGS)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@functools.cache
def of_function(function: Any) -> str:
    """Covers its file, and the constants and callees that it takes from other files."""
    names = sorted(set(_names(function.__code__)))
    used = [function.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    used += function.__defaults__ or ()
    used = [each for each in used if getattr(each, "py_func", None) is not function]
    source = _of_file(function.__code__.co_filename)
    return _digest(source, function.__qualname__, [_describe(each, names) for each in used])


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(used: Any, attributes: list[str]) -> object:
    if isinstance(used, ModuleType):
        if not _is_ours(used.__name__):
            return used.__name__
        members = [_describe(vars(used).get(name), []) for name in attributes]
        return _of_file(used.__file__), members
    if hasattr(used, "py_func"):
        return of_function(used.py_func), sorted(getattr(used, "targetoptions", {}).items())
    if isinstance(used, np.ndarray):
        return used.dtype.str, used.shape, hashlib.sha256(used.tobytes()).hexdigest()
    if isinstance(used, tuple):
        return [_describe(each, attributes) for each in used], getattr(used, "_fields", ())
    if isinstance(used, int | float | str | np.generic | enum.Enum):
        return repr(used)
    if _is_ours(getattr(used, "__module__", None) or ""):  # a class, or a SIMD operation
        file = getattr(inspect.getmodule(used), "__file__", __file__)
        return _of_file(file), [_of_file(each) for each in _SIMD_FILES]
    return getattr(used, "__name__", None)


def _is_ours(module: str) -> bool:
    return module.startswith("isotop.")


@functools.cache
def _of_file(file: str | Path) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
