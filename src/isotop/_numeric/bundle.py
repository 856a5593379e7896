"""Numbers for eight rays at once, so that a kernel reads like a shader and runs as SIMD.

A bundle holds one float32 for each ray, or four: a point or a colour. Arithmetic mixes both sorts
with plain numbers. Comparisons give 1 or 0.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from isotop._numeric import vectors
from isotop._numeric.vectors import RAYS, Vector, define, filled, joined, operation, part_of

ONE, FOUR = (Vector(types.float32, parts * RAYS, fused=True) for parts in (1, 4))


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), filled(left, 1), filled(left, 0))


def _smoothstep(builder: Any, low: Any, high: Any, value: Any) -> Any:
    rate = builder.fdiv(filled(low, 1), builder.fsub(high, low))
    t = builder.fmul(builder.fsub(value, low), rate)
    t = vectors.clamped(builder, t, filled(low, 0), filled(low, 1))
    return builder.fmul(builder.fmul(t, t), builder.fsub(filled(t, 3), builder.fadd(t, t)))


def _dot(builder: Any, left: Any, right: Any) -> Any:
    x, y, z = (part_of(builder, builder.fmul(left, right), index) for index in range(3))
    return builder.fadd(builder.fadd(x, y), z)


def _unit(builder: Any, value: Any) -> Any:
    length = vectors.llvm_call(builder, "sqrt", _dot(builder, value, value))
    return builder.fmul(value, joined(builder, *[builder.fdiv(filled(length, 1), length)] * 4))


def _holds(builder: Any, value: Any) -> Any:
    return builder.fcmp_ordered(">", value, filled(value, 0))


def _some(builder: Any, value: Any) -> Any:
    bits = ir.IntType(RAYS)
    return builder.icmp_unsigned("!=", builder.bitcast(_holds(builder, value), bits), bits(0))


def _greatest(builder: Any, value: Any) -> Any:
    for apart in (4, 2, 1):
        others = vectors.pick(builder, value, [n ^ apart for n in range(RAYS)])
        value = vectors.either(builder, ">", value, others)
    return builder.extract_element(value, vectors.INDEX(0))


define(operator.neg, lambda builder, a: builder.fneg(a))
define(operator.lt, _less)
define(operator.gt, lambda builder, a, b: _less(builder, b, a))
define(abs, lambda builder, a: vectors.llvm_call(builder, "fabs", a))
larger, smaller, sqrt = vectors.maximum, vectors.minimum, vectors.square_root
floor = operation(lambda builder, a: vectors.llvm_call(builder, "floor", a))
clamp = operation(vectors.clamped)
mix = operation(vectors.mixed)
smoothstep = operation(_smoothstep)
where = operation(lambda builder, test, a, b: builder.select(_holds(builder, test), a, b))
#: Whether it is above zero for any ray.
some = operation(_some, ONE, types.boolean)
greatest = operation(_greatest, ONE, types.float32)
#: The same number for every ray.
each = operation(lambda builder, a: a, ONE)
vector = operation(lambda builder, x, y, z: joined(builder, x, y, z, filled(x, 0)), ONE, FOUR)
quad = operation(lambda builder, x, y, z, w: joined(builder, x, y, z, w), ONE, FOUR)
parts = operation(
    lambda builder, a: [part_of(builder, a, n) for n in range(4)], FOUR, types.UniTuple(ONE, 4)
)
#: The dot product of the first three parts.
dot = operation(_dot, FOUR, ONE)
unit = operation(_unit, FOUR)


@intrinsic  # type: ignore[untyped-decorator]
def numbered(typing: Any, first: Any) -> Any:
    """`first` for the first ray, and one more for each after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = vectors.widened(context, builder, arguments[0], first, ONE)
        return builder.fadd(start, start.type(list(range(RAYS))))

    return ONE(first), generate
