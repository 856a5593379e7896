"""Where the land of a moving picture lies in an earlier photo, and how far to trust that."""

import math
from typing import NamedTuple

import numpy as np

from isotop._numeric.arrays import Array, ramp
from isotop.render._camera import Projection, to_pixels
from isotop.render._frame import Drape, Photo
from isotop.render._picking import towards_camera

#: A photo fades out over this many pixels from its edge.
FEATHER_PIXELS = 20.0
#: It is gone once the camera has turned this far, as walls seen edge on would smear.
_MOST_DEGREES = 80.0
#: Drawn much smaller than it was taken, it would shimmer.
_LEAST_SCALE = 0.35
#: Land that the photo would put this many cells from its place was hidden from it.
_MOST_SLIP_CELLS = 0.25
_ANY_VIEW = Projection(1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0)
_BLANK = Photo(np.zeros((2, 2, 4), np.uint8), np.zeros((2, 2), np.float32), _ANY_VIEW)


class Fitting(NamedTuple):
    photo: Photo
    #: float32 rows for x, y, z and 1: what each adds to the photo's column, row and depth.
    axes: Array
    strength: float
    #: The photo counts for nothing where its depth is out by 2 / `strictness` cells.
    strictness: float


def fitting(drape: Drape | None, view: Projection) -> Fitting:
    # Grids are read two points at a time.
    if drape is None or drape.photo.view.eye or min(drape.photo.depths.shape) < 2:
        return Fitting(_BLANK, to_pixels(view), 0.0, 0.0)
    then = drape.photo.view
    turned = math.acos(min(float(np.dot(towards_camera(then), towards_camera(view))), 1.0))
    strength = ramp(_MOST_DEGREES, _MOST_DEGREES / 2, np.degrees(turned))
    strength *= ramp(_LEAST_SCALE, 2 * _LEAST_SCALE, np.array(view.scale / then.scale))
    # A photo's cliffs are cut back, so depths never agree to better than a cell or so.
    strictness = min(max(turned / _MOST_SLIP_CELLS, 0.01), 0.7)
    return Fitting(drape.photo, to_pixels(then), drape.strength * float(strength), strictness)
