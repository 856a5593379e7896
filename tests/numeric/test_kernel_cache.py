"""Compiling kernels, and keeping them."""

import os
import subprocess
import sys

import psutil
from helpers import PATIENCE, wait_for

from isotop._commands.precompile import drawing_compiled_alongside
from isotop._numeric import compiling

KERNEL = """
from isotop._numeric.jit import kernel

@kernel
def double(value):
    return 2 * value

print(double(21))
"""


def test_kernels_run_whatever_state_their_cache_is_in(tmp_path):
    def compiles(**env):
        env = {**os.environ, "NUMBA_CACHE_DIR": str(cache), **env}
        result = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
        assert (result.returncode, result.stdout) == (0, "42\n"), result.stderr
        return "compiling" in result.stderr

    script, cache = tmp_path / "script.py", tmp_path / "cache"
    script.write_text(KERNEL)
    assert compiles()
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = cache.rglob(pattern)
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        assert compiles()
    assert not compiles()
    (tmp_path / "__pycache__").touch()
    nowhere = str(script / "nowhere")
    compiles(NUMBA_CACHE_DIR=nowhere, HOME=nowhere, XDG_CACHE_HOME=nowhere)


def test_machine_code_is_never_taken_for_that_of_another_signature(tmp_path):
    def output():
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, script], env=env, text=True).split()

    script = tmp_path / "script.py"
    script.write_text(KERNEL + "print(double(0.25))")
    assert output() == ["42", "0.5"]
    whole, fractional = sorted(tmp_path.rglob("*.nbc"))
    fractional.write_bytes(whole.read_bytes())  # as when two processes compile at once
    assert output() == ["42", "0.5"]


def test_one_child_helps_with_a_first_run_and_does_not_outlive_it(monkeypatch):
    def helping():
        return [
            child
            for child in psutil.Process().children()
            if child.status() != psutil.STATUS_ZOMBIE
            and "isotop._commands.precompile" in child.cmdline()
        ]

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with drawing_compiled_alongside():
        assert helping() == []
        compiling.begin("one")
        compiling.begin("another")
        (child,) = wait_for(helping)
    assert not child.is_running()


REHEARSED = """
from isotop._commands import precompile
from isotop import pictures
from isotop._numeric.jit import _Cache
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

canyon = Canyon(demo=True)
canyon.replay(DemoSource(processes=8, time=-30).history(), 0)
precompile.draw_a_little()
_Cache.load_overload = lambda self, *_: print(self._py_func.__name__)
pictures.draw(canyon, 800, 450, renderer="cpu")
"""


def test_the_rehearsal_leaves_no_kernel_for_a_real_picture_to_compile():
    command = [sys.executable, "-c", REHEARSED]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE) == ""
