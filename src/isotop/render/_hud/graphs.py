"""Charts: their ranges, and their pixels."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from isotop._numeric.arrays import Array
from isotop._scene import Chart, Series
from isotop.render._hud.marks import FAINT, Graph

_OVERSAMPLING = 3


def graph(chart: Chart, x: int, y: int, width: int, height: int) -> Graph:
    """The axes span the data exactly, and reach zero under an area."""
    if chart.image is not None:
        return Graph(x, y, width, height, chart, (0.0, 1.0, 0.0, 1.0), hash(chart.image.tobytes()))
    if chart.series and chart.series[0].style == "bars":
        heights = np.array([series.y for series in chart.series])
        limits = (0.0, max(heights.shape[1], 1), 0.0, float(heights.sum(0).max(initial=0)) or 1.0)
        colours = tuple(series.colour for series in chart.series)
        digest = hash((heights.tobytes(), colours, chart.readings))
        return Graph(x, y, width, height, chart, limits, digest)
    points = np.concatenate([_finite(series) for series in chart.series] or [np.empty((0, 2))])
    if not len(points):
        points = np.zeros((1, 2))
    (left, bottom), (right, top) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if any(series.style == "area" for series in chart.series):
        bottom = min(bottom, 0.0)
    limits = (left, right if right > left else left + 1, bottom, top if top > bottom else top + 1)
    looks = tuple((series.colour, series.style, len(series.x)) for series in chart.series)
    return Graph(x, y, width, height, chart, limits, hash((points.tobytes(), looks, chart.bands)))


def draw_graph(mark: Graph, hair: int) -> Image.Image:
    """RGBA at the mark's size, with lines `hair` pixels wide."""
    if mark.chart.image is not None:
        return Image.fromarray(mark.chart.image).resize(
            (mark.width, mark.height), Image.Resampling.BOX
        )
    if mark.chart.series and mark.chart.series[0].style == "bars":
        return _draw_bars(mark, hair)
    width, height = mark.width * _OVERSAMPLING, mark.height * _OVERSAMPLING
    stroke = hair * _OVERSAMPLING
    left, right, bottom, top = mark.limits
    inset = min(stroke * 1.5, width / 4, height / 4)
    origin = np.array([inset, height - inset])
    stretch = np.array([width - 2 * inset, 2 * inset - height]) / (right - left, top - bottom)

    canvas = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(canvas)
    for low, high, colour in mark.chart.bands:
        rows = sorted(origin[1] + (np.array([low, high]) - bottom) * stretch[1])
        if rows[0] < height and rows[1] > 0:
            pen.rectangle((0, max(rows[0], 0), width, min(rows[1], height)), (*colour, 130))
    pen.rectangle((0, height - stroke, width, height), FAINT)
    # Lone markers get smaller in turn, so that one on top of another still shows both.
    marker = 4.5
    for series in mark.chart.series:
        radius = 1.4
        if len(series.x) == 1:
            radius, marker = marker, max(2.0, marker - 1.8)
        points = list(map(tuple, (origin + (_finite(series) - (left, bottom)) * stretch).tolist()))
        layer = Image.new("RGBA", canvas.size)
        _trace(layer, series, points, stroke, radius * stroke)
        canvas.alpha_composite(layer)
    return canvas.reduce(_OVERSAMPLING)


def tallest(mark: Graph) -> Array:
    """Each series of bars' share of the height, in each of the mark's columns."""
    heights = np.array([series.y for series in mark.chart.series]) / mark.limits[3]
    return heights[:, _bars_shown(mark)] if heights.size else np.zeros((len(heights), mark.width))


def bar_at(mark: Graph, column: int) -> int:
    """Which bar is drawn in a column."""
    return int(_bars_shown(mark)[column])


def _bars_shown(mark: Graph) -> Array:
    """Where several share a column it is the tallest, so that a narrow spike is never lost."""
    totals = np.sum([series.y for series in mark.chart.series], axis=0)
    firsts = np.arange(mark.width) * len(totals) // mark.width
    if len(totals) > mark.width:
        firsts += [stretch.argmax() for stretch in np.split(totals, firsts[1:])]
    return firsts


def _draw_bars(mark: Graph, hair: int) -> Image.Image:
    tops = tallest(mark).cumsum(axis=0) * (mark.height - hair)
    rows = np.arange(mark.height - hair)[::-1, None]
    below = np.zeros((mark.height - hair, mark.width))
    pixels = np.zeros((mark.height, mark.width, 4))
    for series, top in zip(mark.chart.series, tops, strict=True):
        covered = np.clip(top - rows, 0, 1)
        pixels[:-hair] += (covered - below)[..., None] * (*series.colour, 255)
        below = covered
    pixels[:-hair, :, :3] /= np.maximum(below, 1e-6)[..., None]
    pixels[-hair:] = (*FAINT, 255)
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def _trace(
    layer: Image.Image, series: Series, points: list[Any], stroke: int, radius: float
) -> None:
    pen, floor = ImageDraw.Draw(layer), layer.height
    if series.style == "dots" or len(points) < 2:
        for x, y in points:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), series.colour)
        return
    if series.style == "area":
        pen.polygon([(points[0][0], floor), *points, (points[-1][0], floor)], (*series.colour, 90))
    pen.line(points, series.colour, round(stroke * 1.4))


def _finite(series: Series) -> Array:
    points = np.column_stack([series.x, series.y]).astype(np.float64)
    return points[np.isfinite(points).all(axis=1)]
