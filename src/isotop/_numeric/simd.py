"""Short SIMD vectors for kernels, such as the channels of a colour or a row of a brush.

numba vectorises long loops only. `load` gives a value on which + - * / act lane by lane, with
another such value or with a number. Offsets count elements of a C-contiguous array, unchecked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from isotop._numeric import vectors
from isotop._numeric.vectors import INDEX, Vector, clamped, filled, pick

maximum, minimum, sqrt = vectors.maximum, vectors.minimum, vectors.square_root


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = ir.VectorType(context.get_data_type(array.dtype), count)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset`. Bytes become float32."""
    if not isinstance(count, types.IntegerLiteral) or array.layout != "C":
        return None
    from_bytes = array.dtype == types.uint8
    lanes = Vector(types.float32 if from_bytes else array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes.count)
        vector = builder.load(address, align=1)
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
            vector = builder.fadd(vector, filled(vector, 0.5))
            vector = clamped(builder, vector, filled(vector, 0), filled(vector, 255))
            vector = builder.fptosi(vector, ir.VectorType(INDEX, lanes.count))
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
    lanes = Vector(types.float32, 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(lanes), None)
        for index, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, INDEX(index))
        return vector

    return lanes(*[types.float32] * 4), generate


@intrinsic  # type: ignore[untyped-decorator]
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return lanes.element(lanes, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def halves(typing: Any, lanes: Any) -> Any:
    half = Vector(lanes.element, lanes.count // 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spans = (range(half.count), range(half.count, lanes.count))
        parts = [pick(builder, arguments[0], span) for span in spans]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(half, 2)(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.extract_element(arguments[0], INDEX(0))
        for index in range(1, lanes.count):
            result = builder.fadd(result, builder.extract_element(arguments[0], INDEX(index)))
        return result

    return lanes.element(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def next_ticket(typing: Any, counter: Any) -> Any:
    """Add one to an array's first number and give what it was. No two threads get the same."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, data.type.pointee(1), "monotonic")

    return counter.dtype(counter), generate
