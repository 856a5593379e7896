"""The land as it is shown, kept until it has changed enough to be worth painting again."""

from isotop._numeric.arrays import Array
from isotop._scene import Point, Relief
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.look.paint import paint


class Picture:
    """One landscape, painted at whatever detail and with whatever strata are asked for."""

    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self._relief: Relief | None = None
        self._detail = 0
        self._strata: Array | None = None

    def relief(self, detail: int, strata: Array | None) -> Relief:
        if self._relief is None or detail != self._detail or strata is not self._strata:
            self._relief = paint(self.landscape, detail, strata)
            self._detail, self._strata = detail, strata
        return self._relief

    def band_height(self, point: Point) -> float:
        """Where a point looks up its colour in the strata table."""
        dip = (self._relief or self.relief(1, None)).dip
        x, y = (min(max(round(along * self._detail), 0), len(dip) - 1) for along in point[:2])
        return point[2] + float(dip[y, x])
