"""Memory that climbs well beyond what the plot holds at other times."""

import itertools
from collections.abc import Iterator, Sequence

from isotop._base.text import size
from isotop._base.times import Span
from isotop._insight.digest.finding import GROWTH, Episode
from isotop._insight.digest.habits import is_habit
from isotop._insight.digest.runs import best_stretch
from isotop._insight.digest.usage_table import PlotSeries, UsageTable
from isotop._record.usage import OTHERS

#: The least rise that is told, steady or sudden: in bytes, and as a multiple of where it began.
_STEADY = (100 << 20, 1.5)
_SUDDEN = (256 << 20, 2.0)
_FEWEST_STEPS = 3
#: No step of a steady climb is more than this share of it.
_LARGEST_STEP = 0.5
#: This many similar climbs make a habit: if the plot lives on after its climb, and if it ends.
_MOST_SURVIVED, _MOST_FATAL = 2, 4


def growths(table: UsageTable, span: Span) -> Iterator[Episode]:
    slots = table.slots
    for rows in table.plots_since(span.since):
        memory = rows.memory()
        if (peak := max(memory)) < _STEADY[0] or rows.plot in OTHERS.values():
            continue
        begins, ends = slots[rows.slot_indices[0]], slots[rows.slot_indices[-1]]
        if ends.end - begins.start <= ends.grain:
            continue  # one period's peak shows no climb
        memory = rows.spread(memory, len(slots))
        if not _is_enough(min(memory), peak, _STEADY):
            continue
        series = PlotSeries(rows.plot, slots, rows.spread(rows.cpu_ns(), len(slots)), memory)
        # Most plots of a flood are in few slots, and the zeros round them hold no climb.
        first = max(rows.slot_indices[0] - 1, 0)
        present = memory[first : rows.slot_indices[-1] + 2]
        climbs = [(first + foot, first + top) for foot, top in _climbs(present)]
        for foot, top in climbs:
            low, high = memory[foot], memory[top]
            wanted = slots[top].end > span.since and slots[foot].start < span.until
            if not (wanted and _is_enough(low, high, _STEADY)):
                continue
            others = (
                (slots[its_foot].start, memory[other])
                for its_foot, other in climbs
                if other != top and memory[other] >= (low + high) / 2
            )
            most = _MOST_FATAL if series.is_gone_after(top) else _MOST_SURVIVED
            if not is_habit(Span(slots[foot].start, slots[top].end), high, others, most):
                yield from _refined(table, series, *_trimmed(memory, foot, top))


def _climbs(memory: Sequence[int]) -> list[tuple[int, int]]:
    """The lowest and highest slot of each rise. One ends when a third of it has been freed."""
    found, foot, top = [], 0, 0
    low = high = memory[0]
    for index, held in enumerate(memory):
        if held > high:
            top, high = index, held
        elif held <= low or held < high - (high - low) / 3:
            if high > low * 1.1:
                found.append((foot, top))
            foot = top = index
            low = high = held
    return [*found, (foot, top)] if top > foot else found


def _trimmed(memory: Sequence[int], foot: int, top: int) -> tuple[int, int]:
    """The climb without the slots at either end in which memory hardly changes."""
    low, rise = memory[foot], memory[top] - memory[foot]
    middle = sum(low + rise / 4 < held < low + rise * 3 / 4 for held in memory[foot:top])
    penalty = rise / 2 / (middle + 1) / 4
    steps = _steps(memory, foot, top)
    first, last = best_stretch([step - penalty for step in steps])
    # It began and ended part of the way through a slot.
    first -= first > 0 and steps[first - 1] > rise / 200
    last += last + 1 < len(steps) and steps[last + 1] > rise / 200
    return foot + first, foot + last + 1


def _refined(table: UsageTable, series: PlotSeries, foot: int, top: int) -> Iterator[Episode]:
    detail = table.in_detail(series.plot, foot + 1, top)
    rise = series.memory[top] - series.memory[foot]
    for low, high in _climbs(detail.memory):
        if 0.8 * rise <= detail.memory[high] - detail.memory[low] <= 1.3 * rise:
            yield from _described(detail, *_trimmed(detail.memory, low, high))
            return
    # A garbage-collected heap rises and falls by the minute. Only hourly peaks show its growth.
    yield from _described(series, foot, top)


def _described(series: PlotSeries, foot: int, top: int) -> Iterator[Episode]:
    low, high = series.memory[foot], series.memory[top]
    steps = _steps(series.memory, foot, top)
    steady = len(steps) >= _FEWEST_STEPS and max(steps) <= (high - low) * _LARGEST_STEP
    if not (low or steady):  # a program that starts and takes its memory at once is an arrival
        if len(steps) > 1:
            yield from _described(series, foot + 1, top)
    elif _is_enough(low, high, _STEADY if steady else _SUDDEN):
        verb = "grew" if steady else "rose"
        deed = f"{verb} from {size(low)}" if low else "started and grew"
        # Its last reading may be a little below its highest.
        fatal = series.is_gone_after(top) or (
            series.is_gone_after(top + 1) and series.slots[top + 1].seconds < 90
        )
        start, end = series.slots[foot + 1].start, series.slots[top].end
        wording = f"{{who}} {deed} to {size(high)} {{when}}"
        weight = (high - low) / (256 << 20) * (1 if steady else 0.5)
        yield Episode(GROWTH, series.plot, start, end, high - low, wording, weight, fatal)


def _steps(memory: Sequence[int], foot: int, top: int) -> list[int]:
    return [later - earlier for earlier, later in itertools.pairwise(memory[foot : top + 1])]


def _is_enough(low: int, high: int, least: tuple[int, float]) -> bool:
    return high - low >= least[0] and high >= low * least[1]
