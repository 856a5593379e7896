"""Reads logs, several at once in worker processes where that is worth starting them.

A worker is a fresh interpreter, so the caller needs no `__main__` guard and may have threads. It
keeps no file, and ends as soon as its connection does.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from multiprocessing import connection
from pathlib import Path
from typing import Any, NamedTuple

from isotop._base.errors import Failure
from isotop._exchange.stream import Input, reading, unpacked
from isotop._logs.forms import form_of
from isotop._logs.plot_resolver import PlotResolver
from isotop._logs.sample import Plots, Remarks, Sample
from isotop.model import Kind, Plot

#: About a second's reading. Starting a worker takes a third of that.
WORTH_WORKERS_BYTES = 64 << 20
_SAMPLES_A_PART = 16
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as files; files.serve()"


class LogFile(NamedTuple):
    name: str
    path: Path
    #: Roughly how much text takes as long to read.
    work: int
    script_names: bool


class Part(NamedTuple):
    """What has been read of one log since its last part."""

    name: str
    samples: list[Sample]
    #: The next of the log's own plots, which its tables know by their order.
    plots: list[tuple[Plot, Kind, int]]
    #: Only in the last part.
    remarks: Remarks | None = None
    bytes_read: int = 0


def parts_of(name: str, found: Input, script_names: bool) -> Iterator[Part]:
    form, plots, remarks, told = form_of(name, found.head), Plots(), Remarks(), 0
    if form is None:
        raise Failure(f"{name} was replaced while it was read; open it again")
    samples = form.read(name, found.head, found.stream, PlotResolver(plots, script_names), remarks)
    while some := list(islice(samples, _SAMPLES_A_PART)):
        yield Part(
            name,
            some,
            list(zip(plots.plots[told:], plots.kinds[told:], plots.users[told:], strict=True)),
        )
        told = len(plots.plots)
    if found.is_damaged():
        remarks.leave_out(f"{name} is cut short or damaged, and is read that far")
    yield Part(name, [], [], remarks)


def read_files(files: Sequence[LogFile]) -> Generator[Part, None, None]:
    """Each file's parts are in order, but the files are mixed. It must be closed."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = min(cores, len(files))
    if workers > 1 and sum(file.work for file in files) >= WORTH_WORKERS_BYTES:
        yield from _by_workers(sorted(files, key=lambda file: file.work), workers)
    else:
        for file in files:
            yield from _read(file)


def _read(file: LogFile) -> Iterator[Part]:
    counts: list[int] = []
    with reading(file.name), file.path.open("rb") as raw:
        for part in parts_of(file.name, unpacked(raw, counts.append), file.script_names):
            yield part._replace(bytes_read=sum(counts))
            counts.clear()


def _by_workers(waiting: list[LogFile], count: int) -> Iterator[Part]:
    busy: dict[Any, LogFile] = {}

    def give_work(worker: Any) -> None:
        busy.pop(worker, None)
        if waiting:
            busy[worker] = waiting.pop()
            with contextlib.suppress(OSError):  # its end shows when it is next read
                worker.send(busy[worker])

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            give_work(stack.enter_context(_worker()))
        while busy:
            worker: Any = connection.wait(list(busy))[0]
            try:
                part = worker.recv()
            except (EOFError, OSError):
                raise Failure(f"the process that read {busy[worker].name} was ended") from None
            if isinstance(part, Exception):
                raise part
            if part.remarks:
                give_work(worker)
            else:  # so that the others come first next time
                busy[worker] = busy.pop(worker)
            yield part


@contextlib.contextmanager
def _worker() -> Iterator[connection.Connection]:
    ours, theirs = connection.Pipe()
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _WORKER, *sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the caller
            )
        try:
            yield ours
        finally:
            process.kill()
            process.wait()


def serve() -> None:
    """A worker's whole life."""
    caller = connection.Connection(0)
    while file := caller.recv():
        try:
            for part in _read(file):
                caller.send(part)
        except Exception as error:
            caller.send(error)
