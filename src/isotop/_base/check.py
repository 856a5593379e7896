"""A measurement of a model against what its science expects."""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    measured: float
    expected: float
    tolerance: float
    note: str = ""

    @property
    def passed(self) -> bool:
        return bool(abs(self.measured - self.expected) <= self.tolerance)
