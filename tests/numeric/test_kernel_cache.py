"""Compiling kernels, and keeping them."""

import importlib.util
import os
import resource
import subprocess
import sys
import threading
import time

import psutil
import pytest
from helpers import PATIENCE, wait_for

from isotop._base.units import SIZE
from isotop._commands import precompile
from isotop._commands.arguments import parse
from isotop._display.aim import Aim
from isotop._display.export.still import still_detail
from isotop._geology.canyon.drainage import way_preferences
from isotop._numeric import compiling, fingerprint
from isotop.views._canyon.look.paint import textures

KERNEL = """
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
from constants import FACTOR
from isotop._numeric.jit import kernel

@kernel
def scaled(value):
    return FACTOR * value

print(scaled(21), scaled(0.25))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    return tmp_path / "cache/isotop/kernels"


@pytest.fixture
def start(tmp_path, cache):
    """Runs a small kernel, checks its answers and gives what was said."""

    def run(factor=2, preexec_fn=None, **env):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", script]
        result = subprocess.run(
            command, env=os.environ | env, capture_output=True, text=True, preexec_fn=preexec_fn
        )
        assert result.stdout == f"{21 * factor} {factor / 4}\n", result.stderr
        assert not (tmp_path / "__pycache__").exists()
        return result.stderr

    script = tmp_path / "script.py"
    script.write_text(KERNEL)
    return run


def test_a_kept_kernel_is_loaded_without_the_compiler(start):
    assert "numba.np.linalg" in start(PYTHONPROFILEIMPORTTIME="1")
    assert "numba.np.linalg" not in start(PYTHONPROFILEIMPORTTIME="1")


@pytest.mark.slow
def test_kernels_are_kept_for_the_user_and_no_damaged_or_stale_one_is_run(start, cache):
    cache.mkdir(parents=True)
    (cache / "old").touch()
    os.utime(cache / "old", (time.time() - 99 * 86400,) * 2)
    assert "compiling kernels, once" in start()
    assert not (cache / "old").exists()
    assert start() == ""

    # It still unpickles and links, so only the checksum can tell.
    files = list(cache.glob("scaled-*/*.nbc"))
    sound = [file.read_bytes() for file in files]
    damaged = sound[0].replace(b"FACTOR * value", b"FACTOR + value")
    assert damaged != sound[0]
    files[0].write_bytes(damaged)
    files[1].write_bytes(sound[1][: len(sound[1]) // 2])
    assert "compiling" in start()
    assert b"FACTOR + value" not in files[0].read_bytes()
    assert files[1].stat().st_size > len(sound[1]) * 0.9

    next(cache.glob("scaled-*/*.nbi")).write_bytes(b"")
    assert "compiling" in start()
    assert start() == ""

    assert "compiling" in start(factor=3)


def test_with_nowhere_to_keep_kernels_it_says_so(start, tmp_path):
    said = start(XDG_CACHE_HOME=str(tmp_path / "script.py"))
    assert "at every start" in said and "NUMBA_CACHE_DIR" in said and "once" not in said


def test_a_kernel_that_is_too_large_to_save_still_runs(start):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "file too large" in start(preexec_fn=limit_files)
    assert "compiling kernels, once" in start()
    assert start() == ""


def test_a_fingerprint_follows_callees_and_constants_but_not_the_place(tmp_path):
    def of_kernel(folder, **elsewhere):
        file = tmp_path / folder / "module.py"
        file.parent.mkdir()
        file.write_text(
            "from isotop._numeric.jit import helper\n"
            "callee = helper(lambda x: x * GAIN)\n"
            "def outer(x):\n    return (lambda: callee(x) + TABLE[0])()\n"
        )
        spec = importlib.util.spec_from_file_location("module", file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        vars(module).update({"GAIN": 2, "TABLE": (1, 2)} | elsewhere)
        return fingerprint.of_function(module.outer)

    assert of_kernel("a") == of_kernel("b")
    assert len({of_kernel("c"), of_kernel("d", GAIN=3), of_kernel("e", TABLE=(1, 3))}) == 3


def test_one_child_helps_with_a_first_run_and_does_not_outlive_it(monkeypatch):
    def helping():
        return [
            child
            for child in psutil.Process().children()
            if child.status() != psutil.STATUS_ZOMBIE
            and "isotop._commands.precompile" in child.cmdline()
        ]

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with precompile.drawing_compiled_alongside():
        assert helping() == []
        compiling.begin("one")
        compiling.begin("another")
        (child,) = wait_for(helping)
    assert not child.is_running()


REHEARSED = """
from isotop._commands import precompile
from isotop import pictures
from isotop._numeric import fingerprint
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

canyon = Canyon(demo=True)
canyon.replay(DemoSource(processes=8, time=-30).history(), 0)
precompile.run_drawing_kernels()
fingerprint.of_kernel = lambda kernel, _: print(kernel.__name__)
pictures.draw(canyon, 800, 450, renderer="cpu")
"""


def test_the_rehearsal_leaves_no_kernel_for_a_real_picture_to_compile():
    command = [sys.executable, "-c", REHEARSED]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == ""


def test_the_thread_that_loads_drawing_kernels_compiles_none(monkeypatch):
    """It would hold numba's one lock, and repeat the child's work."""
    reached, compiled = threading.Event(), []

    def draw(camera):
        try:
            compiling.begin("a drawing kernel")
            compiled.append(camera)
        finally:
            reached.set()

    monkeypatch.setattr(precompile, "_draw_flat_land", draw)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    options = parse(["--demo"])
    # So that the textures' own kernels are compiled already.
    textures(still_detail(Aim().roughly, options.width, options.height))
    way_preferences(SIZE)
    with precompile.still_prepared_alongside(options):
        assert reached.wait(PATIENCE)
    assert not compiled
