"""atop's own files. atoparser knows each version's layout, and numpy reads the arrays."""

import ctypes
import io
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import atoparser
import numpy as np

from isotop._base.errors import Failure
from isotop._logs.plot_resolver import Logged, PlotResolver
from isotop._logs.sample import (
    COLUMNS,
    CPU,
    MEMORY,
    PID,
    PLOT,
    READ,
    UNKNOWN,
    WRITTEN,
    Remarks,
    Sample,
)
from isotop._record.usage import Machine

MAGIC = (0xFEEDBEEF).to_bytes(4, "little")
SECTOR_BYTES = 512
_HEADER_BYTES = 480
_SINCE_BOOT = 0x1
#: In a record's flags, and in those of the header before 2.0.
_HAS_DISK, _HAD_DISK = 0x20, 0x4
#: Of one sample's tasks or cgroups: a quarter of a million threads.
_LARGEST_BLOCK = 256 << 20
#: What tells a task's plot. Each version has some of them.
_TELLING = ("pid", "name", "cmdline", "ruid", "ppid", "cgpath", "container", "utsname")
_AMOUNTS = {"cpu": ("utime", "stime"), "mem": ("rmem", "pmem"), "dsk": ("rsz", "wsz")}
_BUSY = ("stime", "utime", "ntime", "Itime", "Stime")


def read(name: str, stream: BinaryIO, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    with ThreadPoolExecutor(1) as other_core:
        yield from _samples(name, stream, resolver, remarks, other_core)


def _samples(
    name: str,
    stream: BinaryIO,
    resolver: PlotResolver,
    remarks: Remarks,
    other_core: ThreadPoolExecutor,
) -> Iterator[Sample]:
    layout = _Layout(name, stream.read(_HEADER_BYTES))
    number = 0
    while start := stream.read(len(MAGIC)):
        if start == MAGIC:  # files joined by cat
            layout = _Layout(name, start + stream.read(_HEADER_BYTES - len(start)))
            continue
        number += 1
        try:
            rest = stream.read(layout.header.rawreclen - len(start))
            record = layout.header.Record.from_buffer_copy(start + rest)
            blocks = [_block(stream, length) for length in layout.lengths(record)]
            # Inflating is most of the work, and lets go of the interpreter's lock.
            totals = other_core.submit(layout.machine, blocks[0])
            sample = layout.sample(record, blocks, resolver, remarks)
            machine, busy_ns = totals.result()
        except (ValueError, zlib.error):
            remarks.say(f"{name} is cut short or damaged in sample {number:,}, and ends there")
            return
        if not record.flags & _SINCE_BOOT:
            yield sample._replace(machine=machine, busy_ns=busy_ns)


def _block(stream: BinaryIO, length: int) -> bytes:
    if length > _LARGEST_BLOCK or len(block := stream.read(length)) < length:
        raise ValueError("impossible length")
    return block


def _inflated(block: bytes, length: int) -> bytes:
    """Its first `length` bytes."""
    if length > _LARGEST_BLOCK:
        raise ValueError("impossible length")
    found = zlib.decompressobj().decompress(block, length) if length else b""
    if len(found) < length:
        raise ValueError("cut short")
    return found


class _Layout:
    def __init__(self, name: str, start: bytes) -> None:
        if len(start) < _HEADER_BYTES:
            raise Failure(f"{name} is cut short within atop's header")
        self.header: Any = atoparser.get_header(io.BytesIO(start), check_compatibility=False)
        header = self.header
        try:
            header.check_compatibility()
            if header.semantic_version != header.supported_version or not header.hertz:
                raise ValueError("unknown layout")
        except (ValueError, AttributeError):
            raise Failure(
                f"{name} is from a build of atop {header.semantic_version} whose files cannot be "
                "read; open the output of that atop's `atop -r FILE -P PRG,PRC,PRM,PRD`"
            ) from None
        self._host = _text(header.utsname.nodename)
        self._tick_ns = 1e9 / header.hertz
        self._task = _task_type(header.TStat)
        self._fields = self._task.names or ()
        self._telling = [field for field in _TELLING if field in self._fields]

    def lengths(self, record: Any) -> list[int]:
        cgroups = (record.ccomplen, record.icomplen) if "cgroupix" in self._fields else ()
        return [record.scomplen, record.pcomplen, *cgroups]

    def sample(
        self, record: Any, blocks: list[bytes], resolver: PlotResolver, remarks: Remarks
    ) -> Sample:
        is_old = "isproc" not in self._fields
        count = record.nlist if is_old else record.ndeviat
        tasks = np.frombuffer(_inflated(blocks[1], count * self._task.itemsize), self._task)
        tasks = tasks if is_old else tasks[tasks["isproc"] != b""]
        exited = tasks["state"] == b"E"
        cgroups = [""] * len(tasks)
        if blocks[2:] and record.ncgroups:
            paths = self._cgroups(record, blocks[2])
            cgroups = [paths.get(index, "") for index in tasks["cgroupix"].tolist()]
        keys = zip(tasks[self._telling].tolist(), exited.tolist(), cgroups, strict=True)

        table = np.zeros((len(tasks), len(COLUMNS)))
        table[:, PLOT] = resolver.numbers(list(keys), self._logged)
        table[:, CPU] = (tasks["utime"].astype(float) + tasks["stime"]) * self._tick_ns
        shared = tasks["rmem"] if is_old else tasks["pmem"]
        table[:, MEMORY] = np.where(shared > 0, shared, tasks["rmem"]) * 1024.0 * ~exited
        has_disk = self.header.supportflags & _HAD_DISK if is_old else record.flags & _HAS_DISK
        for column, field in ((READ, "rsz"), (WRITTEN, "wsz")):
            table[:, column] = tasks[field] * float(SECTOR_BYTES) if has_disk else UNKNOWN
        if is_old:  # it lists only what was active
            remarks.lacks["idle processes"] = None
            table[:, PID] = tasks["pid"]
        start = record.curtime - record.interval
        return Sample(self._host, start, record.curtime, table, sparse=is_old)

    def _logged(self, key: tuple[tuple[Any, ...], bool, str]) -> Logged:
        task, exited, cgroup = dict(zip(self._telling, key[0], strict=True)), *key[1:]
        return Logged(
            task["pid"],
            _text(task["name"]),
            _text(task["cmdline"]),
            task["ruid"],
            task["ppid"],
            ("" if exited else cgroup) or _text(task.get("cgpath", b"")),
            _text(task.get("container") or task.get("utsname", b"")),
            exited,
        )

    def _cgroups(self, record: Any, block: bytes) -> dict[int, str]:
        """Paths by index. Each entry is followed by its own name, which atoparser leaves out."""
        data, offset, paths = _inflated(block, record.coriglen), 0, dict[int, str]()
        for index in range(record.ncgroups):
            entry = self.header.CStat.from_buffer_copy(data, offset).gen
            if entry.structlen < self.header.cstatlen:
                raise ValueError("impossible length")
            name = _text(data[offset + self.header.cstatlen : offset + entry.structlen][:256])
            paths[index] = f"{paths.get(entry.parentseq, '')}/{name}"[:4096] if index else ""
            offset += entry.structlen
        return paths

    def machine(self, block: bytes) -> tuple[Machine, float]:
        whole = self.header.SStat
        parts = dict(field[:2] for field in whole._fields_)
        data = _inflated(block, whole.mem.offset + whole.mem.size)  # the rest is twice as much
        memory = parts["mem"].from_buffer_copy(data, whole.mem.offset)
        cores = dict(field[:2] for field in parts["cpu"]._fields_)["all"]
        ticks = cores.from_buffer_copy(data, whole.cpu.offset + parts["cpu"].all.offset)
        spare = memory.freemem + memory.cachemem + memory.buffermem
        machine = machine_of(self.header.pagesize, memory.physmem, spare)
        return machine, sum(getattr(ticks, field) for field in _BUSY) * self._tick_ns


def machine_of(page_bytes: int, pages: int, spare_pages: int) -> Machine:
    if not (0 <= spare_pages <= pages and 0 < pages * page_bytes < 1 << 60):
        return Machine()
    return Machine(pages * page_bytes, (pages - spare_pages) * page_bytes)


def _task_type(task: Any) -> np.dtype[Any]:
    """The fields that are needed, side by side."""
    wanted = {"gen": (*_TELLING, "isproc", "state", "cgroupix"), **_AMOUNTS}
    fields = {}
    for part, structure, *_ in task._fields_:
        for name, kind, *_ in structure._fields_ if part in wanted else ():
            if name in wanted[part]:
                is_text = kind is ctypes.c_char or issubclass(kind, ctypes.Array)
                code = f"{'S' if is_text else '<i'}{ctypes.sizeof(kind)}"
                fields[name] = code, getattr(task, part).offset + getattr(structure, name).offset
    codes, offsets = zip(*fields.values(), strict=True)
    size = ctypes.sizeof(task)
    return np.dtype({"names": list(fields), "formats": codes, "offsets": offsets, "itemsize": size})


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("utf-8", "surrogateescape")
