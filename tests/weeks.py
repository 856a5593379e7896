"""Seeded weeks of a restless machine, with episodes planted in them for the digest to find.

Nothing here knows the digest's rules. The benchmark uses it too.
"""

import math
from typing import NamedTuple

import numpy as np

from isotop._base.times import Span
from isotop._insight.digest.summary import digest
from isotop._insight.history import HistoryReader
from isotop._insight.selection import Selection
from isotop._record.chronicle.store import Chronicle
from isotop._record.events import Event
from isotop._record.measures import (
    BLOCKED,
    CPU,
    DISK_KNOWN,
    KIND,
    MEASURES,
    MEMORY,
    READ,
    SWAP,
    WAIT,
    WRITTEN,
)
from isotop._record.usage import Moment
from isotop._record.write_buffer import PendingPeriod
from isotop.model import Kind, Plot

DAY = 1440
MIB, GIB = 1 << 20, 1 << 30
KINDS = ("burst", "growth", "disk", "new", "ended", "oom", "strain")
CORES, DISK_A_MINUTE = 4, 6 * GIB
STALLS = ("cpu_stalled_ns", "memory_stalled_ns", "disk_stalled_ns")


class Planted(NamedTuple):
    kind: str
    plot: Plot
    #: Minutes into the week.
    start: int
    end: int
    #: Of a strain, whose `plot` is its cause.
    resource: str | None = None
    victim: Plot | None = None


class Score(NamedTuple):
    found: list[Planted]
    missed: list[Planted]
    false: list


class Program:
    """By the minute: cores, bytes held, and bytes read and written. With no memory it is gone."""

    def __init__(self, name, kind, minutes):
        self.plot, self.kind = Plot(f"/{kind}.slice/{name}.service", name), kind
        self.cores, self.memory, self.read, self.written = np.zeros((4, minutes))
        #: Shares of the time that it waits for a core and is blocked, and bytes in swap.
        self.waits, self.blocked, self.swap = np.zeros((3, minutes))


class Week:
    def __init__(self, seed, start, days=7, daemons=30):
        self.start, self.minutes = start, days * DAY
        self._chance = np.random.default_rng(seed)
        self.programs, self.planted = [], []
        self._daemons = [self._daemon(f"daemon{n}") for n in range(daemons)]
        self._heaps = [self._heap("fastheap", 7, 40), self._heap("slowheap", 150, 540)]
        self._backup()
        self._jobs()
        self._desktop()
        self._chance.shuffle(self._daemons)
        for day in range(days):
            for kind in self._chance.choice(KINDS[:-1], 3, p=[0.26, 0.26, 0.24, 0.1, 0.1, 0.04]):
                # Nothing can be unusual before there is something to compare it with.
                getattr(self, f"_plant_{kind}")(day * DAY + self._whole(60 if day else 600, 1100))
        self._nightly_build()
        #: For each resource, the share of each minute in which something waits for it.
        self.stalls = np.array([each * self._noise(0.8, 15) for each in (0.02, 0.001, 0.015)])
        for day in range(days):
            if self._chance.random() < 0.6:
                self._plant_strain(day * DAY + self._whole(600, 1100))
        self._contend()

    def record(self, chronicle, by_the_hour=0):
        """Yields each day as it ends. Days that will be thinned anyway can be filed by the hour."""
        table = np.zeros((self.minutes, len(self.programs), len(MEASURES)), np.int64)
        for place, each in enumerate(self.programs):
            columns = (each.cores * 60e9, each.memory, each.read, each.written)
            table[:, place, [CPU, MEMORY, READ, WRITTEN]] = np.transpose(columns)
            strain = (each.waits * 60e3, each.blocked * 60e3, each.swap)
            table[:, place, [WAIT, BLOCKED, SWAP]] = np.transpose(strain)
            table[:, place, [KIND, DISK_KNOWN]] = each.kind, 1
        table *= table[:, :, [MEMORY]] > 0
        for midnight in range(0, self.minutes, DAY):
            step = 60 if midnight < by_the_hour * DAY else 1
            parts = table[midnight : midnight + DAY].reshape(-1, step, *table.shape[1:])
            periods = parts.max(1)
            sums = [CPU, READ, WRITTEN, WAIT, BLOCKED]
            periods[:, :, sums] = parts.sum(1)[:, :, sums]
            starts = range(midnight, midnight + DAY, step)
            periods = [
                self._period(step, *each) for each in zip(starts, periods.tolist(), strict=True)
            ]
            assert chronicle.file(periods), chronicle.trouble
            yield Span(self.wall(midnight), self.wall(midnight + DAY))

    def wall(self, minute):
        return self.start + 60.0 * minute

    def score(self, told):
        """Found means the right plot, kind and time, and of a strain the resource and victim too.

        False means that nothing was planted there.
        """

        def about(finding, each):
            start, end = self.wall(each.start - 2), self.wall(each.end + 2)
            return finding.plot == each.plot and finding.start <= end and finding.end >= start

        def tells(finding, each):
            is_alike = (finding.kind, finding.resource, finding.victim) == (each.kind, *each[-2:])
            return about(finding, each) and is_alike

        found = [each for each in self.planted if any(tells(finding, each) for finding in told)]
        missed = [each for each in self.planted if each not in found]
        false = [one for one in told if not any(about(one, each) for each in self.planted)]
        return Score(found, missed, false)

    def _period(self, step, minute, rows):
        first, last = (Moment("", 60.0 * m, 0.0, self.wall(m)) for m in (minute, minute + step))
        period = PendingPeriod(
            "week", minute + 1, first, last, first.wall, last.wall, seconds=60.0 * step
        )
        period.rows = {
            p.plot: row for p, row in zip(self.programs, rows, strict=True) if row[MEMORY]
        }
        stalled = (self.stalls[:, minute : minute + step].sum(1) * 60e9).astype(int).tolist()
        period.amounts = dict(zip(STALLS, stalled, strict=True))
        period.events = self._kills(minute, step)
        return period

    def _kills(self, minute, step):
        detail = '{{"count": 1, "cgroup": "{}", "name": "{}"}}'
        return [
            Event(self.wall(each.start), self.wall(each.start), "oom", detail.format(*each.plot))
            for each in self.planted
            if each.kind == "oom" and minute <= each.start < minute + step
        ]

    def _program(self, name, kind=Kind.SYSTEM):
        self.programs.append(Program(name, kind, self.minutes))
        return self.programs[-1]

    def _whole(self, low, high):
        return int(self._spread(low, high)) if low < 60 else int(self._chance.integers(low, high))

    def _spread(self, low, high):
        return math.exp(self._chance.uniform(math.log(low), math.log(high)))

    def _noise(self, sigma, memory):
        """Log-normal, and alike for about `memory` minutes."""
        kernel = np.exp(-np.arange(5 * memory) / memory)
        white = self._chance.normal(size=self.minutes + len(kernel) - 1)
        return np.exp(sigma * np.convolve(white, kernel / np.linalg.norm(kernel), "valid"))

    def _spikes(self, a_day, scale):
        struck = self._chance.random(self.minutes) < a_day / DAY
        return struck * scale * self._chance.lognormal(0, 0.8, self.minutes)

    def _daemon(self, name):
        daemon, uniform = self._program(name), self._chance.uniform
        by_day = 1 + uniform(0, 0.7) * np.sin(2 * np.pi * (np.arange(self.minutes) / DAY - 0.3))
        cores, traffic = self._spread(0.0003, 0.06), self._spread(1e3, 5e6)
        daemon.cores = cores * by_day * self._noise(uniform(0.3, 0.9), self._whole(2, 60))
        daemon.cores += np.minimum(self._spikes(uniform(0, 12), self._spread(0.02, 0.3)), 1)
        daemon.memory = self._spread(8, 600) * MIB * self._noise(uniform(0.01, 0.12), 240)
        daemon.written = traffic * self._noise(1, 10) + self._spikes(3, 20 * traffic)
        daemon.read = self._spikes(6, 5 * traffic)
        return daemon

    def _heap(self, name, shortest, longest):
        heap, period = self._program(name, Kind.CONTAINER), self._spread(shortest, longest)
        floor, room, minute = self._spread(200, 600) * MIB, self._spread(400, 1500) * MIB, 0
        while minute < self.minutes:
            tooth = np.linspace(0, self._chance.uniform(0.7, 1.1), int(period * self._spread(1, 2)))
            heap.memory[minute : minute + len(tooth)] = (floor + room * tooth)[
                : self.minutes - minute
            ]
            heap.cores[minute] = 0.3
            minute += len(tooth)
        heap.cores += 0.03 * self._noise(0.5, 20)
        return heap

    def _backup(self):
        backup = self._program("backup")
        for midnight in range(0, self.minutes, DAY):
            start = midnight + self._whole(120, 150)
            night = slice(start, start + self._whole(20, 50))
            backup.cores[night], backup.memory[night] = self._spread(0.5, 1), 400 * MIB
            backup.read[night] = self._spread(300, 600) * MIB
            backup.written[night] = self._spread(30, 200) * MIB

    def _jobs(self):
        for name, every, seconds in (
            ("minutely", 1, 3),
            ("hourly", 60, 45),
            ("sixhourly", 360, 55),
        ):
            job = self._program(name)
            job.cores[7::every] = (seconds / 60 * self._noise(0.15, 1))[7::every]
            job.memory[7::every], job.written[7::every] = 60 * MIB, seconds * 4 * MIB

    def _desktop(self):
        browser, compiler = (self._program(name, Kind.SESSION) for name in ("browser", "compiler"))
        cores, swell = 0.15 * self._noise(0.8, 10), self._noise(0.1, 30)
        for midnight in range(0, self.minutes, DAY):
            start, end = midnight + self._whole(480, 600), midnight + self._whole(960, 1200)
            tabs = np.linspace(0.8, self._spread(1.5, 2.8), end - start) * GIB
            browser.cores[start:end] = cores[start:end]
            browser.memory[start:end] = tabs * swell[start:end]
            browser.written[start:end] = cores[start:end] * 20 * MIB
            for begun in self._chance.integers(start, end, self._whole(3, 10)):
                build = slice(begun, begun + self._whole(1, 8))
                compiler.cores[build], compiler.memory[build] = 3, self._spread(300, 900) * MIB
                compiler.written[build] = 50 * MIB

    def _nightly_build(self):
        """It wants more cores than there are."""
        build = self._program("nightly")
        for midnight in range(0, self.minutes, DAY):
            start = midnight + self._whole(240, 260)
            night = slice(start, start + self._whole(10, 30))
            build.cores[night], build.memory[night] = 2 * CORES, 200 * MIB

    def _contend(self):
        """Whoever wants a core or the disk waits for it, as the machine fills up."""
        wanted = sum(each.cores * (each.memory > 0) for each in self.programs) / CORES
        moved = sum((each.read + each.written) * (each.memory > 0) for each in self.programs)
        self.stalls[0] += np.clip(wanted - 0.7, 0, 1)
        self.stalls[2] += np.clip(moved / DISK_A_MINUTE, 0, 1)
        self.stalls = self.stalls.clip(0, 1)
        for each in self.programs:
            each.waits += each.cores * np.clip(wanted - 0.7, 0, None)
            each.cores /= np.maximum(wanted, 1)
            each.blocked += np.clip((each.read + each.written) / DISK_A_MINUTE, 0, 1)

    def _plant_strain(self, start):
        """A visitor takes what a daemon needs."""
        length, victim = self._whole(4, 60), self._daemons.pop()
        resource = str(self._chance.choice(["cpu", "memory", "disk"]))
        cause, during = self._host("strain", start, length, 1)
        self.planted[-1] = self.planted[-1]._replace(resource=resource, victim=victim.plot)
        if resource == "cpu":
            cause.cores[during] = CORES * self._spread(1.5, 4)
            victim.waits[during] = self._spread(0.5, 3)
        elif resource == "memory":
            cause.memory[during] = self._spread(4, 12) * GIB
            victim.swap[start:] = self._spread(50, 500) * MIB
            self.stalls[1:, during] += self._spread(0.15, 0.8)
        else:
            cause.written[during] = DISK_A_MINUTE * self._spread(0.5, 1)
            victim.blocked[during] = self._spread(0.3, 0.9)

    def _host(self, kind, start, length, fresh):
        """A daemon that nothing else happens to, or a program that runs only for this."""
        if self._chance.random() < fresh:
            host = self._program(f"visitor{len(self.planted)}", Kind.SESSION)
            host.memory[start : start + length] = 20 * MIB
        else:
            host = self._daemons.pop()
        self.planted.append(Planted(kind, host.plot, start, start + length))
        return host, slice(start, start + length)

    def _plant_burst(self, start):
        host, during = self._host("burst", start, self._whole(5, 120), 0.3)
        host.cores[during] += self._spread(0.8, 4)

    def _plant_disk(self, start):
        length = self._whole(1, 40)
        host, during = self._host("disk", start, length, 0.3)
        way = host.written if self._chance.random() < 0.7 else host.read
        way[during] += self._spread(1, 30) * GIB / length

    def _plant_growth(self, start):
        length = self._whole(5, 300)
        host, during = self._host("growth", start, length, 0.3)
        rise = max(self._spread(300, 4000) * MIB, host.memory[start])
        host.memory[during] += np.linspace(rise / length, rise, length)
        fate = self._chance.choice(["restarts", "stays", "dies"])
        if fate == "stays":
            host.memory[during.stop :] += rise * (host.memory[during.stop :] > 0)
        elif fate == "dies":
            host.memory[during.stop :] = 0

    def _plant_new(self, start):
        host, _ = self._host("new", start, 1, 1)
        host.memory[start:], host.cores[start:] = self._spread(300, 2000) * MIB, 0.01

    def _plant_ended(self, start):
        host, _ = self._host("ended", start, 1, 0)
        host.memory[start:] = 0

    def _plant_oom(self, start):
        host, _ = self._host("oom", start, 1, 0)
        host.memory[start : start + self._whole(1, 5)] = 0


def judged(seed, start, daily):
    """One digest of the whole week at its end and, if `daily`, those of each day as it ended."""
    week, chronicle, mornings = Week(seed, start), Chronicle(), []
    history = HistoryReader(chronicle)
    for day in week.record(chronicle, by_the_hour=0 if daily else 4):
        if daily:
            mornings += digest(history, day, day.until, Selection()).findings
    whole = digest(history, Span(start, day.until), day.until, Selection()).findings
    return week.score(whole), week.score(mornings)


def flood(chronicle, start, minutes, plots_a_minute):
    """Each plot lives in one minute only, and holds up to 850 MiB."""
    chance = np.random.default_rng(0)
    for minute in range(minutes):
        first, last = (Moment("", 60.0 * m, 0.0, start + 60.0 * m) for m in (minute, minute + 1))
        period = PendingPeriod("flood", minute + 1, first, last, first.wall, last.wall, seconds=60)
        table = np.zeros((plots_a_minute, len(MEASURES)), np.int64)
        table[:, KIND] = Kind.SESSION
        table[:, [CPU, MEMORY]] = chance.integers(1, (10**9, 850 * MIB), (plots_a_minute, 2))
        period.rows = {Plot("/ci", f"job{minute}x{n}"): row for n, row in enumerate(table.tolist())}
        assert chronicle.file([period]), chronicle.trouble
