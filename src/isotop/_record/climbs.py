"""How each large process's memory has lately grown, which is evidence if it is then killed."""

from typing import NamedTuple

from isotop._record.exits import Interval

SMALLEST_BYTES = 16 << 20
#: A climb is over once memory has not risen for this long.
_PAUSE_SECONDS = 120.0
#: A dying or thrashing process loses pages, so a peak stands for this many more samples.
_PEAK_SAMPLES = 10
_LEAST_STEP_BYTES = 1 << 20


class Climb(NamedTuple):
    #: What it began from, and the uptime then.
    foot: int
    began: float
    peak: int
    #: How many samples showed a rise, and the number and uptime of the last that did.
    steps: int = 0
    sample: int = 0
    rose_at: float = 0.0


class Climbs:
    def __init__(self) -> None:
        self._climbs: dict[int, Climb] = {}
        #: Samples are counted, since one of them may be as long as a stall.
        self.sample = 0

    def follow(self, interval: Interval, uptime: float) -> dict[int, Climb]:
        """Returns those of the processes that have just ended or lost all their memory, by PID."""
        self.sample += 1
        ended: dict[int, Climb] = {}
        if not (interval.gone or interval.born or interval.resized):
            return ended
        emptied = [pid for pid in interval.resized if not interval.after[pid].memory_bytes]
        for pid in (*interval.gone, *emptied):
            climb, held = self._climbs.pop(pid, None), interval.before[pid].memory_bytes
            if held:
                ended[pid] = (
                    climb if climb and self._stands(climb, held) else Climb(held, uptime, held)
                )
        for pid in (*interval.born, *interval.resized):
            held, born = interval.after[pid].memory_bytes, pid in interval.born
            climb = self._climbs.get(pid)
            if held < SMALLEST_BYTES and not climb:
                continue
            before = 0 if born else interval.before[pid].memory_bytes
            since = uptime - interval.seconds
            if not (
                climb and self._stands(climb, before) and since - climb.rose_at < _PAUSE_SECONDS
            ):
                climb = Climb(before, since, before, rose_at=since)
            if held >= climb.peak + _LEAST_STEP_BYTES:
                climb = Climb(climb.foot, climb.began, held, climb.steps + 1, self.sample, uptime)
            if held:
                self._climbs[pid] = climb
        return ended

    def _stands(self, climb: Climb, held: int) -> bool:
        return held * 3 > climb.peak * 2 or self.sample - climb.sample <= _PEAK_SAMPLES
