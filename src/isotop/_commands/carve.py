"""The recorder's child, which catches the land up and saves it, so that nobody waits long for that.

The recorder works without it: whoever needs the land catches it up.
"""

import contextlib
import gc
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple

from isotop._base import progress
from isotop._base.errors import cause_of
from isotop._names.naming import Naming, Rate
from isotop._record.location import Files, this_machine
from isotop._record.recorder import Recorder, Role

#: Not at once, since a recorder starts at login, when the machine is busiest.
FIRST_CHECK_SECONDS = 600.0
#: No child starts sooner than this after the last.
CHECK_SECONDS = 3600.0
#: A land is some megabytes, and this much is caught up in a second or two.
STALE_SECONDS = 12 * 3600.0
#: Kept lands are most of what it writes, and a long record soon thins them further than this.
_LANDS_APART_SECONDS = 2400.0
#: The child's Geology. Arguments would show every user the names in its rules.
_VARIABLE = "ISOTOP_CARVE"


class Geology(NamedTuple):
    """The user's choices that shape the land."""

    relax: str | None
    rates: tuple[Rate, ...]


class Carver:
    """The recorder's end."""

    def __init__(self, recorder: Recorder, geology: Geology) -> None:
        self._recorder, self._geology = recorder, geology
        self._child: int | None = None
        self._next_check = FIRST_CHECK_SECONDS

    def tick(self, elapsed: float) -> None:
        if self._child and os.waitpid(self._child, os.WNOHANG)[0]:
            self._child = None
        if elapsed < self._next_check:
            return
        self._next_check = elapsed + CHECK_SECONDS
        self.close()
        recorder = self._recorder
        if recorder.files and recorder.role == Role.WRITER and _is_stale(recorder.files.land):
            recorder.commit()
            self._child = _start(self._geology)

    def close(self) -> None:
        """It can be killed at any moment."""
        if self._child:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)
            self._child = None


def in_a_child(geology: Geology) -> None:
    """Catch the land up with what is filed, and wait for that."""
    if child := _start(geology):
        os.waitpid(child, 0)


def carve(files: Files, parent: int, geology: Geology) -> None:
    from isotop._storage.land_store import LandStore
    from isotop.views.canyon import Canyon

    recorder = Recorder(files)
    # The open minute will have grown by the time that the land goes on from it.
    recorder.chronicle.reads_tail = False
    canyon = Canyon(naming=Naming(rates=geology.rates), relax=geology.relax or "exponential")
    land_store = LandStore(canyon, recorder)
    with progress.diverted(lambda _: None):
        land_store.load(_LANDS_APART_SECONDS)
    if os.getppid() == parent:  # else the lock may have passed to another
        land_store.save_as_loaded()
    for note in land_store.notes():
        progress.say(note)


def _is_stale(land: Path) -> bool:
    with contextlib.suppress(OSError):
        return abs(time.time() - land.stat().st_mtime) >= STALE_SECONDS
    return True


def _start(geology: Geology) -> int | None:
    try:
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, _VARIABLE: json.dumps(geology)}
        return os.posix_spawn(sys.executable, command, environment)
    except OSError as error:
        _tell_failure(error)
        return None


def _tell_failure(error: Exception) -> None:
    progress.say(f"the land is not carved for now: {cause_of(error)}; recording goes on")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.nice(10)
    with contextlib.suppress(OSError):  # the service shields the recorder from the OOM killer
        Path("/proc/self/oom_score_adj").write_text("1000")
    gc.disable()
    try:
        carve(this_machine(), int(sys.argv[1]), Geology(*json.loads(os.environ[_VARIABLE])))
    except Exception as failure:
        _tell_failure(failure)
    gc.freeze()
