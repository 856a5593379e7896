"""Labels, legend and panels as real text, and charts in braille dots."""

from dataclasses import replace

import numpy as np
from PIL import Image

from isotop._display.terminal.cells import Cells, packed
from isotop._numeric.arrays import Array
from isotop._scene import Series
from isotop.render._hud.graphs import tallest
from isotop.render._hud.marks import FAINT, INK, PANEL, Block, Box, Dot, Graph, Layout, Leader, Text

_BAND_OPACITY = 0.35
_BRAILLE = 0x2800
_EIGHTHS = "_▁▂▃▄▅▆▇█"
#: The bit of each dot of a braille character, by row and column.
_DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])


def over_half_blocks(pixels: Array, layout: Layout) -> Cells:
    """The whole screen, from an RGB picture with two pixels to a cell."""
    cells = Cells(pixels.shape[1], len(pixels) // 2)
    cells.fill(pixels)
    behind = (pixels[0::2].astype(np.float32) + pixels[1::2]) / 2
    paper = packed(behind)
    for x, y, end, colour in layout.leaders:
        for row in range(min(y, end), max(y, end) + 1):
            cells.write(x, row, "•" if row == y else "│", colour if row == y else INK, paper)
    for block in layout.blocks:
        whole = _area(block, 0, 0, block.width, block.height)
        if block.backing:
            behind[whole] += (PANEL - behind[whole]) * block.backing
            cells.blank(whole, packed(behind[whole]))
        for mark in block.marks:
            if isinstance(mark, Box):
                area = _area(block, mark.x, mark.y, mark.width, mark.height)
                behind[area] = mark.colour
                cells.blank(area, packed(behind[area]))
            elif isinstance(mark, Graph):
                _write_graph(cells, block, mark, behind)
        _write_words(cells, block, packed(behind))
    return cells


def over_image(columns: int, rows: int, layout: Layout) -> Cells:
    """Only the words, for a terminal that shows the land, panels and charts as images."""
    cells = Cells(columns, rows)
    for block in layout.blocks:
        if block.backing:
            cells.blank(_area(block, 0, 0, block.width, block.height))
        _write_words(cells, block, None)
    return cells


def shapes_in_pixels(layout: Layout, cell: tuple[int, int]) -> Layout:
    """What over_image() leaves out, in pixels."""
    across, down = cell

    def scaled(mark: Box | Graph) -> Box | Graph:
        x, y = mark.x * across, mark.y * down
        width, height = mark.width * across, mark.height * down
        if isinstance(mark, Box):
            return Box(x, y, width, height, mark.colour)
        return replace(mark, x=x, y=y, width=width, height=height)

    leaders, blocks = [], []
    for x, y, end, colour in layout.leaders:
        last = end * down + (0 if end < y else down // 2 if end == y else down - 1)
        leaders.append(Leader(x * across + across // 2, y * down + down // 2, last, colour))
    for x, y, width, height, marks, backing in layout.blocks:
        shapes = tuple(scaled(mark) for mark in marks if isinstance(mark, Box | Graph))
        blocks.append(Block(x * across, y * down, width * across, height * down, shapes, backing))
    return Layout(tuple(leaders), tuple(blocks))


def _area(block: Block, x: int, y: int, width: int, height: int) -> tuple[slice, slice]:
    x, y = block.x + x, block.y + y
    return slice(max(y, 0), max(y + height, 0)), slice(max(x, 0), max(x + width, 0))


def _write_words(cells: Cells, block: Block, paper: Array | None) -> None:
    for mark in block.marks:
        if isinstance(mark, Text | Dot):
            text = mark.text if isinstance(mark, Text) else "●"
            cells.write(block.x + mark.x, block.y + mark.y, text, mark.colour, paper)


def _write_graph(cells: Cells, block: Block, graph: Graph, behind: Array) -> None:
    if graph.width < 1 or graph.height < 1:
        return
    if graph.chart.image is not None:
        _write_image(cells, block, graph, graph.chart.image, packed(behind))
        return
    _, _, bottom, top = graph.limits
    for row in range(graph.height):
        value = top - (row + 0.5) / graph.height * (top - bottom)
        area = _area(block, graph.x, graph.y + row, graph.width, 1)
        for band in graph.chart.bands:
            if band.low <= value < band.high:
                behind[area] += (band.colour - behind[area]) * _BAND_OPACITY
        cells.blank(area, packed(behind[area]))
    paper = packed(behind)
    if graph.chart.series and graph.chart.series[0].style == "bars":
        _write_bars(cells, block, graph, paper)
        return
    for series in graph.chart.series:
        dots = _dots(series, graph).reshape(graph.height, 4, graph.width, 2)
        bits = (dots * _DOT_BITS[:, None, :]).sum(axis=(1, 3))
        for row, column in np.argwhere(bits).tolist():
            x, y = block.x + graph.x + column, block.y + graph.y + row
            cells.write(x, y, chr(_BRAILLE + int(bits[row, column])), series.colour, paper)


def _write_image(cells: Cells, block: Block, graph: Graph, image: Array, paper: Array) -> None:
    """Two pixels to a cell."""
    small = Image.fromarray(image).resize((graph.width, 2 * graph.height), Image.Resampling.BOX)
    pixels = np.array(Image.alpha_composite(Image.new("RGBA", small.size, PANEL), small))[..., :3]
    paper[_area(block, graph.x, graph.y, graph.width, graph.height)] = packed(pixels[1::2])
    for row, column in np.ndindex(graph.height, graph.width):
        red, green, blue = pixels[2 * row, column].tolist()
        x, y = block.x + graph.x + column, block.y + graph.y + row
        cells.write(x, y, "▀", (red, green, blue), paper)


def _write_bars(cells: Cells, block: Block, graph: Graph, paper: Array) -> None:
    """A cell has one colour: that of the series which fills most of it."""
    tops = tallest(graph).cumsum(axis=0) * graph.height
    for row in range(graph.height):
        filled = np.clip(tops - row, 0, 1)
        largest = np.diff(filled, axis=0, prepend=0).argmax(axis=0).tolist()
        eighths = np.ceil(filled[-1] * 8 - 0.1).astype(int).tolist()
        y = block.y + graph.y + graph.height - 1 - row
        for column, (count, series) in enumerate(zip(eighths, largest, strict=True)):
            if count or not row:
                colour = graph.chart.series[series].colour if count else FAINT
                cells.write(block.x + graph.x + column, y, _EIGHTHS[count], colour, paper)


def _dots(series: Series, graph: Graph) -> Array:
    width, height = 2 * graph.width, 4 * graph.height
    left, right, bottom, top = graph.limits
    x = (np.asarray(series.x, float) - left) / (right - left) * (width - 1)
    y = (top - np.asarray(series.y, float)) / (top - bottom) * (height - 1)
    if series.style != "dots" and len(x) > 1:
        along = np.linspace(0, len(x) - 1, max(8 * width, 4 * len(x)))
        x, y = (np.interp(along, np.arange(len(values)), values) for values in (x, y))
    known = np.isfinite(x + y)
    dots = np.zeros((height, width), bool)
    rows, columns = y[known].round().clip(0, height - 1), x[known].round().clip(0, width - 1)
    dots[rows.astype(int), columns.astype(int)] = True
    return np.maximum.accumulate(dots) if series.style == "area" else dots
