"""Sends the changed parts of a picture straight to an X11 window.

OpenGL can only swap whole pictures, which without a GPU costs far more than drawing the rain.
"""

import ctypes
import sys
from typing import Any

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.jit import brief_kernel
from isotop.render._cpu import PATCH

_Z_PIXMAP, _LSB_FIRST = 2, 0
#: Sending this many patches needlessly costs about as much as one more request.
_WIDEST_GAP = 6


def patches_for(window: Any) -> "Patches | None":
    """None if the window keeps its pixels in an unusual way, or pyglet's internals have changed."""
    try:
        patches = Patches(window)
    except (AttributeError, ImportError):
        return None
    return patches if patches.usable else None


class Patches:
    def __init__(self, window: Any) -> None:
        from pyglet.libs.x11 import xlib

        self._xlib, self._window, self._display = xlib, window, window._x_display
        found = xlib.XWindowAttributes()
        xlib.XGetWindowAttributes(self._display, window._view, ctypes.byref(found))
        visual = found.visual.contents
        masks = (visual.red_mask, visual.green_mask, visual.blue_mask)
        #: Whether the window keeps its pixels in the usual way.
        self.usable = masks == (0xFF0000, 0xFF00, 0xFF) and sys.byteorder == "little"
        self._image = xlib.XImage(
            format=_Z_PIXMAP,
            byte_order=_LSB_FIRST,
            bitmap_unit=32,
            bitmap_pad=32,
            depth=found.depth,
            bits_per_pixel=32,
        )
        self._context = xlib.XCreateGC(self._display, window._view, 0, None)
        self._staged = np.empty((0, 0), np.uint32)

    def send(self, pixels: Array, changed: Array) -> None:
        """`changed` is true for each PATCH of the picture that is to be sent."""
        xlib, image, (height, width, _) = self._xlib, self._image, pixels.shape
        if self._staged.shape[1] != width:
            self._staged = np.empty((PATCH, width), np.uint32)
            image.width, image.height, image.bytes_per_line = width, PATCH, 4 * width
            image.data = ctypes.cast(self._staged.ctypes.data, ctypes.c_char_p)
            xlib.XInitImage(ctypes.byref(image))
        target = (self._display, self._window._view, self._context, ctypes.byref(image))
        packed = pixels.view(np.uint32).reshape(height, width)
        runs = np.empty((changed.size, 3), np.int64)
        for top, left, right in runs[: _find_runs(changed, runs)].tolist():
            right, bottom = min(right, width), min(top + PATCH, height)
            _swap_red_and_blue(packed, left, top, right, bottom, self._staged)
            xlib.XPutImage(*target, left, 0, left, top, right - left, bottom - top)
        xlib.XFlush(self._display)


@brief_kernel
def _find_runs(changed: Array, runs: Array) -> int:
    """List the top, left and right of each run of changed patches, and count them."""
    count = 0
    for band in range(len(changed)):
        last = -_WIDEST_GAP - 2
        for patch in range(changed.shape[1]):
            if changed[band, patch]:
                if patch - last > _WIDEST_GAP + 1:
                    runs[count, 0], runs[count, 1] = band * PATCH, patch * PATCH
                    count += 1
                runs[count - 1, 2], last = (patch + 1) * PATCH, patch
    return count


@brief_kernel
def _swap_red_and_blue(
    pixels: Array, left: int, top: int, right: int, bottom: int, out: Array
) -> None:
    for row in range(top, bottom):
        source, target = pixels[row, left:right], out[row - top, left:right]
        for column in range(len(source)):
            pixel = source[column]
            target[column] = (pixel & 0xFF00FF00) | (pixel & 0xFF) << 16 | (pixel >> 16) & 0xFF
