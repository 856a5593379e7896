"""atop's own files. atoparser knows each version's layout, and numpy reads the arrays."""

import ctypes
import io
import os
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO

import atoparser
import numpy as np

from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._logs.plot_resolver import Logged, PlotResolver
from isotop._logs.sample import (
    CANCELLED,
    CPU,
    EXITED,
    LAUNCHES,
    MEMORY,
    PARENT,
    PID,
    PLOT,
    PROCESS_COLUMNS,
    READ,
    STARTED,
    SWAP,
    UNKNOWN,
    WAIT,
    WRITTEN,
    Remarks,
    Sample,
)
from isotop._logs.traffic import counted_once
from isotop._numeric.arrays import Array
from isotop._record.usage import LATEST_WALL, Machine
from isotop.sources._readings import is_inner

MAGIC = (0xFEEDBEEF).to_bytes(4, "little")
SECTOR_BYTES = 512
_HEADER_BYTES = 480
_SINCE_BOOT = 0x1
#: In a record's flags, and in those of the header before 2.0.
_HAS_DISK, _HAD_DISK = 0x20, 0x4
#: Of one sample's tasks or cgroups: a quarter of a million threads.
_LARGEST_BLOCK = 256 << 20
#: What tells a task's plot. Each version has some of them.
_TELLING = (
    *("pid", "name", "cmdline", "ruid", "euid", "ppid", "btime"),
    *("cgpath", "container", "utsname"),
)
_AMOUNTS = {
    "cpu": ("utime", "stime", "rundelay"),
    "mem": ("rmem", "pmem", "vswap"),
    "dsk": ("rsz", "wsz", "cwsz"),
}
_BUSY = ("stime", "utime", "ntime", "Itime", "Stime")
#: The start of another file, joined by cat, or of a block of zlib's, which follows a record.
_BEGINNING = re.compile(b"(%b)|\\x78[\\x01\\x5e\\x9c\\xda]" % re.escape(MAGIC))
_SEARCHED_BYTES = 1 << 16
_MOST_DAMAGE = 1000
_MOST_CORES = 1 << 16
STALLS = ("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns")

#: The machine's totals, its busy time, and its other amounts.
_Totals = tuple[Machine, float, dict[str, float]]
#: A sample, and the totals, which are still being inflated.
_Begun = tuple[Sample, Future[_Totals]]


def read(name: str, stream: BinaryIO, resolver: PlotResolver, remarks: Remarks) -> Iterator[Sample]:
    with ThreadPoolExecutor(1) as other_core:
        samples = _samples(name, _Unread(stream), resolver, remarks, other_core)
        yield from counted_once(_with_totals(name, samples, remarks), resolver.plots, remarks)


def _with_totals(name: str, samples: Iterator[_Begun], remarks: Remarks) -> Iterator[Sample]:
    """Each a sample late, so that the other core need not be waited for."""
    for begun, _ in pairwise(chain(samples, [None])):
        assert begun
        sample, totals = begun
        try:
            machine, busy_ns, amounts = totals.result()
        except (ValueError, zlib.error):
            remarks.leave_out(f"{name} has damaged totals of the machine, which are left out")
            machine, busy_ns, amounts = Machine(), 0.0, {}
        yield sample._replace(machine=machine, busy_ns=busy_ns, amounts=amounts)


def extent(file: BinaryIO) -> Span | None:
    """From the records alone. None if they do not follow one another to the end."""
    layout, ends = _Layout("", file.read(_HEADER_BYTES)), []
    try:
        while start := file.read(layout.header.rawreclen):
            record = layout.record(start)
            ends.append(record.curtime)
            file.seek(sum(layout.lengths(record)) - 1, os.SEEK_CUR)
            if not file.read(1):
                return None
    except ValueError:
        return None
    return Span(min(ends), max(ends)) if ends else None


class _Unread:
    """The rest of a stream, which can be looked at before it is passed."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._ahead = stream, bytearray()

    def peek(self, length: int, offset: int = 0) -> bytes:
        if (missing := offset + length - len(self._ahead)) > 0:
            self._ahead += self._stream.read(missing)
        return bytes(self._ahead[offset : offset + length])

    def skip(self, length: int) -> None:
        del self._ahead[:length]


def _samples(
    name: str,
    data: _Unread,
    resolver: PlotResolver,
    remarks: Remarks,
    other_core: ThreadPoolExecutor,
) -> Iterator[_Begun]:
    layout = _Layout(name, data.peek(_HEADER_BYTES))
    number, damaged, has_usable = 0, list[int](), False
    while (start := data.peek(_HEADER_BYTES)) and len(damaged) < _MOST_DAMAGE:
        if start.startswith(MAGIC) and len(start) == _HEADER_BYTES:
            layout = _Layout(name, start)
            data.skip(_HEADER_BYTES)
            continue
        number += 1
        try:
            record, offset, blocks = layout.record(start), layout.header.rawreclen, []
            for length in layout.lengths(record):
                blocks.append(data.peek(length, offset))
                offset += length
            sample = layout.sample(record, blocks, resolver, remarks)
        except (ValueError, zlib.error):
            damaged.append(number)
            _skip_damage(data, layout)
            continue
        data.skip(offset)
        has_usable |= sample.start < sample.end
        # Inflating is most of the work, and lets go of the interpreter's lock.
        yield sample, other_core.submit(layout.machine, blocks[0])
    if damaged:
        more = f" with {len(damaged) - 1:,} more" * (len(damaged) > 1)
        remarks.leave_out(
            f"{name} is cut short or damaged in sample {damaged[0]:,}, which is left out"
            + (more if len(damaged) < _MOST_DAMAGE else " with all after a thousand more")
        )
    elif not has_usable:
        remarks.leave_out(only_since_boot(name))


def only_since_boot(name: str) -> str:
    return f"{name} has only a first sample, which counts from boot; two are needed"


def _skip_damage(data: _Unread, layout: "_Layout") -> None:
    """As far as the next record or header. After a power loss, atop appends to half a sample."""
    length = layout.header.rawreclen
    data.skip(1)
    while ahead := data.peek(_SEARCHED_BYTES + length + len(MAGIC)):
        for found in _BEGINNING.finditer(ahead):
            place = found.start() - (0 if found[1] else length)
            if found[1] or (place >= 0 and layout.is_record(ahead[place : place + length])):
                data.skip(place)
                return
        data.skip(_SEARCHED_BYTES)


def _inflated(block: bytes, length: int) -> bytes:
    """Only at a block's end does zlib compare its checksum."""
    if length > _LARGEST_BLOCK:
        raise ValueError("impossible length")
    inflater = zlib.decompressobj()
    found = inflater.decompress(block, length + 1)
    if len(found) != length or not inflater.eof or inflater.unused_data:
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

        self._has_cgroups = "cgroupix" in self._fields

    def record(self, start: bytes) -> Any:
        if not self.is_record(start):
            raise ValueError("no record")
        return self.header.Record.from_buffer_copy(start)

    def is_record(self, start: bytes) -> bool:
        if len(start) < self.header.rawreclen:
            return False
        record = self.header.Record.from_buffer_copy(start)
        return bool(
            0 < record.curtime < LATEST_WALL
            and 0 < record.scomplen < 2 * self.header.sstatlen
            and max(self.lengths(record)) <= _LARGEST_BLOCK
        )

    def lengths(self, record: Any) -> list[int]:
        cgroups = (record.ccomplen, record.icomplen) if self._has_cgroups else ()
        return [record.scomplen, record.pcomplen, *cgroups]

    def sample(
        self, record: Any, blocks: list[bytes], resolver: PlotResolver, remarks: Remarks
    ) -> Sample:
        is_old = "isproc" not in self._fields
        count = record.nlist if is_old else record.ndeviat
        tasks = np.frombuffer(_inflated(blocks[1], count * self._task.itemsize), self._task)
        is_process = np.ones(count, bool) if is_old else tasks["isproc"] != b""
        optional = {}
        if "rundelay" in self._fields:
            optional[WAIT] = waits_ms(is_process, tasks["rundelay"])[is_process]
        tasks = tasks[is_process]
        if "vswap" in self._fields:
            optional[SWAP] = tasks["vswap"] * 1024.0 * (tasks["state"] != b"E")
        exited = tasks["state"] == b"E"
        cgroups = [""] * len(tasks)
        if blocks[2:] and record.ncgroups:
            paths = self._cgroups(record, *blocks[2:])
            cgroups = [paths.get(pid, "") for pid in tasks["pid"].tolist()]
        keys = zip(tasks[self._telling].tolist(), exited.tolist(), cgroups, strict=True)

        table = np.zeros((len(tasks), len(PROCESS_COLUMNS)))
        table[:, PLOT] = resolver.numbers(list(keys), self._logged)
        table[:, CPU] = (tasks["utime"].astype(float) + tasks["stime"]) * self._tick_ns
        shared = tasks["rmem"] if is_old else tasks["pmem"]
        table[:, MEMORY] = np.where(shared > 0, shared, tasks["rmem"]) * 1024.0 * ~exited
        has_disk = self.header.supportflags & _HAD_DISK if is_old else record.flags & _HAS_DISK
        for column, field in ((READ, "rsz"), (WRITTEN, "wsz"), (CANCELLED, "cwsz")):
            table[:, column] = tasks[field] * float(SECTOR_BYTES) if has_disk else UNKNOWN
        for column, field in ((PID, "pid"), (PARENT, "ppid"), (STARTED, "btime")):
            table[:, column] = tasks[field]
        table[:, EXITED] = exited
        if is_old:  # it lists only what was active
            remarks.lacks["idle processes"] = None
        start = record.curtime - (0 if record.flags & _SINCE_BOOT else record.interval)
        rss = is_old or not shared.any()
        optional[LAUNCHES] = launched(table, start, record.curtime)
        for column, amounts in optional.items():
            table[:, column] = amounts
        told = tuple(optional)
        return Sample(self._host, start, record.curtime, table, sparse=is_old, rss=rss, told=told)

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
            task["btime"],
            task["euid"],
        )

    def _cgroups(self, record: Any, block: bytes, pid_block: bytes) -> dict[int, str]:
        """Paths by PID. Each cgroup in turn has the next of the listed PIDs.

        Each entry is followed by its own name, which atoparser leaves out.
        """
        data, offset, paths = _inflated(block, record.coriglen), 0, dict[int, str]()
        pids = iter(np.frombuffer(_inflated(pid_block, 4 * record.ncgpids), "<i4").tolist())
        found: dict[int, str] = {}
        for index in range(record.ncgroups):
            entry = self.header.CStat.from_buffer_copy(data, offset).gen
            if entry.structlen < self.header.cstatlen:
                raise ValueError("impossible length")
            name = _text(data[offset + self.header.cstatlen : offset + entry.structlen][:256])
            paths[index] = f"{paths.get(entry.parentseq, '')}/{name}"[:4096] if index else ""
            found |= dict.fromkeys(islice(pids, max(entry.nprocs, 0)), paths[index])
            offset += entry.structlen
        return found

    def machine(self, block: bytes) -> _Totals:
        whole = self.header.SStat
        parts = dict(field[:2] for field in whole._fields_)
        data = _inflated(block, self.header.sstatlen)
        memory = parts["mem"].from_buffer_copy(data, whole.mem.offset)
        cores = dict(field[:2] for field in parts["cpu"]._fields_)["all"]
        ticks = cores.from_buffer_copy(data, whole.cpu.offset + parts["cpu"].all.offset)
        spare = memory.freemem + memory.cachemem + memory.buffermem
        (count,) = np.frombuffer(data, "<i8", 1, whole.cpu.offset + parts["cpu"].nrcpu.offset)
        machine = machine_of(self.header.pagesize, memory.physmem, spare, int(count))
        amounts = {"swap_used": (memory.totswap - memory.freeswap) * self.header.pagesize}
        if (
            "psi" in parts
            and (psi := parts["psi"].from_buffer_copy(data, whole.psi.offset)).present
        ):
            stalls = (each.total * 1000 for each in (psi.cpusome, psi.memsome, psi.iosome))
            amounts.update(zip(STALLS, stalls, strict=True))
        network = parts["intf"].from_buffer_copy(data, whole.intf.offset)
        interfaces = network.intf[: max(network.nrintf, 0)]
        amounts |= network_amounts([(_text(it.name), it.rbyte, it.sbyte) for it in interfaces])
        return machine, sum(getattr(ticks, field) for field in _BUSY) * self._tick_ns, amounts


def waits_ms(is_process: Array, delays_ns: Array) -> Array:
    """For each task, of which threads follow their process. Only a process's result is of use.

    Its own figure leaps when one of its threads ends, and a thread's when atop first lists it. So
    the lesser counts, of its own and its threads' sum.
    """
    owners = np.cumsum(is_process)
    of_threads = np.bincount(owners, delays_ns.clip(0) * ~is_process)
    has_threads = np.bincount(owners, ~is_process) > 0
    return np.minimum(np.where(has_threads, of_threads, np.inf)[owners], delays_ns) / 1e6


def launched(table: Array, start: float, end: float) -> Array:
    """Times are cut to the second, so a birth at the very end counts in the next sample, if any."""
    started = table[:, STARTED]
    return (started >= start) & ((started < end) | (table[:, EXITED] > 0))


def network_amounts(interfaces: list[tuple[str, int, int]]) -> dict[str, float]:
    """From each one's name, and its bytes received and sent."""
    outer = [each for each in interfaces if not is_inner(each[0])]
    received, sent = sum(each[1] for each in outer), sum(each[2] for each in outer)
    return {"received_bytes": received, "sent_bytes": sent} if interfaces else {}


def machine_of(page_bytes: int, pages: int, spare_pages: int, cores: int) -> Machine:
    cores = cores if 0 < cores <= _MOST_CORES else 0
    if not (0 <= spare_pages <= pages and 0 < pages * page_bytes < 1 << 60):
        return Machine(cores=cores)
    return Machine(pages * page_bytes, (pages - spare_pages) * page_bytes, cores=cores)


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
