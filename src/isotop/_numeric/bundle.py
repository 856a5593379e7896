"""Numbers for eight rays at once, so that a kernel reads like a shader and runs as SIMD.

A bundle holds one float32 for each ray, or four: a point or a colour. Arithmetic mixes both sorts
with plain numbers. Comparisons give 1 or 0.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from isotop._numeric.vectors import (
    FLOAT,
    FUSED,
    INDEX,
    RAYS,
    clamped,
    either,
    filled,
    joined,
    mixed,
    part_of,
    pick,
)


class _Bundle(types.Type):  # type: ignore[misc]
    def __init__(self, parts: int) -> None:
        self.count = parts * RAYS
        super().__init__(f"bundle{parts}")


@register_model(_Bundle)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, bundle: _Bundle) -> None:
        super().__init__(manager, bundle, ir.VectorType(FLOAT, bundle.count))


ONE, FOUR = _Bundle(1), _Bundle(4)


def _widened(context: Any, builder: Any, value: Any, given: Any, count: int) -> Any:
    if not isinstance(given, _Bundle):
        number = context.cast(builder, value, given, types.float32)
        value = builder.insert_element(ir.VectorType(FLOAT, 1)(None), number, INDEX(0))
    have = value.type.count
    return value if have == count else pick(builder, value, [n % have for n in range(count)])


def _llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    full_name = f"llvm.{name}.v{value.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])


def _define(function: Any, build: Callable[..., Any], takes: Any = None, gives: Any = None) -> Any:
    """Teach numba a function. Unless told, it takes and gives the widest of its arguments."""
    arity = len(inspect.signature(build).parameters) - 1

    def widest(*given: Any) -> Any:
        bundles = [each for each in given if isinstance(each, _Bundle)]
        return takes or max(bundles, key=lambda bundle: bundle.count, default=None)

    def result(*given: Any) -> Any:
        return gives or widest(*given)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count, pairs = widest(*signature.args).count, zip(arguments, signature.args, strict=True)
        made = build(builder, *(_widened(context, builder, *pair, count) for pair in pairs))
        return context.make_tuple(builder, gives, made) if isinstance(made, list) else made

    result.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in "abcd"[:arity]
        ]
    )
    type_callable(function)(lambda context: result)
    if function.__module__ == __name__:
        lower_builtin(function, *[types.Any] * arity)(generate)
    else:  # Python's own operators must go on working for numbers
        mixed = [(_Bundle, types.Number), (types.Number, _Bundle)] * (arity - 1)
        for sides in [(_Bundle,) * arity, *mixed]:
            lower_builtin(function, *sides)(generate)
    return function


def _operation(takes: Any = None, gives: Any = None) -> Callable[[Any], Callable[..., Any]]:
    """Makes a function for kernels out of one that builds its instructions."""

    def make(build: Any) -> Any:
        def in_kernels_only(*arguments: Any) -> Any:
            raise TypeError("bundles exist only inside kernels")

        in_kernels_only.__name__ = in_kernels_only.__qualname__ = build.__name__
        return _define(in_kernels_only, build, takes, gives)

    return make


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), filled(left, 1), filled(left, 0))


def _smoothstep(builder: Any, low: Any, high: Any, value: Any) -> Any:
    rate = builder.fdiv(filled(low, 1), builder.fsub(high, low))
    t = clamped(
        builder, builder.fmul(builder.fsub(value, low), rate), filled(low, 0), filled(low, 1)
    )
    return builder.fmul(builder.fmul(t, t), builder.fsub(filled(t, 3), builder.fadd(t, t)))


def _dot(builder: Any, left: Any, right: Any) -> Any:
    x, y, z = (part_of(builder, builder.fmul(left, right), index) for index in range(3))
    return builder.fadd(builder.fadd(x, y), z)


def _unit(builder: Any, value: Any) -> Any:
    length = _llvm(builder, "sqrt", _dot(builder, value, value))
    return builder.fmul(value, joined(builder, *[builder.fdiv(filled(length, 1), length)] * 4))


def _holds(builder: Any, value: Any) -> Any:
    return builder.fcmp_ordered(">", value, filled(value, 0))


def _some(builder: Any, value: Any) -> Any:
    bits = ir.IntType(RAYS)
    return builder.icmp_unsigned("!=", builder.bitcast(_holds(builder, value), bits), bits(0))


def _greatest(builder: Any, value: Any) -> Any:
    for apart in (4, 2, 1):
        value = either(builder, ">", value, pick(builder, value, [n ^ apart for n in range(RAYS)]))
    return builder.extract_element(value, INDEX(0))


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.neg, lambda builder, a: builder.fneg(a))
_define(operator.lt, _less)
_define(operator.gt, lambda builder, a, b: _less(builder, b, a))
_define(abs, lambda builder, a: _llvm(builder, "fabs", a))
floor = _operation()(lambda builder, a: _llvm(builder, "floor", a))
sqrt = _operation()(lambda builder, a: _llvm(builder, "sqrt", a))
larger = _operation()(lambda builder, a, b: either(builder, ">", a, b))
smaller = _operation()(lambda builder, a, b: either(builder, "<", a, b))
clamp = _operation()(clamped)
mix = _operation()(mixed)
smoothstep = _operation()(_smoothstep)
where = _operation()(lambda builder, test, a, b: builder.select(_holds(builder, test), a, b))
#: Whether it is above zero for any ray.
some = _operation(ONE, types.boolean)(_some)
greatest = _operation(ONE, types.float32)(_greatest)
#: The same number for every ray.
each = _operation(ONE)(lambda builder, a: a)
vector = _operation(ONE, FOUR)(lambda builder, x, y, z: joined(builder, x, y, z, filled(x, 0)))
quad = _operation(ONE, FOUR)(lambda builder, x, y, z, w: joined(builder, x, y, z, w))
parts = _operation(FOUR, types.UniTuple(ONE, 4))(
    lambda builder, a: [part_of(builder, a, index) for index in range(4)]
)
#: Of the first three parts.
dot = _operation(FOUR, ONE)(_dot)
unit = _operation(FOUR)(_unit)


@intrinsic  # type: ignore[untyped-decorator]
def numbered(typing: Any, first: Any) -> Any:
    """`first` for the first ray, and one more for each after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _widened(context, builder, arguments[0], first, RAYS)
        return builder.fadd(start, start.type(list(range(RAYS))))

    return ONE(first), generate
