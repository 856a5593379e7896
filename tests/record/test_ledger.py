"""Whatever befalls its recorders and its files, every report adds up to what the machine did."""

import contextlib
import os
import random
import resource
import sqlite3
from collections import Counter

import pytest
from chronicles import START

from isotop import views
from isotop._base.errors import Unreadable
from isotop._base.times import Length, Span
from isotop._commands import beginning
from isotop._exchange.export import export
from isotop._exchange.opened import Origin
from isotop._exchange.opening import open_sources
from isotop._insight.history import HistoryReader
from isotop._insight.report import of_canyon, of_span
from isotop._insight.selection import Selection
from isotop._insight.series import series
from isotop._names.naming import PLAIN
from isotop._record import recorder, tail_tip
from isotop._record.chronicle.store import Chronicle
from isotop._record.events import LOST_PLOTS
from isotop._record.location import Files
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder, Role
from isotop._session import Session
from isotop._storage.land_store import LandStore
from isotop.model import Kind, Plot, Process, Snapshot

PLOTS = [Plot("/test.slice", f"job{number}") for number in range(3)]
#: Between samples. It divides a minute, so a span of whole minutes holds whole samples.
STEP = 20
#: Ten minutes before a midnight in UTC, so that hours and days are summed up.
BEGAN = START - 600


class Machine:
    """Its own count of what each plot did in each step, which no code of isotop's touches."""

    def __init__(self, chance):
        self.now, self.steps, self._chance = BEGAN, {}, chance
        self._cpu, self._written = [0] * len(PLOTS), [0] * len(PLOTS)

    def step(self):
        self.now += STEP
        self.steps[self.now] = done = Counter()
        for index, plot in enumerate(PLOTS):
            done[plot, "cpu"] = self._chance.choice([0, 1, 30]) * self._chance.randrange(10**8)
            done[plot, "written"] = self._chance.randrange(1 << 20)
            self._cpu[index] += done[plot, "cpu"]
            self._written[index] += done[plot, "written"]

    def sample(self, elapsed=0.0):
        processes = tuple(
            Process(10 + index, plot, Kind.SESSION, self._cpu[index], 1 << 20)
            for index, plot in enumerate(PLOTS)
        )
        disk = {10 + index: (0, written) for index, written in enumerate(self._written)}
        return Snapshot(self.now - BEGAN + 100, self.now, processes, boot="b", cores=2, disk=disk)

    def close(self):
        pass

    def did(self, since, until, but=()):
        steps = (end for end in self.steps if since < end <= until)
        kept = (end for end in steps if not any(a < end <= b for a, b, *_ in but))
        return sum(map(self.steps.get, kept), Counter())


class World:
    def __init__(self, seed, folder, with_viewers):
        self.chance, self.with_viewers = random.Random(seed), with_viewers
        self.machine, self.files = Machine(self.chance), Files(folder / "canyon-test.bin")
        self.runs, self.suspended, self.reset_at = [], set(), BEGAN
        #: The fault that lasts, if any, and what ends it.
        self.fault, self.mend = None, contextlib.ExitStack()
        self.seen, self.flips = Counter(), 0
        folder.mkdir()

    def start(self, reset=False):
        run = Recorder(self.files, "a test", self.chance.choice([20, 300]))
        if reset := reset and run.role == Role.WRITER and not self.fault:
            beginning.reset(run, lambda: None)
            self.reset_at = self.machine.now
        playlist, store = {}, None
        if self.with_viewers and self.chance.random() < 0.6:
            playlist["canyon"] = views.create("canyon")
            store = LandStore(playlist["canyon"], run, keeps_lands=False)
        session = Session(self.machine, playlist, "canyon", 1000, run, store, meter=Meter())
        if store:
            run.note(session._meter.measure(self.machine.sample()))
            store.tick(self.machine.now, record_changed=True)
        session.record(self.machine.sample())
        run.commit()
        self.seen["reset"] += reset
        self.runs.append(session)

    def reset(self):
        while self.runs:
            self.stop()
        self.start(reset=True)

    def work(self):
        for _ in range(self.chance.choice([1, 2, 9])):
            self.machine.step()
            for session in self.runs:
                if session not in self.suspended:
                    followed = session.recorder.holder
                    session.record(self.machine.sample())
                    session.tick(self.machine.now)
                    self.seen["take-over"] += bool(followed) and not session.recorder.holder
        writers = (each.recorder for each in self.runs if each not in self.suspended)
        return any(each.role == Role.WRITER and not each.trouble for each in writers)

    def stop(self):
        if self.runs:
            self.runs.pop(self.chance.randrange(len(self.runs))).close()

    def kill(self):
        if self.runs:
            self.runs.pop(self.chance.randrange(len(self.runs))).recorder._lock.release()

    def suspend_or_resume(self):
        if self.runs:
            self.suspended ^= {self.chance.choice(self.runs)}

    def flip(self):
        files = self.files
        file = self.chance.choice([files.chronicle, files.chronicle, files.tail, files.land])
        if self.fault or not file.is_file():
            return
        data, status = bytearray(file.read_bytes()), file.stat()
        place = self.chance.choice([index for index, byte in enumerate(data[:200_000]) if byte])
        self.flips += file == files.chronicle
        data[place] ^= 1 << self.chance.randrange(8)
        file.write_bytes(data)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # rot leaves no trace

    def fail_or_mend(self):
        self.mend.close()
        self.fault = None if self.fault else self.chance.choice(["lock", "full", "tail"])
        if self.fault == "lock" and self.files.chronicle.exists():
            db = self.mend.enter_context(contextlib.closing(sqlite3.connect(self.files.chronicle)))
            with contextlib.suppress(sqlite3.DatabaseError, UnicodeDecodeError):
                db.execute("BEGIN EXCLUSIVE")
        elif self.fault == "tail":  # it can be neither read nor written
            tail, away = self.files.tail, self.files.tail.with_name("away")
            if tail.exists():
                self.mend.callback(tail.rename(away).replace, tail)
            tail.symlink_to(tail.name)
            self.mend.callback(lambda: tail.is_symlink() and tail.unlink())

    @contextlib.contextmanager
    def faulty(self):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        if self.fault == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (60, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def check(self, is_up_to_date):
        chronicle = Chronicle(self.files)
        chronicle.patience, history = 0, HistoryReader(chronicle)
        try:
            plain = of_canyon(history)
        except Unreadable as error:  # two flips can ruin both copies of the only period
            assert self.fault in ("lock", "tail") or ("throughout" in str(error) and self.flips > 1)
            self.seen["failed read"] += 1
            return
        now, extent = self.machine.now, history.extent()
        if not extent:
            return
        as_of, gaps = plain.totals.as_of, history.gaps()
        # A late sample counts in the minute of its middle, although it reaches beyond.
        uneven = (it for it in history.outline().headers if it.seconds > it.end - it.start)
        blurred = {edge for header in uneven for edge in header[:2]}
        assert as_of == now or not is_up_to_date or "damage" in history.trouble

        def assert_whole(plots, notes, since, until):
            since, until = max(since, extent.since), min(until, as_of)
            found = Counter()
            for total in plots:
                found[total.plot, "cpu"] += total.cpu_ns
                found[total.plot, "written"] += total.written_bytes or 0
            expected = self.machine.did(since, until, gaps)
            if any(plot.name == "(lost)" for plot, _ in found) or +found != expected:
                assert any("damage to the record" in note for note in notes), (found, expected)
                self.seen["damage"] += 1
                losses = history.excerpt(since, until).losses
                lost = [
                    (it.start - STEP, it.end + STEP) for it in losses if it.detail == LOST_PLOTS
                ]
                named = Counter({key: n for key, n in found.items() if key[0] in PLOTS})
                assert self.machine.did(since, until, [*gaps, *lost]) <= named <= expected
            for_cpu = (
                sum(n for (_, what), n in it.items() if what == "cpu") for it in (found, expected)
            )
            assert len(set(for_cpu)) == 1

        assert_whole(plain.totals.plots, plain.notes, self.reset_at, now)
        whole = of_span(history, Span(), now)
        assert_whole(whole.totals.plots, whole.notes, 0, now)
        periods, notes = series(history, Span(), Length(600, 0), Selection())
        assert_whole([row.total for it in periods for row in it.rows], notes, 0, now)
        since = BEGAN + 60 * self.chance.randrange(1 + int(now - BEGAN) // 60)
        part = of_span(history, Span(since, since + 600), now)
        if part.totals.plots and blurred.isdisjoint(part.covered):
            assert_whole(part.totals.plots, part.notes, *part.covered)
        if self.chance.random() < 0.2:
            file = self.files.land.with_name("export")
            file.write_bytes(export(history, Origin("a test"), Span(), PLAIN))
            opened = open_sources([str(file)], None, Span(), True).recorder.chronicle
            again = of_canyon(HistoryReader(opened))
            assert_whole(again.totals.plots, again.notes, self.reset_at, now)


def live_through(world, steps):
    actions = {
        world.work: 10,
        world.start: 3,
        world.stop: 1,
        world.kill: 2,
        world.suspend_or_resume: 2,
        world.flip: 3,
        world.fail_or_mend: 3,
        world.reset: 0.5,
    }
    with world.mend:
        for _ in range(steps):
            (action,) = world.chance.choices(list(actions), actions.values())
            with world.faulty():
                is_up_to_date = action() if len(world.runs) < 4 else world.stop()
            world.check(is_up_to_date)
    while world.runs:
        world.stop()
    world.start()
    world.check(world.work())
    world.stop()


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setattr(recorder, "PERIODS_A_COMMIT", 4)
    monkeypatch.setattr(recorder, "_BRIEF_SECONDS", 0)
    monkeypatch.setattr(recorder, "_PATIENT_SECONDS", 0)
    monkeypatch.setattr(tail_tip, "MEMORY", tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 45), marks=pytest.mark.slow)])
def test_each_report_equals_an_independent_count_less_what_it_says_was_lost(tmp_path, seeds):
    seen, faults = Counter(), {"reset", "take-over", "failed read", "damage"}
    for seed in range(seeds.start, seeds.stop + 40):
        if seed not in seeds and seen.keys() == faults:  # what a flip hits depends on the format
            break
        print("seed", seed)
        live_through(world := World(seed, tmp_path / str(seed), False), 70)
        seen += world.seen
    assert seen.keys() == faults


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_so_it_does_with_viewers_which_save_and_catch_up_the_land(tmp_path, seed):
    live_through(World(seed, tmp_path / "data", True), 40)
