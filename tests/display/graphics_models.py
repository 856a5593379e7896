"""What terminals do with Kitty graphics commands, as read in each one's source."""

import base64
import re
import zlib
from dataclasses import dataclass
from itertools import product

import numpy as np

CELL_WIDTH, CELL_HEIGHT = 10, 20
_TOKEN = re.compile(
    r"\x1b_G(?P<keys>[^;\x1b]*);?(?P<payload>[^\x1b]*)\x1b\\|\x1b\[(?P<row>\d*);?(?P<column>\d*)H"
    r"|\x1bP[^\x1b]*\x1b\\|\x1b\[[ -?]*[@-~]|(?P<text>[^\x1b])"
)


@dataclass
class Placement:
    image: str
    number: str | None
    pixels: np.ndarray
    depth: int
    cells: set[tuple[int, int]]


class Specified:
    """The protocol as kitty documents it."""

    def __init__(self):
        self.images, self.placements = {}, []
        self.most_images = self.most_placements = self.rejected = 0
        self._row = self._column = 0
        self._head, self._body = None, ""

    def feed(self, data):
        for token in _TOKEN.finditer(data.decode(errors="replace")):
            if token["keys"]:
                self._chunk(
                    dict(key.partition("=")[::2] for key in token["keys"].split(",")), token
                )
            elif token["row"] is not None:
                self._row, self._column = int(token["row"] or 1) - 1, int(token["column"] or 1) - 1
            elif token["text"]:
                self.write((self._row, self._column))
                self._column += 1

    def stack(self, cell):
        """The images that show in a cell, from the lowest up."""
        there = [each for each in self.placements if cell in each.cells]
        return [each.pixels for each in sorted(there, key=lambda each: each.depth)]

    def write(self, cell):
        pass

    def store(self, image, pixels):
        self.unplace(image, None)
        self.images[image] = pixels

    def place(self, new):
        if new.number:
            self.unplace(new.image, new.number)
        self.placements.append(new)

    def delete(self, image, number, freeing):
        self.unplace(image, number)
        if freeing and all(each.image != image for each in self.placements):
            self.images.pop(image, None)

    def unplace(self, image, number):
        self.placements = [
            each
            for each in self.placements
            if each.image != image or number not in (None, each.number)
        ]

    def _chunk(self, keys, token):
        self._head, self._body = self._head or keys, self._body + token["payload"]
        if keys.get("m") != "1":
            try:
                self._obey(self._head, self._body)
            except (zlib.error, ValueError, KeyError):  # as when quitting cuts a frame short
                self.rejected += 1
            self._head, self._body = None, ""
        self.most_images = max(self.most_images, len(self.images))
        self.most_placements = max(self.most_placements, len(self.placements))

    def _obey(self, keys, body):
        action, image = keys.get("a"), keys.get("i")
        if action in ("t", "T"):
            data = np.frombuffer(zlib.decompress(base64.b64decode(body)), np.uint8)
            self.store(image, data.reshape(int(keys["v"]), int(keys["s"]), int(keys["f"]) // 8))
        if action in ("p", "T") and image in self.images:
            pixels = self.images[image]
            rows = keys.get("r") or -(-(len(pixels) + int(keys.get("Y", 0))) // CELL_HEIGHT)
            columns = keys.get("c") or -(-(pixels.shape[1] + int(keys.get("X", 0))) // CELL_WIDTH)
            cells = product(
                range(self._row, self._row + int(rows)),
                range(self._column, self._column + int(columns)),
            )
            self.place(Placement(image, keys.get("p"), pixels, int(keys["z"]), set(cells)))
        if action == "d":
            assert keys["d"] in "iI"
            self.delete(image, keys.get("p"), keys["d"] == "I")


class ITerm2(Specified):
    """KittyImageController.swift"""

    def store(self, image, pixels):
        self.images[image] = pixels

    def place(self, new):
        others = [each for each in self.placements if not new.number or each.number != new.number]
        self.placements = [*others, new]

    def delete(self, image, number, freeing):
        self.unplace(image, number)
        if not number:
            self.images.pop(image, None)


class WezTerm(Specified):
    """terminalstate/kitty.rs, and raw_set_cell in line.rs"""

    def write(self, cell):
        for each in self.placements:
            if not each.number:
                each.cells.discard(cell)

    def store(self, image, pixels):
        self.images[image] = pixels

    def place(self, new):
        self.unplace(new.image, new.number)
        self.placements.append(new)

    def delete(self, image, number, freeing):
        self.unplace(image, number)
        if freeing:
            self.images.pop(image, None)


class Konsole(Specified):
    """Vt102Emulation::processGraphicsToken and Screen::delPlacements"""

    def store(self, image, pixels):
        self.images[image] = pixels

    def delete(self, image, number, freeing):
        self.unplace(image, number)


class XtermJs(Specified):
    """KittyGraphicsHandler.ts in the image addon"""

    def write(self, cell):
        for each in self.placements:
            each.cells.discard(cell)

    def place(self, new):
        for each in self.placements:
            each.cells -= new.cells
        self.placements.append(new)

    def delete(self, image, number, freeing):
        self.unplace(image, None)
        self.images.pop(image, None)
