"""Run as a program, this puts every kernel that a recorder needs into the cache."""

import gc
from typing import cast

from isotop import views
from isotop._arguments import SAVED_VIEW
from isotop.sources import DemoSource
from isotop.views._protocol import SavedView

#: Model seconds a second: enough for a few ticks to reach the slowest process.
_RATE = 6000
_TICKS = 3


def rehearse() -> None:
    source = DemoSource(processes=16, rate=_RATE, time=0)
    view = cast(SavedView, views.create(SAVED_VIEW, demo=True, rate=_RATE))
    for tick in range(_TICKS):
        view.record(source.sample(tick / 10))
        view.step()
    view.load(view.dump())


if __name__ == "__main__":
    gc.disable()
    rehearse()
    gc.freeze()
