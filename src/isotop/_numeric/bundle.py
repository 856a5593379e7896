"""Numbers for eight rays at once, so that a kernel reads like a shader and runs as SIMD.

A bundle holds one float32 for each ray, or four: a point or a colour. Arithmetic mixes both sorts
with plain numbers. Comparisons give 1 or 0. Every lookup is clamped to its array.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

RAYS = 8
_INDEX, _FLOAT = ir.IntType(32), ir.FloatType()
_FUSED = ("contract",)


class _Bundle(types.Type):  # type: ignore[misc]
    def __init__(self, parts: int) -> None:
        self.count = parts * RAYS
        super().__init__(f"bundle{parts}")


@register_model(_Bundle)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, bundle: _Bundle) -> None:
        super().__init__(manager, bundle, ir.VectorType(_FLOAT, bundle.count))


_ONE, _FOUR = _Bundle(1), _Bundle(4)


def _pick(builder: Any, first: Any, indexes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(indexes)), list(indexes))
    return builder.shuffle_vector(first, second or first, mask)


def _joined(builder: Any, *vectors: Any) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    first, second = _joined(builder, *vectors[:half]), _joined(builder, *vectors[half:])
    return _pick(builder, first, range(2 * first.type.count), second)


def _part(builder: Any, vector: Any, index: int) -> Any:
    return _pick(builder, vector, range(index * RAYS, (index + 1) * RAYS))


def _widened(context: Any, builder: Any, value: Any, given: Any, count: int) -> Any:
    if not isinstance(given, _Bundle):
        number = context.cast(builder, value, given, types.float32)
        value = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INDEX(0))
    have = value.type.count
    return value if have == count else _pick(builder, value, [n % have for n in range(count)])


def _all(like: Any, number: float) -> Any:
    return like.type([number] * like.type.count)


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


def _either(builder: Any, relation: str, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(relation, left, right), left, right)


def _less(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), _all(left, 1), _all(left, 0))


def _clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    return _either(builder, "<", _either(builder, ">", value, low), high)


def _mix(builder: Any, first: Any, second: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(second, first), share, flags=_FUSED)
    return builder.fadd(first, step, flags=_FUSED)


def _smoothstep(builder: Any, low: Any, high: Any, value: Any) -> Any:
    rate = builder.fdiv(_all(low, 1), builder.fsub(high, low))
    t = _clamp(builder, builder.fmul(builder.fsub(value, low), rate), _all(low, 0), _all(low, 1))
    return builder.fmul(builder.fmul(t, t), builder.fsub(_all(t, 3), builder.fadd(t, t)))


def _dot(builder: Any, left: Any, right: Any) -> Any:
    x, y, z = (_part(builder, builder.fmul(left, right), index) for index in range(3))
    return builder.fadd(builder.fadd(x, y), z)


def _unit(builder: Any, value: Any) -> Any:
    length = _llvm(builder, "sqrt", _dot(builder, value, value))
    return builder.fmul(value, _joined(builder, *[builder.fdiv(_all(length, 1), length)] * 4))


def _holds(builder: Any, value: Any) -> Any:
    return builder.fcmp_ordered(">", value, _all(value, 0))


def _some(builder: Any, value: Any) -> Any:
    bits = ir.IntType(RAYS)
    return builder.icmp_unsigned("!=", builder.bitcast(_holds(builder, value), bits), bits(0))


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.neg, lambda builder, a: builder.fneg(a))
_define(operator.lt, _less)
_define(operator.gt, lambda builder, a, b: _less(builder, b, a))
_define(abs, lambda builder, a: _llvm(builder, "fabs", a))
floor = _operation()(lambda builder, a: _llvm(builder, "floor", a))
sqrt = _operation()(lambda builder, a: _llvm(builder, "sqrt", a))
larger = _operation()(lambda builder, a, b: _either(builder, ">", a, b))
clamp = _operation()(_clamp)
mix = _operation()(_mix)
smoothstep = _operation()(_smoothstep)
where = _operation()(lambda builder, test, a, b: builder.select(_holds(builder, test), a, b))
#: Whether it is above zero for any ray.
some = _operation(_ONE, types.boolean)(_some)
#: The same number for every ray.
each = _operation(_ONE)(lambda builder, a: a)
vector = _operation(_ONE, _FOUR)(lambda builder, x, y, z: _joined(builder, x, y, z, _all(x, 0)))
quad = _operation(_ONE, _FOUR)(lambda builder, x, y, z, w: _joined(builder, x, y, z, w))
parts = _operation(_FOUR, types.UniTuple(_ONE, 4))(
    lambda builder, a: [_part(builder, a, index) for index in range(4)]
)
#: Of the first three parts.
dot = _operation(_FOUR, _ONE)(_dot)
unit = _operation(_FOUR)(_unit)


def _read(builder: Any, data: Any, offset: Any, count: int) -> Any:
    element = data.type.pointee
    kind = ir.VectorType(element, count)
    raw = builder.load(builder.bitcast(builder.gep(data, [offset]), kind.as_pointer()), align=1)
    return raw if element == _FLOAT else builder.uitofp(raw, ir.VectorType(_FLOAT, count))


def _by_part(builder: Any, rays: list[Any]) -> Any:
    """From a short vector for each ray to the first part of all, then the second, and so on."""
    count = rays[0].type.count
    order = [ray * count + part for part in range(count) for ray in range(RAYS)]
    return _pick(builder, _joined(builder, *rays), order)


def _within(builder: Any, position: Any, size: Any, margin: float) -> tuple[Any, Any]:
    """The whole and the fractional part of a position, kept `margin` short of `size`."""
    last = builder.fsub(builder.sitofp(size, _FLOAT), _FLOAT(margin))
    last = _pick(builder, builder.insert_element(position, last, _INDEX(0)), [0] * RAYS)
    position = _clamp(builder, position, _all(position, 0), last)
    whole = builder.fptosi(position, ir.VectorType(_INDEX, RAYS))
    return whole, builder.fsub(position, builder.sitofp(whole, position.type))


@intrinsic  # type: ignore[untyped-decorator]
def bilinear(typing: Any, grid: Any, column: Any, row: Any) -> Any:
    """From a grid of float32 or bytes, with one number to a point or four."""
    if grid.layout != "C":
        return None
    depth = 4 if grid.ndim == 3 else 1

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(grid)(context, builder, arguments[0])
        rows, columns = cgutils.unpack_tuple(builder, array.shape)[:2]
        x, u = _within(builder, arguments[1], columns, 1.001)
        y, v = _within(builder, arguments[2], rows, 1.001)
        width = builder.trunc(columns, _INDEX)
        widths = _pick(builder, builder.insert_element(x, width, _INDEX(0)), [0] * RAYS)
        offsets = builder.mul(builder.add(builder.mul(y, widths), x), _all(x, depth))
        next_row = builder.gep(array.data, [builder.mul(width, _INDEX(depth))])
        starts = [builder.extract_element(offsets, _INDEX(ray)) for ray in range(RAYS)]
        north, south = (
            [_read(builder, data, start, 2 * depth) for start in starts]
            for data in (array.data, next_row)
        )
        if depth == 1:
            upper, lower = _by_part(builder, north), _by_part(builder, south)
            pair = _mix(builder, upper, lower, _joined(builder, v, v))
            return _mix(builder, _part(builder, pair, 0), _part(builder, pair, 1), u)
        rays = []
        for ray in range(RAYS):
            pair = _mix(builder, north[ray], south[ray], _pick(builder, v, [ray] * 8))
            west, east = _pick(builder, pair, range(4)), _pick(builder, pair, range(4, 8))
            rays.append(_mix(builder, west, east, _pick(builder, u, [ray] * 4)))
        return _by_part(builder, rays)

    return (_FOUR if depth == 4 else _ONE)(grid, _ONE, _ONE), generate


@intrinsic  # type: ignore[untyped-decorator]
def look_up(typing: Any, table: Any, row: Any) -> Any:
    """From a table with four numbers to a row."""
    if table.layout != "C" or table.ndim != 2:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        rows, _ = _within(builder, arguments[1], builder.extract_value(array.shape, 0), 1)
        offsets = builder.mul(rows, _all(rows, 4))
        starts = [builder.extract_element(offsets, _INDEX(ray)) for ray in range(RAYS)]
        return _by_part(builder, [_read(builder, array.data, start, 4) for start in starts])

    return _FOUR(table, _ONE), generate


@intrinsic  # type: ignore[untyped-decorator]
def put(typing: Any, table: Any, row: Any, value: Any) -> Any:
    """Write each ray's four numbers to a float32 table, from a row on. The row is not checked."""
    if table.layout != "C" or table.dtype != types.float32:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(table)(context, builder, arguments[0]).data
        order = [part * RAYS + ray for ray in range(RAYS) for part in range(4)]
        by_ray = _pick(builder, arguments[2], order)
        start = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(4))])
        builder.store(by_ray, builder.bitcast(start, by_ray.type.as_pointer()), 1)

    return types.none(table, types.intp, _FOUR), generate


@intrinsic  # type: ignore[untyped-decorator]
def numbered(typing: Any, first: Any) -> Any:
    """`first` for the first ray, and one more for each after it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _widened(context, builder, arguments[0], first, RAYS)
        return builder.fadd(start, start.type(list(range(RAYS))))

    return _ONE(first), generate
