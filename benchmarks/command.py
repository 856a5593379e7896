"""What measuring a command costs, beside GNU time and psrecord."""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from _measure import ISOTOP, Row

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import builds

MIB = 1 << 20
#: A day of samples at the pace of a real run, with a build's churn, on a clock that does not wait.
A_DAY = """
import resource, types
from isotop._exchange.from_run import Run
from isotop.model import Kind, Plot, Process, Snapshot
now = 0.0
def sample():
    busy = (Process(int(now) * 9 + n + 9, Plot("/", f"job{(int(now) + n) % 40}"), Kind.SESSION,
                    10**7, 1 << 20, now, 1, 0, True) for n in range(8))
    return Snapshot(now, 1.8e9 + now, (source.stand_in._replace(children_ns=int(now * 1e9)), *busy))
def wait(seconds):
    global now
    now += min(seconds, 5)
stand_in = Process(1, Plot("/", "make"), Kind.SESSION, 0, 0)
source = types.SimpleNamespace(sample=sample, stand_in=stand_in, machine_busy_ns=None, cores=2)
Run(source, None).follow(types.SimpleNamespace(wait=wait, is_set=lambda: now > 86_400))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def wrappers(command: list[str]) -> dict[str, list[str]]:
    psrecord = [str(Path(sys.executable).with_name("psrecord")), "--include-children"]
    return {
        "isotop": [*ISOTOP, "--", *command],
        "GNU time": ["time", *command],
        "psrecord": [*psrecord, "--interval", "0.1", "--log", "/dev/null", shlex.join(command)],
    }


def rows() -> list[Row]:
    if sys.platform != "linux":
        return []
    delays = {name: _delay(words) for name, words in wrappers(["date", "+%s.%N"]).items()}
    costs = {name: _cost(words) for name, words in wrappers(["make", "-s", "-j2"]).items()}
    day = int(subprocess.check_output([sys.executable, "-c", A_DAY])) / 1024

    def row(work: str, figures: dict[str, float], form: str, most: float) -> Row:
        ours, *_ = figures.values()
        peers = ", ".join(f"{name} {form.format(it)}" for name, it in [*figures.items()][1:])
        return Row(work, form.format(ours), peers, f"under {form.format(most)}", ours < most)

    return [
        row("Until the command starts", delays, "{:.0f} ms", 100),
        row("CPU during a build", {name: it[0] for name, it in costs.items()}, "{:.2%}", 0.02),
        row("Memory", {name: it[1] / MIB for name, it in costs.items()}, "{:.1f} MiB", 30),
        row("Memory after a simulated day", {"isotop": day}, "{:.1f} MiB", 40),
        _accuracy(),
    ]


def _delay(words: list[str]) -> float:
    def once() -> float:
        began = time.time()
        lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
        return 1000 * (next(float(it) for it in lines if it[:10].isdigit()) - began)

    return statistics.median(once() for _ in range(9))


def _cost(words: list[str]) -> tuple[float, int]:
    """Its own share of a core once it has started, and its peak memory."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        builds.write_project(Path(folder), 30)
        with psutil.Popen(words, cwd=folder, **quiet) as wrapper:
            readings = []
            time.sleep(1)
            while wrapper.poll() is None and wrapper.children():
                ran_ns = int(Path(f"/proc/{wrapper.pid}/schedstat").read_text().split()[0])
                readings.append((time.monotonic(), ran_ns / 1e9, wrapper.memory_info().rss))
                time.sleep(0.5)
    (began, before, _), (ended, after, _) = readings[0], readings[-1]
    return (after - before) / (ended - began), max(each[2] for each in readings)


def _accuracy() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        builds.write_project(Path(folder), 30)
        words = [*ISOTOP, "--report", "--json", "--", "make", "-s", "-j4"]
        report = json.loads(subprocess.run(words, cwd=folder, capture_output=True).stdout)
        truth = builds.gccs_account(Path(folder))
    found = {
        name: sum(it["cpu_seconds"] for it in report["plots"] if it["name"] == name)
        for name in truth
    }
    measured, peer = (", ".join(f"{k} {v:.2f} s" for k, v in it.items()) for it in (found, truth))
    met = abs(found["cc1"] / truth["cc1"] - 1) < 0.1
    return Row("A build's programs", measured, f"gcc -time: {peer}", "cc1 within 10%", met)
