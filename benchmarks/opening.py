"""From other tools' logs, and from a fleet's Prometheus, to a picture."""

import ctypes
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from _measure import ISOTOP, Row
from atoparser.structs import atop_2_8

PROCESSES, MINUTES_A_DAY = 500, 1440
#: Its span, the eight days before that, and the edge of one more.
DIGEST_DAYS = 10
MACHINES, GROUPS = 200, 30
START = 1_700_006_400
PIDS = range(1000, 1000 + PROCESSES)


def minutes(days: int, step: int = 1) -> Iterator[tuple[int, list[int], list[int]]]:
    """Each sample's end, and the ticks and KiB of every process. Each is busy, and a plot."""
    chance = np.random.default_rng(1)
    weights = 1 / np.arange(1, PROCESSES + 1)
    for minute in range(step, days * MINUTES_A_DAY + 1, step):
        ticks = 1 + chance.poisson(2000 * weights)
        sizes = (2e6 * weights).astype(int) + chance.integers(0, 1000, PROCESSES)
        yield START + 60 * minute, ticks.tolist(), sizes.tolist()


def write_atop_text(out: BinaryIO, days: int) -> None:
    for wall, ticks, sizes in minutes(days):
        stamp = f"box {wall} {time.strftime('%Y/%m/%d %T', time.gmtime(wall))} 60"
        for label, rest in (
            ("PRG", "0 0 {0} 1 0 1699990000 (p{0} -x) 1 0 1 0 0 0 0 0 0 0 0 y 0 0 - - (/a.slice)"),
            ("PRC", "100 {1} 0 0 120 0 0 1 0 {0} y 0 (do_poll) 0 -2 -2"),
            ("PRM", "4096 999999 {2} 8 0 0 0 0 8 8 132 0 {0} y 0 0 -3 -3 -3 -3"),
            ("PRD", "n y 1 {1} 1 {1} 0 {0} n y"),
        ):
            line = f"{label} {stamp} {{0}} (p{{0}}) S {rest}\n"
            out.write("".join(map(line.format, PIDS, ticks, sizes)).encode())
        out.write(b"SEP\n")


def write_pidstat(out: BinaryIO, days: int) -> None:
    out.write(b"Linux 6.1.0 (box) \t2023-11-15 \t_x86_64_\t(8 CPU)\n")
    for wall, ticks, sizes in minutes(days):
        out.write(b"\n# Time UID PID %usr %system %guest %wait %CPU CPU minflt/s majflt/s VSZ RSS ")
        out.write(b"%MEM kB_rd/s kB_wr/s kB_ccwr/s iodelay Command\n")
        line = f"{wall} 0 {{0}} {{1:.2f}} 0.00 0.00 0.00 {{1:.2f}} 1 0.00 0.00 999999 {{2}} 0.10 "
        line += "{1:.2f} {1:.2f} 0.00 0 p{0}\n"
        out.write("".join(map(line.format, PIDS, (tick / 60 for tick in ticks), sizes)).encode())


def write_atop_raw(out: BinaryIO, days: int) -> None:
    out.writelines(atop_raw(days, 1))


def atop_raw(days: int, step: int) -> Iterator[bytes]:
    """The header, and then a sample every `step` minutes."""
    header = atop_2_8.Header(magic=0xFEEDBEEF, aversion=0x8208, hertz=100, pagesize=4096)
    header.rawheadlen, header.rawreclen = ctypes.sizeof(header), ctypes.sizeof(header.Record)
    header.sstatlen, header.tstatlen = ctypes.sizeof(header.SStat), ctypes.sizeof(header.TStat)
    yield bytes(header)
    system, tasks = zlib.compress(bytes(header.sstatlen)), (header.TStat * PROCESSES)()
    for pid, task in zip(PIDS, tasks, strict=True):
        task.gen.pid, task.gen.name, task.gen.isproc = pid, b"p%d" % pid, b"\1"
        task.gen.ppid = 1
    for wall, ticks, sizes in minutes(days, step):
        for task, tick, size in zip(tasks, ticks, sizes, strict=True):
            task.cpu.utime = task.dsk.rsz = task.dsk.wsz = tick
            task.mem.rmem = size
        packed = zlib.compress(bytes(tasks), 1)
        record = header.Record(curtime=wall, flags=0x20, interval=60 * step, ndeviat=PROCESSES)
        record.scomplen, record.pcomplen = len(system), len(packed)
        yield bytes(record) + system + packed


def write_fleet(out: io.TextIOBase, start: int) -> None:
    """Two hours, which is one block of Prometheus's, scraped every minute."""
    walls = range(start + 7, start + 7200, 60)
    for machine in range(MACHINES):
        for group in range(GROUPS):
            labels = f'instance="m{machine}:9256",groupname="g{(group * (1 + machine % 4))}"'
            for mode, load in (("user", 0.4 / (1 + group)), ("system", 0.1 / (1 + group))):
                name = f'namedprocess_namegroup_cpu_seconds_total{{{labels},mode="{mode}"}}'
                out.write("".join([f"{name} {int((t - START) * load)} {t}\n" for t in walls]))
            name = f'namedprocess_namegroup_memory_bytes{{{labels},memtype="resident"}}'
            out.write("".join([f"{name} {(2 << 30) // (1 + group)} {t}\n" for t in walls]))
    out.write("# EOF\n")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU time, {self.mib:.0f} MiB"


def picture(folder: Path, *arguments: object) -> Cost:
    return cost_of("--output", folder / "canyon.png", *arguments)


#: A process's peak memory starts at its parent's, so a small parent stands between.
_MEASURE = """
import resource, subprocess as s, sys
s.check_call(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def cost_of(*arguments: object) -> Cost:
    command = [sys.executable, "-S", "-c", _MEASURE, *ISOTOP, *map(str, arguments)]
    began = time.perf_counter()
    cpu_seconds, peak = map(float, subprocess.check_output(command).split())
    mib = peak / (1 << (20 if sys.platform == "darwin" else 10))
    return Cost(time.perf_counter() - began, cpu_seconds, mib)


def logs(
    folder: Path, name: str, write: Callable[[BinaryIO, int], None], peer: str
) -> Iterator[Row]:
    costs = []
    for days in (1, 10):
        with (folder / "log").open("wb") as out:
            write(out, days)
        costs.append(picture(folder, "--open", folder / "log"))
    day, ten = costs
    yield Row(f"A day of {name}", str(day), peer, "Under 15 s", day.seconds < 15)
    met = ten.seconds <= 12 * day.seconds and ten.mib < 500
    yield Row(f"Ten days of {name}", str(ten), "", "12 times a day's, and under 500 MiB", met)


def fleet(folder: Path) -> Iterator[Row]:
    for start in range(START, START + 86_400, 7200):
        with (folder / "metrics").open("w") as out:
            write_fleet(out, start)
        fill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "metrics", "data"]
        subprocess.run(fill, cwd=folder, check=True, capture_output=True)
    (folder / "prometheus.yml").write_text("{}")
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += ["--web.listen-address=127.0.0.1:0", "--storage.tsdb.retention.time=99y"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while "Server is ready" not in said:
                said += next(server.stderr)
            url = "http://" + re.search(r'"Listening on" address=(\S+)', said)[1]
            cost = picture(folder, "--open", url, "--until", f"@{START + 86_400}")
        finally:
            server.kill()
    work = f"A day of {MACHINES} machines of {GROUPS} groups, from Prometheus"
    yield Row(work, str(cost), "", "Under 30 s", cost.seconds < 30)


def write_daily_logs(folder: Path, step: int, days: int) -> list[Path]:
    """One day again and again, since a sample's time is the first field of its record."""
    header, *samples = atop_raw(1, step)
    files = [folder / f"atop_{day:02}" for day in range(days)]
    for day, file in enumerate(files):
        walls = (int.from_bytes(sample[:8], "little") + 86_400 * day for sample in samples)
        moved = (
            wall.to_bytes(8, "little") + it[8:] for wall, it in zip(walls, samples, strict=True)
        )
        file.write_bytes(b"".join([header, *moved]))
    return files


def month(days: int = 28) -> Iterator[Row]:
    """Questions about a folder of atop's daily logs."""

    def last_hour(files: list[Path]) -> Cost:
        return min(cost_of("--open", *files, "--report", "--since", "1h") for _ in range(3))

    with tempfile.TemporaryDirectory() as scratch:
        for step in (1, 10):
            files = write_daily_logs(Path(scratch), step, days)
            every, last = last_hour(files), last_hour(files[-1:])
            work = f"`--since 1h` on {days} daily atop logs, {step} minutes a sample"
            met = every.seconds <= 1.5 * last.seconds
            yield Row(work, str(every), f"The last alone: {last}", "1.5 times", met)

        every, used = (
            cost_of("--open", *some, "--digest") for some in (files, files[-DIGEST_DAYS:])
        )
        peer = f"The last {DIGEST_DAYS} alone: {used}"
        met = every.cpu_seconds <= 1.15 * used.cpu_seconds
        yield Row("The digest of those", str(every), peer, "1.15 times the CPU time", met)

        every, cores = cost_of("--open", *files, "--report"), os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])
        alone = cost_of("--open", *files, "--report")
        os.sched_setaffinity(0, cores)
        work, met = f"A report of all, on {len(cores)} cores", every.seconds <= 0.8 * alone.seconds
        yield Row(work, str(every), f"On one: {alone}", "0.8 times", met)


def rows() -> Iterator[Row]:
    writers = {"atop, raw": write_atop_raw, "atop -P": write_atop_text, "pidstat": write_pidstat}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        picture(folder, "--demo")
        peer = f"The demo: {picture(folder, '--demo')}"
        for name, write in writers.items():
            yield from logs(folder, name, write, peer)
        yield from fleet(folder)
