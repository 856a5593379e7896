"""The vector type that kernels compute with, its arithmetic, and the LLVM instructions behind it.

`simd.py` uses it for neighbouring elements of an array, and `bundle.py` for eight rays at once.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

RAYS = 8
INDEX, FLOAT = ir.IntType(32), ir.FloatType()
#: Four bytes for each ray, the first lowest.
WORDS = ir.VectorType(INDEX, RAYS)
#: Lets a multiply and an add become one instruction, whose result depends on the CPU.
FUSED = ("contract",)


class Vector(types.Type):  # type: ignore[misc]
    """Only pictures may use a `fused` one: the land must be the same on every CPU."""

    def __init__(self, element: Any, count: int, fused: bool = False) -> None:
        self.element, self.count, self.fused = element, count, fused
        super().__init__(f"{element}x{count}{'fused' * fused}")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def widened(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """A number or a shorter vector, of type `given`, repeated to fill `wanted`."""
    if not isinstance(given, Vector):
        number = context.cast(builder, value, given, wanted.element)
        value = builder.insert_element(ir.VectorType(number.type, 1)(None), number, INDEX(0))
    have, count = value.type.count, wanted.count
    return value if have == count else pick(builder, value, [n % have for n in range(count)])


def define(function: Any, build: Callable[..., Any], takes: Any = None, gives: Any = None) -> Any:
    """Teach numba a function. Unless told, it takes and gives the widest of its arguments."""
    arity = len(inspect.signature(build).parameters) - 1

    def widest(*given: Any) -> Any:
        vectors = [each for each in given if isinstance(each, Vector)]
        return takes or max(vectors, key=lambda vector: vector.count, default=None)

    def result(*given: Any) -> Any:
        return gives or widest(*given)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted, pairs = widest(*signature.args), zip(arguments, signature.args, strict=True)
        made = build(builder, *(widened(context, builder, *pair, wanted) for pair in pairs))
        if wanted.fused and function in (operator.add, operator.sub, operator.mul):
            made.flags += FUSED
        return context.make_tuple(builder, gives, made) if isinstance(made, list) else made

    names = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in "abcd"]
    result.__signature__ = inspect.Signature(names[:arity])  # type: ignore[attr-defined]
    type_callable(function)(lambda context: result)
    if function.__module__ == __name__:
        lower_builtin(function, *[types.Any] * arity)(generate)
    else:  # Python's own operators must go on working for numbers
        with_numbers = [(Vector, types.Number), (types.Number, Vector)] * (arity - 1)
        for sides in [(Vector,) * arity, *with_numbers]:
            lower_builtin(function, *sides)(generate)
    return function


def operation(build: Any, takes: Any = None, gives: Any = None) -> Callable[..., Any]:
    """A function for kernels, out of one that builds its instructions."""

    def in_kernels_only(*arguments: Any) -> Any:
        raise TypeError("vectors exist only inside kernels")

    in_kernels_only.__name__ = in_kernels_only.__qualname__ = build.__name__
    return define(in_kernels_only, build, takes, gives)


def llvm_call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    full_name = f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])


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
    """The reverse of by_part(), for four numbers."""
    rows = _transposed(builder, [part_of(builder, value, part) for part in range(4)])
    return [pick(builder, row, range(at, at + 4)) for at in (0, 4) for row in rows]


define(operator.add, lambda builder, a, b: builder.fadd(a, b))
define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
maximum = operation(lambda builder, a, b: either(builder, ">", a, b))
minimum = operation(lambda builder, a, b: either(builder, "<", a, b))
square_root = operation(lambda builder, a: llvm_call(builder, "sqrt", a))
