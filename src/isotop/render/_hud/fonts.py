"""Lettering from the system's fonts. A character that none of them has is spelt out."""

import itertools
import math
from collections.abc import Iterator
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from isotop._base.text import escaped
from isotop.render._hud.marks import Metrics, Style

Font = ImageFont.FreeTypeFont

_MONOSPACE = (
    "DejaVuSansMono.ttf",
    "Menlo.ttc",
    "NotoSansMono-Regular.ttf",
    "LiberationMono-Regular.ttf",
    "UbuntuMono-R.ttf",
)
_SERIF = ("DejaVuSerif.ttf", "Georgia.ttf", "NotoSerif-Regular.ttf", "LiberationSerif-Regular.ttf")
_FACES: dict[Style, tuple[str, ...]] = {"body": _MONOSPACE, "title": _SERIF + _MONOSPACE}
_OTHER_SCRIPTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "Arial Unicode.ttf",
    "Hiragino Sans GB.ttc",
)
_TITLE_SCALE = 1.15
_UNASSIGNED = "\U0010fffd"


class Lettering:
    """Both styles at one size, on lines of one height."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.line = round(size * 1.55)
        self.em = self.measure("0", "body")
        #: The width of a thin line.
        self.hair = max(1, round(size / 14))

    def metrics(self, width: int, height: int) -> Metrics:
        return Metrics(width, height, (width, height), self.line, self.em, self.measure)

    def measure(self, text: str, style: Style) -> int:
        return _width(text, style, self.size)

    def mask(self, text: str, style: Style) -> Image.Image:
        """The coverage of one line of text."""
        return _mask(text, style, self.size, self.line)


def lettering_for(width: int, height: int, pixel_ratio: float = 1.0) -> Lettering:
    """Text grows with the picture, and stays legible in a small one while there is room."""
    in_proportion = 13 * math.sqrt(width * height / (1600 * 900))
    legible = min(12 * pixel_ratio, width / 54, height / 30)
    return _lettering(round(max(min(in_proportion, height / 36, width / 54), legible, 6)))


_lettering = lru_cache(maxsize=8)(Lettering)


@lru_cache(maxsize=2048)
def _width(text: str, style: Style, size: int) -> int:
    return math.ceil(sum(font.getlength(run) for font, run in _runs(text, style, size)))


@lru_cache(maxsize=256)
def _mask(text: str, style: Style, size: int, line: int) -> Image.Image:
    mask = Image.new("L", (_width(text, style, size) + 1, line))
    pen, x = ImageDraw.Draw(mask), 0.0
    for font, run in _runs(text, style, size):
        pen.text((x, round(line / 2 + size * 0.38)), run, 255, font, anchor="ls")
        x += font.getlength(run)
    return mask


def _runs(text: str, style: Style, size: int) -> Iterator[tuple[Font, str]]:
    size = round(size * _TITLE_SCALE) if style == "title" else size
    spelt = (_spelling(char, style) for char in text)
    for file, run in itertools.groupby(spelt, key=lambda pair: pair[0]):
        yield _font(file, size), "".join(letters for _, letters in run)


@lru_cache(maxsize=4096)
def _spelling(char: str, style: Style) -> tuple[str | None, str]:
    """The font file for a character, and what to write with it."""
    usual = next(filter(None, map(_locate, _FACES[style])), None)
    if char.isascii() or _has(usual, char):
        return usual, char
    others = filter(None, map(_locate, _OTHER_SCRIPTS))
    other = next((file for file in others if _has(file, char)), None)
    return (other, char) if other else (usual, escaped(char))


def _has(file: str | None, char: str) -> bool:
    font = _font(file, 16)
    return bytes(font.getmask(char)) != bytes(font.getmask(_UNASSIGNED))


@cache
def _locate(name: str) -> str | None:
    try:
        return str(ImageFont.truetype(name).path)
    except OSError:
        return None


@lru_cache(maxsize=32)
def _font(file: str | None, size: int) -> Font:
    if file:
        return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
    built_in = ImageFont.load_default(size)
    assert isinstance(built_in, Font)
    return built_in
