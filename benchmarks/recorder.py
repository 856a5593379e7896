"""What the recorder costs, and whether its memory and its file level off."""

import contextlib
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from _measure import Row

PROCESSES = 300
#: One usual interval between saves.
WINDOW_SECONDS = 300
DAYS = 30
NAMES = 100_000
SAMPLES_A_DAY = 144
SAMPLES_A_SAVE = 18
MIB = 1 << 20


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as directory, _crowd():
        share, peak, opengl = _watch_recorder(Path(directory))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        days = fresh_process.submit(_simulate_month).result()
    (early_memory, early_size), (memory, size) = days[DAYS // 3 - 1], days[-1]
    month = f"after {DAYS} simulated days and {NAMES:,} names"
    return [
        Row(
            f"Recorder CPU, {PROCESSES} processes",
            f"{share:.2%} of a core",
            "",
            "under 0.5%",
            share < 0.005,
        ),
        Row(
            "Recorder peak memory, cold kernel cache",
            f"{peak / MIB:.0f} MiB",
            "",
            "under 220 MiB",
            peak < 220 * MIB,
        ),
        Row("Recorder's OpenGL libraries", ", ".join(opengl) or "none", "", "none", not opengl),
        Row(
            f"Memory {month}",
            f"{memory / MIB:.0f} MiB",
            f"day {DAYS // 3}: {early_memory / MIB:.0f} MiB",
            "within 5%",
            memory < 1.05 * early_memory,
        ),
        Row(
            f"Canyon file {month}",
            f"{size / MIB:.2f} MiB",
            f"day {DAYS // 3}: {early_size / MIB:.2f} MiB",
            "within 10%",
            size < 1.1 * early_size,
        ),
    ]


@contextlib.contextmanager
def _crowd() -> Iterator[None]:
    """Idle processes, enough to bring the machine up to PROCESSES."""
    with contextlib.ExitStack() as stack:
        for _ in range(PROCESSES - len(psutil.pids())):
            child = stack.enter_context(subprocess.Popen(["sleep", "3600"]))
            stack.callback(child.kill)
        yield


def _watch_recorder(directory: Path) -> tuple[float, int, list[str]]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("SUDO_")}
    env |= {"XDG_DATA_HOME": str(directory), "NUMBA_CACHE_DIR": str(directory / "kernels")}
    command = [sys.executable, "-m", "isotop", "--record"]
    with psutil.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            next(line for line in recorder.stderr if "recording to" in line)
            time.sleep(5)
            before, peak = sum(recorder.cpu_times()[:2]), 0
            for _ in range(WINDOW_SECONDS):
                time.sleep(1)
                peak = max(peak, recorder.memory_info().rss)
            share = (sum(recorder.cpu_times()[:2]) - before) / WINDOW_SECONDS
            if sys.platform != "linux":
                return share, peak, []
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
            mapped = " ".join(each.path for each in recorder.memory_maps())
            return share, peak, [name for name in ("libGL", "libEGL", "moderngl") if name in mapped]
        finally:
            recorder.terminate()


def _simulate_month() -> list[tuple[int, int]]:
    """Resident memory and file size at the end of each day."""
    from isotop import views
    from isotop._storage.autosave import Keeper
    from isotop.model import Kind, Plot, Process, Snapshot

    samples = DAYS * SAMPLES_A_DAY
    apart = 86_400 // SAMPLES_A_DAY

    def snapshot(index: int) -> Snapshot:
        uptime = index * apart
        steady = (
            Process(
                pid, Plot("/system.slice", f"daemon{pid}"), Kind.SYSTEM, uptime * 10**6, 40 * MIB
            )
            for pid in range(1, PROCESSES)
        )
        fleeting = (
            Process(
                1000 + n,
                Plot("/user.slice", f"job{n}"),
                Kind.SESSION,
                4 * 10**9,
                20 * MIB,
                uptime - 9,
            )
            for n in range(NAMES * index // samples, NAMES * (index + 1) // samples)
        )
        return Snapshot(uptime, 1.8e9 + uptime, (*steady, *fleeting), boot="one", cores=8)

    days = []
    snapshots = map(snapshot, range(samples))
    with tempfile.TemporaryDirectory() as directory:
        keeper = Keeper(Path(directory, "canyon-month.bin"), "a benchmark", interval=1)
        canyon = views.create("canyon")
        keeper.adopt(canyon)
        for save in range(1, samples // SAMPLES_A_SAVE + 1):
            canyon.replay(list(itertools.islice(snapshots, SAMPLES_A_SAVE)), 0)
            keeper.tend(save)
            if save * SAMPLES_A_SAVE % SAMPLES_A_DAY == 0:
                days.append((psutil.Process().memory_info().rss, keeper.file.stat().st_size))
        keeper.close()
    return days
