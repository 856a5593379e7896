"""Short SIMD vectors for kernels, such as the channels of a colour or a row of a brush.

numba vectorises long loops only. `load` gives a value on which + - * / act lane by lane, with
another such value or with a number. Offsets count elements of a C-contiguous array, unchecked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"{element}x{count}")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _pick(builder: Any, vector: Any, indexes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(indexes)), indexes)
    return builder.shuffle_vector(vector, vector, mask)


def _widen(context: Any, builder: Any, value: Any, given: Any, lanes: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    number = context.cast(builder, value, given, lanes.element)
    empty = ir.Constant(context.get_value_type(lanes), None)
    return _pick(builder, builder.insert_element(empty, number, _INDEX(0)), [0] * lanes.count)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_data_type(array.dtype), count)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def maximum(left: Any, right: Any) -> Any:
    raise TypeError("lanes exist only inside kernels")


def minimum(left: Any, right: Any) -> Any:
    raise TypeError("lanes exist only inside kernels")


def _define(function: Any, instruction: Any) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return next((side for side in (left, right) if isinstance(side, _Lanes)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            _widen(context, builder, value, given, signature.return_type)
            for value, given in zip(arguments, signature.args, strict=True)
        )
        return instruction(builder, *operands)

    type_callable(function)(lambda context: result_type)
    for sides in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *sides)(generate)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(maximum, _larger)
_define(minimum, _smaller)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset`. Bytes become float32."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    from_bytes = array.dtype == types.uint8
    lanes = _Lanes(types.float32 if from_bytes else array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(
            _address(context, builder, signature, arguments, lanes.count), align=1
        )
        return builder.uitofp(vector, context.get_value_type(lanes)) if from_bytes else vector

    return lanes(array, types.intp, count), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes from `offset`. Into bytes, they are rounded and clamped."""
    if array.layout != "C" or array.dtype not in (types.uint8, lanes.element):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = arguments[2]
        if array.dtype == types.uint8:
            low, half, high = (ir.Constant(vector.type, [n] * lanes.count) for n in (0, 0.5, 255))
            vector = _smaller(builder, _larger(builder, builder.fadd(vector, half), low), high)
            vector = builder.fptosi(vector, ir.VectorType(_INDEX, lanes.count))
            vector = builder.trunc(vector, ir.VectorType(ir.IntType(8), lanes.count))
        builder.store(vector, _address(context, builder, signature, arguments, lanes.count), 1)

    return types.none(array, types.intp, lanes), generate


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def copy(typing: Any, source: Any, target: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset`, to the same place in an array of the same type."""
    if not isinstance(count, types.IntegerLiteral) or source != target:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, end = (
            _address(context, builder, signature, (array, arguments[2]), count.literal_value)
            for array in arguments[:2]
        )
        builder.store(builder.load(start, align=1), end, 1)

    return types.none(source, target, types.intp, count), generate


@intrinsic  # type: ignore[untyped-decorator]
def rgba(typing: Any, red: Any, green: Any, blue: Any, alpha: Any) -> Any:
    """Four numbers as float32 lanes."""
    lanes = _Lanes(types.float32, 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(lanes), None)
        for index, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, _INDEX(index))
        return vector

    return lanes(*[types.float32] * 4), generate


@intrinsic  # type: ignore[untyped-decorator]
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return lanes.element(lanes, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def halves(typing: Any, lanes: Any) -> Any:
    half = _Lanes(lanes.element, lanes.count // 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spans = (range(half.count), range(half.count, lanes.count))
        parts = [_pick(builder, arguments[0], list(span)) for span in spans]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(half, 2)(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.extract_element(arguments[0], _INDEX(0))
        for index in range(1, lanes.count):
            result = builder.fadd(result, builder.extract_element(arguments[0], _INDEX(index)))
        return result

    return lanes.element(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def sqrt(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        name = f"llvm.sqrt.v{lanes.count}f{lanes.element.bitwidth}"
        root = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(vector, [vector]), name
        )
        return builder.call(root, arguments)

    return lanes(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def next_ticket(typing: Any, counter: Any) -> Any:
    """Add one to an array's first number and give what it was. No two threads get the same."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, data.type.pointee(1), "monotonic")

    return counter.dtype(counter), generate
