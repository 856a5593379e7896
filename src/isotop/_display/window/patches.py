"""Sends the changed parts of a picture straight to an X11 window.

OpenGL can only swap whole pictures, which without a GPU costs far more than drawing the rain.
"""

import ctypes
import sys
from typing import Any

import numpy as np

from isotop._numeric.arrays import Array
from isotop._numeric.jit import kernel
from isotop.render._cpu import PATCH

_Z_PIXMAP, _LSB_FIRST = 2, 0


def patches_for(window: Any) -> "Patches | None":
    """None if the window keeps its pixels in an unusual way, or pyglet's insides have changed."""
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
        for left, top, right, bottom in _boxes(changed, width, height):
            _swap_red_and_blue(packed, left, top, right, bottom, self._staged)
            xlib.XPutImage(*target, left, 0, left, top, right - left, bottom - top)
        xlib.XFlush(self._display)


def _boxes(changed: Array, width: int, height: int) -> list[list[int]]:
    """Left, top, right and bottom of each run of changed patches."""
    rows, edges = np.nonzero(np.diff(changed, axis=1, prepend=False, append=False))
    boxes = np.stack([edges[::2], rows[::2], edges[1::2], rows[::2] + 1], 1) * PATCH
    return np.minimum(boxes, (width, height, width, height)).tolist()


@kernel
def _swap_red_and_blue(
    pixels: Array, left: int, top: int, right: int, bottom: int, out: Array
) -> None:
    for row in range(top, bottom):
        source, target = pixels[row, left:right], out[row - top, left:right]
        for column in range(len(source)):
            pixel = source[column]
            target[column] = (pixel & 0xFF00FF00) | (pixel & 0xFF) << 16 | (pixel >> 16) & 0xFF
