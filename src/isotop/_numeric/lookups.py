"""Bundles to and from arrays. Positions that a bundle gives are clamped to the array."""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from isotop._numeric import vectors
from isotop._numeric.bundle import FOUR, ONE
from isotop._numeric.vectors import FLOAT, FUSED, INDEX, RAYS, WORDS, filled, joined, part_of, pick


def _read(builder: Any, data: Any, offset: Any, count: int) -> Any:
    """`count` floats, or as many words of four bytes."""
    kind = ir.VectorType(FLOAT if data.type.pointee == FLOAT else INDEX, count)
    return builder.load(builder.bitcast(builder.gep(data, [offset]), kind.as_pointer()), align=1)


def _unpacked(builder: Any, words: Any) -> Any:
    """Each ray's word as four numbers."""
    shifted = [builder.lshr(words, filled(words, 8 * part)) for part in range(4)]
    numbers = joined(builder, *(builder.and_(each, filled(words, 255)) for each in shifted))
    return builder.sitofp(numbers, ir.VectorType(FLOAT, 4 * RAYS))


def _packed(builder: Any, numbers: Any) -> Any:
    """Each ray's four numbers as one word, rounded and clamped."""
    numbers = builder.fadd(numbers, filled(numbers, 0.5))
    numbers = vectors.clamped(builder, numbers, filled(numbers, 0), filled(numbers, 255))
    whole = builder.fptosi(numbers, ir.VectorType(INDEX, 4 * RAYS))
    parts = [builder.shl(part_of(builder, whole, n), WORDS([8 * n] * RAYS)) for n in range(4)]
    return reduce(builder.or_, parts)


def _within(builder: Any, position: Any, size: Any, margin: float) -> tuple[Any, Any]:
    """The whole and the fractional part of a position, kept `margin` short of `size`."""
    last = builder.fsub(builder.sitofp(size, FLOAT), FLOAT(margin))
    last = pick(builder, builder.insert_element(position, last, INDEX(0)), [0] * RAYS)
    position = vectors.clamped(builder, position, filled(position, 0), last)
    whole = builder.fptosi(position, WORDS)
    return whole, builder.fsub(position, builder.sitofp(whole, position.type))


def _each_offset(builder: Any, offsets: Any) -> list[Any]:
    wide = ir.IntType(64)
    return [builder.zext(builder.extract_element(offsets, INDEX(n)), wide) for n in range(RAYS)]


def _neighbours(builder: Any, data: Any, starts: list[Any], depth: int) -> list[list[Any]]:
    """The bundles that each ray's point holds, and then those of the point east of it."""

    def gathered(first: int, count: int) -> Any:
        shifted = builder.gep(data, [INDEX(first)])
        return vectors.by_part(builder, [_read(builder, shifted, start, count) for start in starts])

    if data.type.pointee != FLOAT:
        words, count = gathered(0, depth // 2), depth // 4
        both = [_unpacked(builder, part_of(builder, words, word)) for word in range(2 * count)]
        return [both[:count], both[count:]]
    if depth == 1:
        pair = gathered(0, 2)
        return [[part_of(builder, pair, side)] for side in (0, 1)]
    return [[gathered(first, 4)] for first in (0, 4)]


def _weighed(builder: Any, shares: list[Any], *corners: Any) -> Any:
    copies = corners[0].type.count // RAYS
    terms = [
        builder.fmul(corner, joined(builder, *[share] * copies), flags=FUSED)
        for corner, share in zip(corners, shares, strict=True)
    ]
    return reduce(partial(builder.fadd, flags=FUSED), terms)


@intrinsic  # type: ignore[untyped-decorator]
def bilinear(typing: Any, grid: Any, column: Any, row: Any) -> Any:
    """Interpolate a grid whose points each hold 1 or 4 float32, or 4 or 2 x 4 bytes."""
    if grid.layout != "C":
        return None
    depth, result = {2: (1, ONE), 3: (4, FOUR), 4: (8, types.UniTuple(FOUR, 2))}[grid.ndim]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(grid)(context, builder, arguments[0])
        rows, columns = cgutils.unpack_tuple(builder, array.shape)[:2]
        x, u = _within(builder, arguments[1], columns, 1.001)
        y, v = _within(builder, arguments[2], rows, 1.001)
        width = builder.trunc(columns, INDEX)
        widths = pick(builder, builder.insert_element(x, width, INDEX(0)), [0] * RAYS)
        offsets = builder.mul(builder.add(builder.mul(y, widths), x), filled(x, depth))
        next_row = builder.gep(array.data, [builder.mul(width, INDEX(depth))])
        starts = _each_offset(builder, offsets)
        north, south = (_neighbours(builder, row, starts, depth) for row in (array.data, next_row))
        across, down = ((builder.fsub(filled(t, 1), t), t) for t in (u, v))
        shares = [builder.fmul(first, second) for first in down for second in across]
        made = list(map(partial(_weighed, builder, shares), *north, *south))
        return context.make_tuple(builder, result, made) if made[1:] else made[0]

    return result(grid, ONE, ONE), generate


@intrinsic  # type: ignore[untyped-decorator]
def look_up(typing: Any, table: Any, row: Any) -> Any:
    """Each ray's own row, from a table of four float32 columns."""
    if table.layout != "C" or table.ndim != 2 or table.dtype != types.float32:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        rows, _ = _within(builder, arguments[1], builder.extract_value(array.shape, 0), 1)
        offsets = builder.mul(rows, filled(rows, 4))
        starts = _each_offset(builder, offsets)
        return vectors.by_part(builder, [_read(builder, array.data, start, 4) for start in starts])

    return FOUR(table, ONE), generate


def _row_at(context: Any, builder: Any, table: Any, place: Any, kind: Any) -> Any:
    """A pointer to a row of four numbers. `place` holds the array and the row's index."""
    data, row = context.make_array(table)(context, builder, place[0]).data, place[1]
    return builder.bitcast(builder.gep(data, [builder.mul(row, row.type(4))]), kind.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def get(typing: Any, table: Any, row: Any) -> Any:
    """Eight rows of four numbers or bytes, one for each ray. `row`, the first, is not checked."""
    if table.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if table.dtype == types.float32:
            start = _row_at(context, builder, table, arguments, ir.VectorType(FLOAT, 4 * RAYS))
            rays = builder.load(start, align=1)
            each = [pick(builder, rays, range(4 * n, 4 * n + 4)) for n in range(RAYS)]
            return vectors.by_part(builder, each)
        start = _row_at(context, builder, table, arguments, WORDS)
        return _unpacked(builder, builder.load(start, align=1))

    return FOUR(table, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def put(typing: Any, table: Any, row: Any, value: Any) -> Any:
    """The reverse of get(). Into bytes, numbers are rounded and clamped."""
    if table.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        numbers = arguments[2]
        if table.dtype == types.float32:
            packed = joined(builder, *vectors.by_ray(builder, numbers))
        else:
            packed = _packed(builder, numbers)
        builder.store(packed, _row_at(context, builder, table, arguments, packed.type), 1)

    return types.none(table, types.intp, FOUR), generate


@intrinsic  # type: ignore[untyped-decorator]
def put_apart(typing: Any, table: Any, row: Any, value: Any) -> Any:
    """Like put() into bytes, but 12 rows: each pair of rays has its mean put between them."""
    if table.layout != "C" or table.dtype != types.uint8:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        words = _packed(builder, arguments[2])
        others = pick(builder, words, [ray ^ 1 for ray in range(RAYS)])
        # The mean of bytes, with no carry from one to the next.
        halves = builder.lshr(builder.xor(words, others), filled(words, 1))
        halves = builder.and_(halves, filled(words, 0x7F7F7F7F))
        means = builder.add(builder.and_(words, others), halves)
        order = [index for ray in range(0, RAYS, 2) for index in (ray, RAYS + ray, ray + 1)]
        spread = pick(builder, words, order, means)
        builder.store(spread, _row_at(context, builder, table, arguments, spread.type), 1)

    return types.none(table, types.intp, FOUR), generate


@intrinsic  # type: ignore[untyped-decorator]
def scatter(typing: Any, table: Any, row: Any, value: Any) -> Any:
    """The reverse of look_up(), for a table of float32."""
    if table.layout != "C" or table.ndim != 2 or table.dtype != types.float32:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        rows, _ = _within(builder, arguments[1], builder.extract_value(array.shape, 0), 1)
        rays = vectors.by_ray(builder, arguments[2])
        for own, at in zip(rays, _each_offset(builder, rows), strict=True):
            builder.store(own, _row_at(context, builder, table, (arguments[0], at), own.type), 1)

    return types.none(table, ONE, FOUR), generate
