"""What the recorder costs over an hour, beside atop's."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from _measure import ISOTOP, Row
from catching_up import record_the_demo

from isotop._commands import carve
from isotop._record.location import Files, this_machine

PROCESSES = 300
SECONDS = 3600
#: Linux usually writes a dirty page this late, after which the next addition counts again.
#: Some machines wait far longer, so the benchmark sees to it.
WRITEBACK_SECONDS = 30
DAY = 86_400
MIB = 1 << 20


class Cost(NamedTuple):
    """Memory is the process's own. The rest takes in its children."""

    peak_bytes: int
    cpu_seconds: float
    written_bytes: int
    #: The part of that which its children wrote.
    childrens_bytes: int
    childrens_seconds: float


def rows() -> list[Row]:
    """The hour is the dearest kind: in it, a child carves the most that one usually has to."""
    if sys.platform != "linux":
        return []
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as directory, _crowd():  # /tmp may be memory
        files = Files(Path(directory, "isotop", this_machine().land.name))
        record_the_demo(files, carve.STALE_SECONDS)
        environment = {key: value for key, value in os.environ.items() if "SUDO_" not in key}
        environment |= {"XDG_DATA_HOME": directory, "ATOPACCT": ""}
        compile_kernels = [*ISOTOP, "--heightmap", f"{directory}/heights.png", "--at", "now"]
        subprocess.run(compile_kernels, env=environment, check=True)
        commands = [[*ISOTOP, "--record"]]
        if shutil.which("atop"):
            commands += [["atop", "-w", f"{directory}/atop{n}", str(n)] for n in (60, 600)]
        ours, *atops = _watch(commands, environment, files.tail)
        assert files.land.exists(), "no child carved"

    def daily(cost: Cost) -> float:
        own = (cost.written_bytes - cost.childrens_bytes) * DAY / SECONDS
        return own + cost.childrens_bytes * DAY / carve.STALE_SECONDS

    figures = (
        ("peak memory", lambda cost: cost.peak_bytes / MIB, "{:.1f} MiB", 30),
        ("CPU, children included", lambda cost: cost.cpu_seconds / SECONDS, "{:.3%}", 0.003),
        ("written in a day, children included", lambda cost: daily(cost) / 1e6, "{:.1f} MB", 50),
    )
    child = f"{ours.childrens_seconds / SECONDS:.3%}, and {ours.childrens_bytes / 1e6:.1f} MB"
    return [
        Row(
            f"Recorder, {PROCESSES} processes: {work}",
            form.format(figure(ours)),
            "atop every 1 and 10 minutes: " + ", ".join(form.format(figure(it)) for it in atops),
            f"under {form.format(most)}",
            figure(ours) < most,
        )
        for work, figure, form, most in figures
    ] + [Row("Of that, the child, which runs twice a day", child, "", "", True)]


@contextlib.contextmanager
def _crowd() -> Iterator[None]:
    """Idle processes with names of their own, enough to bring the machine up to PROCESSES."""
    with contextlib.ExitStack() as stack:
        links = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for number in range(PROCESSES - len(psutil.pids())):
            link = links / f"idle{number}"
            link.symlink_to(shutil.which("sleep"))
            child = stack.enter_context(subprocess.Popen([link, str(2 * SECONDS)]))
            stack.callback(child.kill)
        yield


def _watch(commands: list[list[str]], environment: dict[str, str], tail: Path) -> list[Cost]:
    with contextlib.ExitStack() as stack:
        watched = [stack.enter_context(psutil.Popen(each, env=environment)) for each in commands]
        for process in watched:
            stack.callback(process.terminate)
        end = time.monotonic() + SECONDS
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, WRITEBACK_SECONDS))
            with tail.open("rb") as file:
                os.fsync(file)
        return [_cost(process) for process in watched]


def _cost(process: psutil.Process) -> Cost:
    def number(file: str, label: str) -> int:
        return int(Path(f"/proc/{process.pid}/{file}").read_text().partition(label)[2].split()[0])

    written = number("io", "\nwrite_bytes:")
    own = number(f"task/{process.pid}/io", "\nwrite_bytes:")
    peak, seconds = number("status", "VmHWM:") << 10, process.cpu_times()[:4]
    return Cost(peak, sum(seconds), written, written - own, sum(seconds[2:]))
