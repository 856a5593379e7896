"""The LLVM instructions that bundles and their lookups are built from."""

from typing import Any

from llvmlite import ir

RAYS = 8
INDEX, FLOAT = ir.IntType(32), ir.FloatType()
#: Four bytes for each ray, the first lowest.
WORDS = ir.VectorType(INDEX, RAYS)
FUSED = ("contract",)


def pick(builder: Any, first: Any, indexes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(INDEX, len(indexes)), list(indexes))
    return builder.shuffle_vector(first, second or first, mask)


def joined(builder: Any, *vectors: Any) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    first, second = joined(builder, *vectors[:half]), joined(builder, *vectors[half:])
    return pick(builder, first, range(2 * first.type.count), second)


def part_of(builder: Any, vector: Any, index: int) -> Any:
    return pick(builder, vector, range(index * RAYS, (index + 1) * RAYS))


def filled(like: Any, number: float) -> Any:
    return like.type([number] * like.type.count)


def either(builder: Any, relation: str, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(relation, left, right), left, right)


def clamped(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    return either(builder, "<", either(builder, ">", value, low), high)


def mixed(builder: Any, first: Any, second: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(second, first), share, flags=FUSED)
    return builder.fadd(first, step, flags=FUSED)


def _in_halves(builder: Any, pair: list[Any], indexes: tuple[int, ...]) -> Any:
    """The same pick from each half of two vectors: 0 to 3 from the first, 4 to 7 from the second.

    Left to find its own way, the compiler crosses between the halves, which is far slower.
    """
    low = [index % 4 + index // 4 * RAYS for index in indexes]
    return pick(builder, pair[0], [*low, *(index + 4 for index in low)], pair[1])


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Each half of four vectors is a square of 4 x 4."""
    low, high = (
        [_in_halves(builder, pair, picked) for pair in (rows[:2], rows[2:])]
        for picked in ((0, 4, 1, 5), (2, 6, 3, 7))
    )
    picks = ((0, 1, 4, 5), (2, 3, 6, 7))
    return [_in_halves(builder, pair, picked) for pair in (low, high) for picked in picks]


def by_part(builder: Any, rays: list[Any]) -> Any:
    """From two or four numbers for each ray to the first of all, then the second, and so on."""
    if rays[0].type.count == 4:
        rows = [joined(builder, rays[ray], rays[ray + 4]) for ray in range(4)]
        return joined(builder, *_transposed(builder, rows))
    pair = [joined(builder, *rays[ray : ray + 2], *rays[ray + 4 : ray + 6]) for ray in (0, 2)]
    picks = ((0, 2, 4, 6), (1, 3, 5, 7))
    return joined(builder, *(_in_halves(builder, pair, picked) for picked in picks))


def by_ray(builder: Any, value: Any) -> list[Any]:
    """The reverse, for four numbers."""
    rows = _transposed(builder, [part_of(builder, value, part) for part in range(4)])
    return [pick(builder, row, range(at, at + 4)) for at in (0, 4) for row in rows]
