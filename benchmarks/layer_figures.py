"""Draws the manual's charts of the Sadler effect, survival and creep into a file."""

import sys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from isotop._geology.canyon import sadler, tectonics
from isotop._geology.canyon.terrain import Terrain
from isotop._numeric.arrays import Array
from isotop._scene import Colour
from isotop.views._canyon import layer_checks

HOURS = 96
#: Drawn at twice the size, and shrunk.
WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 900, 640, 110, 120, 40, 110
INK, GREY, RUST, GREEN = (40, 32, 40), (160, 152, 156), (196, 88, 44), (70, 124, 84)
FONT = ImageFont.load_default(27)


def chart(
    title: str,
    key: Sequence[tuple[str, Colour]],
    x_name: str,
    x_ticks: dict[float, str],
    y_ticks: dict[float, str],
    lines: Sequence[tuple[Array, Array, Colour]],
) -> Image.Image:
    """Ticks are {value: words}, and their ends are the axes'. A line is x, y and a colour."""
    picture = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen, floor = ImageDraw.Draw(picture), HEIGHT - BOTTOM

    def at(x: float, y: float) -> tuple[float, float]:
        across = (x - min(x_ticks)) / (max(x_ticks) - min(x_ticks))
        up = (y - min(y_ticks)) / (max(y_ticks) - min(y_ticks))
        return LEFT + across * (WIDTH - LEFT - RIGHT), floor - up * (floor - TOP)

    for value, words in y_ticks.items():
        row = at(0, value)[1]
        pen.line((LEFT, row, WIDTH - RIGHT, row), (228, 224, 226), 2)
        pen.text((LEFT - 14, row), words, INK, FONT, "rm")
    for value, words in x_ticks.items():
        pen.text((at(value, 0)[0], floor + 14), words, INK, FONT, "ma")
    for x, y, colour in lines:
        pen.line([at(*point) for point in zip(x, y, strict=True)], colour, 4, "curve")
    pen.text((LEFT, 16), title, INK, ImageFont.load_default(31))
    pen.text(((LEFT + WIDTH - RIGHT) / 2, floor + 56), x_name, INK, FONT, "ma")
    left = LEFT
    for words, colour in key:
        pen.text((left, 64), words, colour, FONT)
        left += pen.textlength(words, FONT) + 40
    return picture


def sadler_chart(terrain: Terrain) -> Image.Image:
    spans, rates = layer_checks.own_rates(terrain, 16 * 3600)
    x, y = np.log2(spans / 3600), np.log2(rates / rates[0])
    return chart(
        "Thickness over the time that it spans",
        ((f"the canyon, slope {sadler.slope(spans, rates):.2f}", RUST), ("a random walk", GREY)),
        "hours spanned",
        {power: f"{2.0**power:g}" for power in range(-1, 5)},
        {power: f"1/{2**-power}" if power else "1" for power in range(-4, 1)},
        ((x, (x[0] - x) / 2, GREY), (x, y, RUST)),
    )


def survival_chart(terrain: Terrain) -> Image.Image:
    ages, shares = sadler.survival(terrain.layers.stacks, terrain.layers.epochs)
    hours, shares = ages[ages <= 24 * 3600] / 3600, shares[ages <= 24 * 3600]
    print(f"{np.interp(8, hours[::-1], shares[::-1]):.0%} survives 8 hours")
    return chart(
        "Sediment that survives",
        (("the canyon", RUST), ("relaxation alone", GREY)),
        "age in hours",
        {hour: str(hour) for hour in range(0, 25, 4)},
        {share / 100: f"{share}%" for share in range(0, 101, 25)},
        ((hours, np.exp(-hours / 8), GREY), (hours, shares, RUST)),
    )


def subsidence_chart() -> Image.Image:
    lines, reach = [], np.arange(-60, 61)
    for creeps, colour in ((False, GREEN), (True, RUST)):
        terrain = Terrain()
        terrain.creeps = creeps
        mesa = tectonics.uplift(terrain.base, np.array([[80, 80]]), np.array([3.0])).lift
        terrain.height += mesa
        terrain.lift += mesa
        for seconds in (2 * 3600, 6 * 3600):
            terrain.relax(np.zeros_like(mesa), seconds)
            lines.append(
                (reach, (terrain.height - terrain.base)[80, 80 + reach] / mesa[80, 80], colour)
            )
    return chart(
        "A 3 GiB mesa, 2 and 8 hours after its process ends",
        (("at first", GREY), ("exponential", GREEN), ("creep", RUST)),
        "cells from its middle",
        {cells: str(cells) for cells in range(-60, 61, 30)},
        {share / 100: f"{share}%" for share in range(0, 126, 25)},
        ((reach, mesa[80, 80 + reach] / mesa[80, 80], GREY), *lines),
    )


if __name__ == "__main__":
    land = layer_checks.showery_land(HOURS)
    charts = sadler_chart(land), survival_chart(land), subsidence_chart()
    sheet = Image.fromarray(np.hstack(charts)).reduce(2)
    sheet.quantize(64).save(sys.argv[1], optimize=True)
