"""A screenful of character cells, and the bytes that turn one screenful into the next."""

import functools

import numpy as np

from isotop._base.text import columns as width_of
from isotop._base.text import glyphs as glyphs_of
from isotop._base.text import printable
from isotop._numeric.arrays import Array
from isotop._scene import Colour

HALF_BLOCK = "▀"
#: As a background: the terminal's own, through which a Kitty picture shows.
CLEAR = -1
#: The right half of a wide character.
_COVERED = ""
#: The 256 colours have few dark hues, so without more saturation most of the land turns grey.
_SATURATION = 1.15
_UNSEEN_LEVELS = 3


class Cells:
    """`ink` and `paper` are the foreground and background colours, packed as 0xRRGGBB."""

    def __init__(self, columns: int, rows: int) -> None:
        # Room for a letter with accents, or a syllable in parts; any more are dropped.
        self.glyphs: Array = np.full((rows, columns), " ", "U4")
        self.ink: Array = np.zeros((rows, columns), np.int32)
        self.paper: Array = np.full((rows, columns), CLEAR, np.int32)
        self._wide: dict[tuple[int, int], int] = {}

    def fill(self, pixels: Array) -> None:
        """Show an RGB picture, two pixels to a cell."""
        colours = packed(pixels)
        self.glyphs[:] = HALF_BLOCK
        self.ink[:], self.paper[:] = colours[0::2], colours[1::2]

    def blank(self, area: tuple[slice, slice], paper: Array | int = CLEAR) -> None:
        self.glyphs[area], self.paper[area] = " ", paper

    def write(self, column: int, row: int, text: str, colour: Colour, paper: Array | None) -> None:
        """Put text on the colours that `paper` has there, or on a clear background.

        This is the only way that text gets to the terminal, so it is made harmless here.
        """
        rows, columns = self.glyphs.shape
        if not 0 <= row < rows:
            return
        glyphs = self.glyphs[row]
        for glyph in glyphs_of(text if text.isprintable() else printable(text)):
            if not (width := width_of(glyph)):
                continue
            end = column + width
            if column >= 0 and end <= columns:
                glyphs[column:end] = _COVERED
                glyphs[column] = glyph
                self.ink[row, column:end] = colour[0] << 16 | colour[1] << 8 | colour[2]
                self.paper[row, column:end] = CLEAR if paper is None else paper[row, column]
                if width > 1:
                    self._wide[row, column] = width
            column = end

    def whole_glyphs(self) -> Array:
        """The glyphs, less any wide character that has lost one half to something on top."""
        glyphs = self.glyphs.copy()
        covered = glyphs == _COVERED
        for (row, column), width in self._wide.items():
            if width_of(glyphs[row, column]) < 2:
                continue
            rest = covered[row, column + 1 : column + width]
            if rest.all():
                rest[:] = False
            else:
                glyphs[row, column] = " "
        glyphs[covered] = " "
        return glyphs


class Screen:
    """Remembers what the terminal shows."""

    def __init__(self, true_colour: bool) -> None:
        self._true_colour = true_colour
        self._shown: tuple[Array, Array, Array] | None = None

    def update(self, cells: Cells) -> bytes:
        """Bytes that redraw the cells that changed."""
        ink, paper = cells.ink, cells.paper
        if not self._true_colour:
            ink, paper = _indexed(ink), _indexed(paper)
        elif self._shown and self._shown[0].shape == ink.shape:
            _, old_ink, old_paper = self._shown
            ink = _without_tiny_changes(ink, np.where(old_ink == CLEAR, old_paper, old_ink))
            paper = _without_tiny_changes(paper, old_paper)
        glyphs = cells.whole_glyphs()
        glyphs[(glyphs == HALF_BLOCK) & (ink == paper)] = " "
        ink = np.where(glyphs == " ", CLEAR, ink)
        changed = glyphs != _COVERED
        if self._shown and self._shown[0].shape == glyphs.shape:
            old_glyphs, old_ink, old_paper = self._shown
            changed &= (glyphs != old_glyphs) | (ink != old_ink) | (paper != old_paper)
        self._shown = glyphs, ink, paper

        where = np.nonzero(changed)
        parts = []
        cursor = pen = background = None
        for row, column, glyph, fore, back in zip(
            *(values.tolist() for values in (*where, glyphs[where], ink[where], paper[where])),
            strict=True,
        ):
            if cursor != (row, column):
                parts.append(f"\x1b[{row + 1};{column + 1}H")
            codes = []
            if fore != pen and fore != CLEAR:
                codes.append("38;" + self._code(pen := fore))
            if back != background:
                codes.append("49" if back == CLEAR else "48;" + self._code(back))
                background = back
            if codes:
                parts.append(f"\x1b[{';'.join(codes)}m")
            parts.append(glyph)
            # Terminals disagree on the width of other characters, so the cursor is placed afresh.
            cursor = (row, column + 1) if glyph == HALF_BLOCK or glyph.isascii() else None
        return "".join(parts).encode()

    def _code(self, colour: int) -> str:
        if self._true_colour:
            return f"2;{colour >> 16};{colour >> 8 & 255};{colour & 255}"
        return f"5;{colour}"


def packed(pixels: Array) -> Array:
    channels = pixels.astype(np.int32)
    return channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]


def _without_tiny_changes(colours: Array, shown: Array) -> Array:
    """Keep the shown colour where the change is invisible, or every cell would be resent."""
    change = np.abs(
        colours[..., None].view(np.uint8).astype(np.int16) - shown[..., None].view(np.uint8)
    )
    return np.where(change.max(axis=-1) <= _UNSEEN_LEVELS, shown, colours)


def _indexed(colours: Array) -> Array:
    nearest = _nearest_of_256()[colours >> 19 & 31, colours >> 11 & 31, colours >> 3 & 31]
    return np.where(colours == CLEAR, CLEAR, nearest)


@functools.cache
def _nearest_of_256() -> Array:
    """A table by 5-bit red, green and blue. It omits the first 16, which themes change."""
    levels = np.array([0, 95, 135, 175, 215, 255])
    cube = levels[np.indices((6, 6, 6)).reshape(3, -1).T]
    greys = np.repeat(np.arange(8, 248, 10)[:, None], 3, axis=1)
    usable = np.concatenate([cube, greys])
    red, green, blue = usable.T
    # Olives are often nearest to shaded rock, and make it look mouldy.
    (indices,) = np.nonzero((blue > 0) | (green == 0) | (green < red - 40))
    palette = _opponent(usable[indices])
    wanted = _opponent(np.indices((32, 32, 32)).reshape(3, -1).T * 8 + 4)
    wanted[:, 1:] *= _SATURATION
    lengths = (palette**2).sum(1)
    nearest = [(lengths - 2 * part @ palette.T).argmin(1) for part in np.split(wanted, 32)]
    return 16 + indices[np.stack(nearest)].reshape(32, 32, 32)


def _opponent(colours: Array) -> Array:
    """Lightness, red against green and yellow against blue, weighted as errors in them show."""
    axes = np.array([[0.45, 0.88, 0.17], [1.3, -1.3, 0.0], [0.33, 0.33, -0.66]])
    return (colours @ axes.T).astype(np.float32)
