"""Every use of numba's private interfaces. Each is checked, and gives way to a public one."""

import contextlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import llvmlite
import numba
import numpy as np

from isotop._numeric import fingerprint, kernel_cache

_SETTINGS = sorted(
    (name, value)
    for name, value in os.environ.items()
    if name.startswith("NUMBA_") and name != "NUMBA_CACHE_DIR"
)
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def shortcuts(*names: str) -> dict[str, bool]:
    """Those of these options that this numba knows. They only shorten compiling."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: True for name in names if hasattr(CPUTargetOptions, name)}


def on_compiling(begin: Callable[[Any], None], end: Callable[[Any], None]) -> None:
    """Call these with each function that numba compiles."""
    with contextlib.suppress(ImportError, AttributeError, TypeError, ValueError):
        from numba.core import event

        class Listener(event.Listener):  # type: ignore[misc]
            def on_start(self, happened: Any) -> None:
                begin(happened.data.get("dispatcher"))

            def on_end(self, happened: Any) -> None:
                end(happened.data.get("dispatcher"))

        event.register("numba:compile", Listener())


def give_own_cache(compiled: Any, plain: Callable[[], Any]) -> bool:
    """False if it cannot be done. `plain` makes the same kernel with numba's `cache=True`."""
    present = getattr(compiled, "_cache", None)
    if not (hasattr(present, "load_overload") and hasattr(present, "save_overload")):
        return False
    compiled._cache = _Cache(compiled, plain)
    return True


class _Cache:
    """numba's own has no checksum, and loads all of the compiler before any machine code."""

    def __init__(self, compiled: Any, plain: Callable[[], Any]) -> None:
        self._compiled, self._plain = compiled, plain
        self._works = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fallback, name)

    @cached_property
    def _fallback(self) -> Any:
        return self._plain()._cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            if data := kernel_cache.load(self._name(signature, context.codegen())):
                rtsys.initialize(context)  # machine code needs only numba's allocator
                return CompileResult._rebuild(context, *pickle.loads(data))
        except Exception:
            self._works = False
        with contextlib.suppress(Exception):
            return self._fallback.load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.serialize import dumps

            # Code that holds this process's addresses is of no use to another.
            portable = not result.library.has_dynamic_globals
            if self._works and portable and hasattr(CompileResult, "_rebuild"):
                kernel_cache.save(self._name(signature, result.codegen), dumps(result._reduce()))
                return
        with contextlib.suppress(Exception):  # a full disk only costs the next start some time
            self._fallback.save_overload(signature, result)

    def _name(self, signature: Any, codegen: Any) -> str:
        function = self._compiled.py_func
        made_from = fingerprint.of_function(function), sorted(self._compiled.targetoptions.items())
        made_for = function.__module__, signature, codegen.magic_tuple()
        return (
            f"{function.__name__}-{fingerprint.digest(made_from, made_for, _VERSIONS, _SETTINGS)}"
        )
