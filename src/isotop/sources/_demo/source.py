"""A synthetic machine whose every counter is an exact function of model time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from isotop._base import checked
from isotop._base.units import DEMO_CORES, DEMO_PROCESSES, DEMO_RATE, DEMO_SECONDS, RATES
from isotop._numeric.arrays import Array, uniform
from isotop.model import Kind, Process, Snapshot, _Nominal
from isotop.sources._demo.episodes import EPISODES, FEWEST_PROCESSES, SLIGHT_TRAFFIC, TRAFFIC
from isotop.sources._demo.programs import demo_programs

_HEAD_START = 6 * 3600
_STEP = 60
_BOOTED = datetime(2026, 6, 1, 8, 0)


class DemoSource:
    """Model time is 6 h + rate x (time + elapsed), in whole minutes."""

    def __init__(
        self, processes: int = 192, cores: float = 0.45, rate: float = DEMO_RATE, time: float = 12.0
    ) -> None:
        processes = checked.whole("processes", processes, *DEMO_PROCESSES)
        self._cores = cores = checked.number("cores", cores, *DEMO_CORES)
        self._rate = checked.number("rate", rate, 0, RATES[1])
        booted = -_HEAD_START / max(self._rate, 1)
        self._time = checked.number("time", time, booted, DEMO_SECONDS[1])
        episodes = EPISODES if processes >= FEWEST_PROCESSES else ()
        self._programs = demo_programs(processes) + [episode.program for episode in episodes]
        self._born, self._life, self._period, self._gib, share, self._swell = np.array(
            [(r.born, r.life, r.period, r.gib, r.share, r.swell) for r in self._programs], float
        ).T
        # Cores used while alive, such that all together average `cores`.
        self._pace = share / share.sum() * cores * self._period / self._life
        self._pace[processes:] = [episode.load * cores for episode in episodes]
        self._leak = np.array([0.0] * processes + [episode.leaked_gib for episode in episodes])
        self._wave = 2 * np.pi / (1500 + 5400 * uniform(51, len(self._programs)))
        self._phase = 2 * np.pi * uniform(52, len(self._programs))
        self._latest: Snapshot | None = None

    def sample(self, elapsed: float = 0.0) -> Snapshot:
        seconds = self._model_seconds(checked.number("elapsed", elapsed, *DEMO_SECONDS))
        if self._latest is None or self._latest.uptime != seconds:
            self._latest = self._at(seconds)
        return self._latest

    def history(self, since: float = 0) -> Sequence[Snapshot]:
        """Snapshots up to the start: 10 to 20 minutes apart over the last day, sparser before."""
        end = self._model_seconds(0.0)
        start = int(checked.number("since", since, 0, end))
        day, hours = (max((end - ago) // 1200 * 1200, start) for ago in (86400, 7200))
        earlier = (day - 3600 * int(1.6**step) for step in range(1, 40))
        moments = {start, end, *range(day, hours, 1200), *range(hours, end, 600)}
        moments.update(moment for moment in earlier if moment > start)
        # A kill is dated by the sample that follows it.
        kills = (self._born + self._life + _STEP)[self._leak > 0].astype(int).tolist()
        moments.update(moment for moment in kills if start < moment < end)
        return _DemoHistory(self, sorted(moments))

    def close(self) -> None:
        self._latest = None

    def _model_seconds(self, elapsed: float) -> int:
        return int((_HEAD_START + self._rate * (self._time + elapsed)) / _STEP + 1e-6) * _STEP

    def _counters(self, seconds: int) -> tuple[Array, Array, Array, Array]:
        """For each program: its latest launch's number and age, whether it runs, its CPU time."""
        launch, age = np.divmod(seconds - self._born, self._period)
        alive = (launch >= 0) & (age <= self._life)
        return launch, age, alive, self._cpu_ns(np.minimum(age, self._life)) * (launch >= 0)

    def _cpu_ns(self, age: Array) -> Array:
        ebb = np.cos(self._phase) - np.cos(self._wave * age + self._phase)
        return np.floor(self._pace * (age + self._swell * ebb / self._wave) * 1e9)

    def _ended_between(self, start: int, end: int) -> tuple[Process, ...]:
        """Stand-ins for the CPU time of launches that ended between two snapshots."""
        first, _, lived, before = self._counters(start)
        last, _, lives, after = self._counters(end)
        ended = (np.maximum(last, 0) - np.maximum(first, 0)) * self._cpu_ns(self._life)
        seen = np.where(lived & (first == last), after - before, after) * lives
        missed = ended + after - before - seen
        return tuple(
            Process(-1 - index, program.plot, program.kind, int(cpu), 0, float(end))
            for index, (program, cpu) in enumerate(
                zip(self._programs, missed.tolist(), strict=True)
            )
            if cpu > 0
        )

    def _at(self, seconds: int) -> Snapshot:
        launch, age, alive, cpu_ns = self._counters(seconds)
        breathing = 1 + 0.06 * np.sin(0.3 * self._wave * age + self._phase)
        leaked = self._leak * alive * age / self._life
        gib = self._gib * breathing * (1 - 0.4 * np.exp(-age / 600)) + leaked
        memory = (gib * 2**30).astype(np.int64)
        pids = (100 + np.arange(len(age)) + launch % 400 * 10_000).astype(np.int64)
        columns = (alive, pids, cpu_ns, memory, seconds - age)
        processes = tuple(
            Process(pid, program.plot, program.kind, int(cpu), held, started)
            for program, living, pid, cpu, held, started in zip(
                self._programs, *(column.tolist() for column in columns), strict=True
            )
            if living
        )
        used = int(memory[alive].sum())
        return Snapshot(
            uptime=float(seconds),
            wall=_BOOTED.timestamp() + seconds,
            processes=processes,
            boot="demo",
            cores=_Nominal(max(2, int(self._cores * 2))),
            memory_total=max(16 << 30, used),
            memory_used=used,
            disk=_traffic(processes),
            oom_kills=int(((self._leak > 0) & (launch >= 0) & ~alive).sum()),
        )


def _traffic(processes: Sequence[Process]) -> dict[int, tuple[int, int]]:
    traffic = {}
    for process in processes:
        if process.kind != Kind.KERNEL:
            read, written = TRAFFIC.get(process.plot.name, SLIGHT_TRAFFIC)
            mib = process.cpu_ns / 1e9 * 2**20
            traffic[process.pid] = int(read * mib), int(written * mib)
    return traffic


class _DemoHistory(Sequence[Snapshot]):
    def __init__(self, source: DemoSource, moments: list[int]) -> None:
        self._source, self._moments = source, moments

    def __len__(self) -> int:
        return len(self._moments)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _DemoHistory(self._source, self._moments[index])
        end = self._moments[index]
        start = self._moments[max(index % len(self) - 1, 0)]
        snapshot = self._source._at(end)
        ended = self._source._ended_between(start, end)
        return replace(
            snapshot,
            processes=snapshot.processes + ended,
            disk={**snapshot.disk, **_traffic(ended)},
        )
