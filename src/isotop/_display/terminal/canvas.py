"""Turns the viewer's shots into bytes, for a terminal of one size and one set of abilities."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from isotop._display.terminal.cells import Cells, Screen
from isotop._display.terminal.hud import over_half_blocks, over_image, shapes_in_pixels
from isotop._display.terminal.kitty import Kitty
from isotop._display.viewer.viewer import Shot
from isotop._numeric.arrays import Array
from isotop.render._frame import Frame, Renderer
from isotop.render._hud.fonts import Lettering
from isotop.render._hud.marks import MUTED, Layout, Metrics
from isotop.render._hud.sprites import sprites
from isotop.render._sky import backdrop

#: Half blocks average this many rendered pixels across each cell.
_SUPERSAMPLING = 4
_SHARPER = ImageFilter.UnsharpMask(2, 70, 0)
#: How far dark land is lightened in 256 colours, and how its red, green and blue are warmed.
_LIFT, _WARMTH = 0.33, np.array([0.25, 0.2, -0.15])
#: With less green or blue than this, a brown would become the palette's blood red.
_LEAST = 62
_MOST_PIXELS = 2560 * 1440
_LONGEST_SIDE = 4096
#: How long an inline picture may take to arrive: while it moves, and once it has come to rest.
_MOVING_SECONDS, _STILL_SECONDS = 0.12, 1.5
_COARSEST = 8
#: Compressed and in base64.
_BYTES_PER_PIXEL = 1.5


class TerminalTraits(NamedTuple):
    columns: int
    rows: int
    #: Width and height in pixels.
    cell: tuple[int, int]
    graphics: bool = False
    true_colour: bool = True
    pixel_mouse: bool = False


class Canvas:
    def __init__(self, traits: TerminalTraits, renderer: Renderer, kitty: Kitty) -> None:
        self.traits = traits
        self.metrics = Metrics(traits.columns, traits.rows, _picture_size(traits))
        self._renderer = renderer
        self._kitty = kitty
        self._screen = Screen(traits.true_colour)
        self._frame: Frame | None = None
        self._half_blocks: Array = np.empty(0)
        self._shapes: Layout | None = None
        self._lettering = Lettering(max(6, traits.cell[1] * 4 // 5))

    def prepare(self) -> bytes:
        return b"\x1b[?1016h" if self.traits.pixel_mouse else b""

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """A position as the terminal reports it, in cells."""
        if self.traits.pixel_mouse:
            return x / self.traits.cell[0], y / self.traits.cell[1]
        return x - 0.5, y - 0.5

    def show_status(self, status: str) -> bytes:
        """Show a status line, until there is a first picture."""
        if self._frame:
            return b""
        columns, rows = self.traits.columns, self.traits.rows
        cells = Cells(columns, rows)
        text = f"isotop: {status}"
        cells.write(max(0, (columns - len(text)) // 2), rows // 2, text, MUTED, None)
        return self._screen.update(cells)

    def draw(self, shot: Shot, speed: float) -> bytes:
        """`speed` is the link's, in bytes a second."""
        columns, rows = self.traits.columns, self.traits.rows
        fresh, self._frame = shot.frame is not self._frame, shot.frame
        if self.traits.graphics:
            data = self._kitty.show(self._image(shot.frame, speed), columns, rows) if fresh else b""
            data += self._place_shapes(shot.layout)
            data += self._screen.update(over_image(columns, rows, shot.layout))
        else:
            if fresh:
                self._half_blocks = self._in_half_blocks(shot.frame)
            data = self._screen.update(over_half_blocks(self._half_blocks, shot.layout))
        # Terminals that know synchronised output show the frame all at once.
        return data and b"\x1b[?2026h" + data + b"\x1b[?2026l"

    def _in_half_blocks(self, frame: Frame) -> Array:
        size = self.traits.columns, 2 * self.traits.rows
        if self.traits.true_colour:
            return _shrunk(self._renderer.pixels(frame), *size)
        # In 256 colours the sky takes the same few as the rock, and narrow gorges are lost.
        sky = backdrop(frame.width, frame.height, frame.surface.aspect)
        pixels = self._renderer.pixels(frame._replace(dust=0.0))
        bare = pixels.view(np.uint32) == sky.view(np.uint32)
        if frame.dust:
            pixels = self._renderer.pixels(frame)
        dark_sky = _shrunk(np.where(bare, pixels // 4, pixels), *size)
        in_sky = _shrunk(bare[..., 0] * np.uint8(255), *size) > 127
        sharp = np.asarray(Image.fromarray(dark_sky).filter(_SHARPER))
        return np.where(in_sky, sharp, _lifted(sharp))

    def _place_shapes(self, layout: Layout) -> bytes:
        """Panels are images of their own, so that a tooltip does not cost a whole picture."""
        shapes = shapes_in_pixels(layout, self.traits.cell)
        if shapes == self._shapes:
            return b""
        self._shapes = shapes
        return self._kitty.place(sprites(shapes, self._lettering), self.traits.cell)

    def _image(self, frame: Frame, speed: float) -> Array:
        pixels = self._renderer.pixels(frame)
        if self._kitty.shared:
            return pixels
        allowance = speed * (_STILL_SECONDS if frame.fine else _MOVING_SECONDS)
        excess = frame.width * frame.height * _BYTES_PER_PIXEL / allowance
        step = min(round(math.sqrt(excess)), _COARSEST)
        if step > 1:
            pixels = _shrunk(pixels, math.ceil(frame.width / step), math.ceil(frame.height / step))
        # Six bits to a channel compress to little over half, and in motion look the same.
        return pixels if frame.fine else pixels & 0xFC


def _picture_size(traits: TerminalTraits) -> tuple[int, int]:
    width, height = traits.columns * traits.cell[0], traits.rows * traits.cell[1]
    scale = min(
        1 if traits.graphics else _SUPERSAMPLING / traits.cell[0],
        math.sqrt(_MOST_PIXELS / (width * height)),
        _LONGEST_SIDE / max(width, height),
    )
    return max(2, round(width * scale)), max(2, round(height * scale))


def _shrunk(pixels: Array, width: int, height: int) -> Array:
    picture = Image.fromarray(pixels).convert("RGB")
    return np.asarray(picture.resize((width, height), Image.Resampling.BOX))


def _lifted(pixels: Array) -> Array:
    """The 256 colours have no dark browns, so land in shade or dusk would be grey."""
    gain = (255 / np.maximum(pixels.max(axis=2, keepdims=True), 1)) ** _LIFT
    lifted: Array = pixels * gain * (1 + np.minimum(gain - 1, 1) * _WARMTH)
    return np.clip(lifted, _LEAST, 255).astype(np.uint8)
