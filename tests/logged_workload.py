"""A seeded machine whose counters behave as the kernel's do, and its log in every form."""

import ctypes
import importlib
import json
import random
import time
import zlib
from collections import Counter
from typing import NamedTuple

from logs import START

CORES, MEMORY_KIB = 4, 16 << 20
MIB = 1 << 20


class Row(NamedTuple):
    """A process in one sample. Amounts are clock ticks and bytes."""

    pid: int
    name: str
    ticks: int = 0
    read: int = 0
    written: int = 0
    cancelled: int = 0
    parent: int = 1
    started: int = START - 9999
    kib: int = 10_240
    state: str = "S"
    cgroup: str = ""
    container: str = ""
    #: The real uid is another.
    euid: int = 1000


class Beat(NamedTuple):
    """One sample, as the counters show it."""

    end: int
    seconds: int
    rows: tuple[Row, ...]
    since_boot: bool = False
    #: How much later than this an old pidstat prints its rows.
    late: tuple[int, ...] = (0,)
    busy_ticks: int | None = None
    cores: int = CORES

    @property
    def busy(self):
        return sum(row.ticks for row in self.rows) if self.busy_ticks is None else self.busy_ticks


def beats(*samples, seconds=60, **more):
    """After one since boot, in which nothing has been used."""
    idle = tuple(row._replace(ticks=0, read=0, written=0, cancelled=0) for row in samples[0])
    return [
        Beat(START + seconds * number, seconds, tuple(rows), not number, **more)
        for number, rows in enumerate((idle, *samples))
    ]


class Workload:
    """Daemons that are often idle, and one writer at a time under up to three shells."""

    def __init__(self, seed, count=40):
        chance = self._chance = random.Random(seed)
        self.seconds = chance.choice([5, 60, 600])
        #: For each sample: CPU ticks by name, and the bytes that were "read" and "written".
        self.truth = [Counter() for _ in range(count + 1)]
        #: The part of those bytes that a process moved after its last sample.
        self.unseen = [Counter() for _ in range(count + 1)]
        self._counters = [{} for _ in range(count + 1)]
        self._live = {
            pid: Row(pid, name) for pid, name in ((300, "bash"), (200, "db"), (900, "etl"))
        }
        self._chain, self._pids = [300], iter(range(1000, 99_999))
        activity = chance.choice([0.1, 0.5, 1.0])
        for self._now in range(count + 1):
            for pid in (200, 900):
                if chance.random() < activity:
                    self._work(pid, 1 << 14, deleted=chance.choice([0, 0, 64 * MIB]))
            self._run_job(activity if self._now else 0)
            self._counters[self._now] = dict(self._live)

    def beats(self, first, last):
        """Those of a logger that starts at the end of the first."""
        found = [Beat(self.end(first), 500_000, tuple(self._counters[first].values()), True)]
        for now in range(first + 1, last + 1):
            before, rows = self._counters[now - 1], []
            for pid, row in sorted(self._counters[now].items()):
                old = before.get(pid, Row(0, ""))
                rows.append(Row(*row[:2], *map(int.__sub__, row[2:6], old[2:6]), *row[6:]))
            found.append(Beat(self.end(now), self.seconds, tuple(rows)))
        return found

    def end(self, number):
        return START + self.seconds * number

    def _run_job(self, activity):
        chance, chain = self._chance, self._chain
        if len(chain) == 1:
            if chance.random() < activity:
                for name in [*["sh"] * chance.randrange(3), "writer"]:
                    pid = next(self._pids)
                    self._live[pid] = Row(pid, name, parent=chain[-1], started=self.end(self._now))
                    chain.append(pid)
                self._work(chain[-1], 1 << 26)
        elif self._live[chain[-1]].name == "writer" and chance.random() < 0.6:
            self._work(chain[-1], 1 << 26)
        else:
            if self._live[chain[-1]].name == "writer":
                self._work(chain[-1], 1 << 24, ticks=0)  # which only its parent's counters show
                self._reap()
            while len(chain) > 1 and chance.random() < 0.5:
                self._reap()

    def _work(self, pid, size, deleted=0, ticks=None):
        chance = self._chance
        ticks = chance.randint(10, 90) * self.seconds if ticks is None else ticks
        read, written = (chance.randint(size // 2, size) // 4096 * 4096 for _ in range(2))
        self._add(pid, ticks, read, written + deleted, deleted)
        if not ticks:
            self.unseen[self._now].update(read=read, written=written)
        self.truth[self._now].update(
            {self._live[pid].name: ticks, "read": read, "written": written}
        )

    def _reap(self):
        child = self._live.pop(self._chain.pop())
        self._add(child.parent, 0, *child[3:6])

    def _add(self, pid, *amounts):
        row = self._live[pid]
        self._live[pid] = Row(*row[:2], *map(int.__add__, row[2:6], amounts), *row[6:])


# Each writer gives the start of a run, then each sample's bytes.


def atop_text(run):
    yield b""
    for beat in run:
        day = time.strftime("%Y/%m/%d %T", time.gmtime(beat.end))
        stamp, lines = f"box {beat.end} {day} {beat.seconds}", ["RESET"] * beat.since_boot
        lines.append(f"CPU {stamp} 100 {beat.cores} 0 {beat.busy} 0 0 0 0 0 0 0")
        lines.append(f"MEM {stamp} 4096 {MEMORY_KIB // 4} 1000 1000 0 0 0")
        for label in ("PRG", "PRC", "PRM", "PRD"):
            for row in beat.rows:
                read, written, cancelled = (amount // 512 for amount in row[3:6])
                rest = {
                    "PRG": f"1000 0 {row.pid} 1 0 {row.started} ({row.name}) {row.parent} "
                    f"0 1 0 {row.euid} 0 0 0 0 0 0 y 0 0 {row.container or '-'} - ({row.cgroup})",
                    "PRC": f"100 {row.ticks} 0 0 120 0 0 1 0 {row.pid} y 0 (do_poll) 0 -2 -2",
                    "PRM": f"4096 999999 {row.kib} 8 0 0 0 0 8 8 132 0 {row.pid} y 0 0 -3 -3",
                    "PRD": f"n y 1 {read} 1 {written} {cancelled} {row.pid} n y",
                }[label]
                lines.append(f"{label} {stamp} {row.pid} ({row.name}) {row.state} {rest}")
        yield "\n".join([*lines, "SEP\n"]).encode()


def atop_raw(run, version=(2, 8)):
    structs = importlib.import_module("atoparser.structs.atop_{}_{}".format(*version))
    header = structs.Header(magic=0xFEEDBEEF, hertz=100, pagesize=4096)
    header.aversion, header.utsname.nodename = 0x8000 | version[0] << 8 | version[1], b"box"
    header.rawheadlen, header.rawreclen = ctypes.sizeof(header), ctypes.sizeof(header.Record)
    header.sstatlen, header.tstatlen = ctypes.sizeof(header.SStat), ctypes.sizeof(header.TStat)
    if version >= (2, 11):
        header.cstatlen = ctypes.sizeof(header.CStat)
    yield bytes(header)
    for beat in run:
        machine, tasks = header.SStat(), (header.TStat * len(beat.rows))()
        machine.cpu.nrcpu, machine.cpu.all.utime = beat.cores, beat.busy
        machine.mem.physmem = MEMORY_KIB // 4
        for task, row in zip(tasks, beat.rows, strict=True):
            gen, disk = task.gen, task.dsk
            gen.pid, gen.ppid, gen.btime, gen.isproc = row.pid, row.parent, row.started, b"\1"
            gen.name, gen.state = row.name.encode(), row.state.encode()
            gen.euid = row.euid
            task.cpu.utime, task.mem.rmem = row.ticks, row.kib
            disk.rsz, disk.wsz, disk.cwsz = (amount // 512 for amount in row[3:6])
            if version == (2, 10):
                gen.utsname, gen.cgpath = row.container.encode()[-15:], row.cgroup.encode()[:63]
        record = header.Record(curtime=beat.end, interval=beat.seconds, ndeviat=len(tasks))
        record.flags = 0x20 | beat.since_boot
        blocks = [zlib.compress(bytes(machine), 1), zlib.compress(bytes(tasks))]
        record.scomplen, record.pcomplen = map(len, blocks)
        if version >= (2, 11):
            blocks += _cgroup_blocks(header, record, beat.rows)
        yield b"".join([bytes(record), *blocks])


def _cgroup_blocks(header, record, rows):
    parts = [row.cgroup.split("/") for row in rows]
    paths = sorted({"/".join(each[:n]) for each in parts for n in range(1, len(each) + 1)})
    entries, pids = b"", []
    for path in paths:
        parent, _, name = path.rpartition("/")
        members, padded = [row.pid for row in rows if row.cgroup == path], name.encode() + bytes(8)
        entry = header.CStat()
        entry.gen.structlen, entry.gen.nprocs = header.cstatlen + len(padded), len(members)
        entry.gen.parentseq = paths.index(parent) if path else -1
        entries, pids = entries + bytes(entry) + padded, pids + members
    blocks = [zlib.compress(entries), zlib.compress(bytes((ctypes.c_int * len(pids))(*pids)))]
    record.ncgroups, record.coriglen, record.ncgpids = len(paths), len(entries), len(pids)
    record.ccomplen, record.icomplen = map(len, blocks)
    return blocks


_TABLES = {
    "u": ("task-cpu-load", {"%usr": "usr", "%system": "system", "%wait": "wait"}),
    "r": ("task-memory", {"RSS": "RSS", "%MEM": "MEM"}),
    "d": ("io", {name: name for name in ("kB_rd/s", "kB_wr/s", "kB_ccwr/s")}),
}


def _values(row, beat, tables):
    """None if pidstat would leave it out as idle."""
    rates = (amount / 1024 / beat.seconds for amount in row[3:6])
    amounts = {
        "u": (row.ticks / beat.seconds, 0, 0),
        "r": (row.kib, 100 * row.kib / MEMORY_KIB),
        "d": tuple(rates),
    }
    is_active = any(any(row[3:6]) if table == "d" else row.ticks for table in tables)
    return [round(value, 2) for table in tables for value in amounts[table]] if is_active else None


def _clock(wall):
    return time.strftime("%T", time.localtime(wall))


def _day(run):
    return time.strftime("%F", time.localtime(run[0].end))


def pidstat_text(run, wide=True, stamp=str, old=False, tables="urd"):
    yield f"Linux 6.1.0 (box) \t{_day(run)} \t_x86_64_\t({run[0].cores} CPU)\n".encode()
    for beat in run[1:]:
        lines = []
        for together in [tables] if wide else tables:
            names = [name for table in together for name in _TABLES[table][1]]
            kept = [not (old and name == "%wait") for name in names]
            first = "#      Time" if old else "# Time" if wide else stamp(beat.end - beat.seconds)
            header = " ".join(name for name, is_kept in zip(names, kept, strict=True) if is_kept)
            lines += ["", f"{first}  UID  PID  {header}  Command"]
            listed = [(row, _values(row, beat, together)) for row in beat.rows]
            for place, (row, values) in enumerate(each for each in listed if each[1]):
                wall = beat.end + old * beat.late[min(place, len(beat.late) - 1)]
                words = (f"{n:.2f}" for n, is_kept in zip(values, kept, strict=True) if is_kept)
                lines.append(f"{stamp(wall)}  1000  {row.pid}  {' '.join(words)}  {row.name}")
        yield "\n".join([*lines, ""]).encode()


def pidstat_json(run):
    host = {"nodename": "box", "number-of-cpus": run[0].cores, "date": _day(run)}
    yield f'{{"sysstat": {{"hosts": [{json.dumps(host)[:-1]}, "statistics": [\n'.encode()
    for beat in run[1:]:
        sample = {"timestamp": _clock(beat.end)}
        for table, (title, keys) in _TABLES.items():
            listed = ((row, _values(row, beat, table)) for row in beat.rows)
            sample[title] = [
                {"UID": "1000", "PID": str(row.pid)}
                | dict(zip(keys.values(), values, strict=True))
                | {"cmd": row.name}
                for row, values in listed
                if values
            ]
        yield (json.dumps(sample, indent=1) + ("\n]}]}}\n" if beat is run[-1] else ",\n")).encode()


FORMS = {
    "atop": atop_raw,
    "atop -P": atop_text,
    "pidstat -h -H": pidstat_text,
    "pidstat -h": lambda run: pidstat_text(run, stamp=_clock),
    "old pidstat -h": lambda run: pidstat_text(run, old=True),
    "pidstat": lambda run: pidstat_text(run, wide=False, stamp=_clock),
    "pidstat -o JSON": pidstat_json,
}
