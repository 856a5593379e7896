"""History on its way to the chronicle. It is saved inside the land's file, so the two agree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isotop._numeric.arrays import Array
from isotop._record.chronicle.periods import (
    COLUMNS,
    KIND,
    LEVELS,
    Period,
    spare_keyframes,
    thinned,
)
from isotop._record.usage import Gap, State
from isotop.model import Kind, Plot

#: How many minutes, hours and days a batch holds before it merges them.
KEPT_PERIODS = (360, 120, 60)
MOST_GAPS = 1000
#: The start of the year 9999. Later times cannot be written as dates.
_END_OF_TIME = 253_370_764_800


class Keyframe(NamedTuple):
    wall: float
    land: bytes


@dataclass
class Batch:
    """The chronicle remembers each run's last serial, so it never takes a batch twice."""

    run: str
    serial: int
    periods: list[Period] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    keyframes: list[Keyframe] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.periods or self.gaps or self.keyframes)

    def thin(self, keyframe_bytes: int, kept_periods: Sequence[int] = KEPT_PERIODS) -> None:
        self.periods = thinned(self.periods, kept_periods)
        del self.gaps[:-MOST_GAPS]
        frames = sorted(self.keyframes, key=lambda frame: frame.wall)
        walls, sizes = [frame.wall for frame in frames], [len(frame.land) for frame in frames]
        spare = set(spare_keyframes(walls, sizes, keyframe_bytes))
        self.keyframes = [frame for index, frame in enumerate(frames) if index not in spare]


def joined(batches: Sequence[Batch]) -> Batch:
    """One batch in place of several of one run. The chronicle has taken all or none of them."""
    return Batch(
        batches[-1].run,
        batches[-1].serial,
        [period for batch in batches for period in batch.periods],
        [gap for batch in batches for gap in batch.gaps],
        [frame for batch in batches for frame in batch.keyframes],
    )


def state_of(batches: Sequence[Batch]) -> State:
    numbers: dict[Plot, int] = {}
    rows = [np.empty((0, 1 + len(COLUMNS)), np.int64)]
    for batch in batches:
        for period in batch.periods:
            plots = [numbers.setdefault(plot, len(numbers)) for plot in period.plots]
            rows.append(np.column_stack([np.array(plots, np.int64), period.table]))
    facts = [
        {
            "run": batch.run,
            "serial": batch.serial,
            "periods": [[*period[:5], len(period.plots)] for period in batch.periods],
            "gaps": [list(gap) for gap in batch.gaps],
            "keyframes": [[frame.wall, len(frame.land)] for frame in batch.keyframes],
        }
        for batch in batches
    ]
    lands = b"".join(frame.land for batch in batches for frame in batch.keyframes)
    return State(
        {"history": facts, "history_plots": [list(plot) for plot in numbers]},
        {"history_rows": np.concatenate(rows), "history_lands": np.frombuffer(lands, np.uint8)},
    )


def batches_of(state: State) -> list[Batch]:
    """Raises ValueError if the state is unsound."""
    if not state.facts.get("history"):
        return []
    try:
        plots = [Plot(str(cgroup), str(name)) for cgroup, name in state.facts["history_plots"]]
        rows = _Cursor(state.arrays["history_rows"], np.int64)
        lands = _Cursor(state.arrays["history_lands"], np.uint8)
        return [
            Batch(
                str(facts["run"]),
                _count(facts["serial"]),
                [_period(period, plots, rows) for period in facts["periods"]],
                [Gap(_time(start), _time(end), str(why)) for start, end, why in facts["gaps"]],
                [
                    Keyframe(_time(wall), lands.take(size).tobytes())
                    for wall, size in facts["keyframes"]
                ],
            )
            for facts in state.facts["history"]
        ]
    except (KeyError, IndexError, TypeError, OverflowError) as error:
        raise ValueError("its history is incomplete") from error


class _Cursor:
    def __init__(self, array: Array, dtype: type) -> None:
        _require(array.dtype == dtype)
        self._rest = array

    def take(self, count: Any) -> Array:
        _require(_count(count) <= len(self._rest))
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken


def _period(facts: Any, plots: list[Plot], cursor: _Cursor) -> Period:
    start, end, level, seconds, unexplained_ns, count = facts
    rows = cursor.take(count)
    table = rows[:, 1:]
    _require(table.shape[1:] == (len(COLUMNS),) and _count(level) in LEVELS and start <= end)
    _require(bool((rows >= 0).all() and (table[:, KIND] < len(Kind)).all()))
    names = tuple(plots[number] for number in rows[:, 0].tolist())
    return Period(
        _time(start), _time(end), level, _time(seconds), _count(unexplained_ns), names, table
    )


def _time(value: Any) -> float:
    _require(-86400 * 365 <= value < _END_OF_TIME)
    return float(value)


def _count(value: Any) -> int:
    _require(isinstance(value, int) and 0 <= value < 1 << 63)
    return int(value)


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("its history is unsound")
