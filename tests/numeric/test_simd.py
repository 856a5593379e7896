"""Every SIMD operation, against numpy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from isotop._numeric import simd
from isotop._numeric.jit import kernel


@kernel
def every_operation(numbers, offset, rows):
    a, b = simd.halves(simd.load(numbers, offset, 8))
    simd.store(rows, 0, a + b)
    simd.store(rows, 4, a - b)
    simd.store(rows, 8, a * b)
    simd.store(rows, 12, a / b)
    simd.store(rows, 16, 3 - a / 2)
    simd.store(rows, 20, simd.maximum(a, b))
    simd.store(rows, 24, simd.minimum(a, 50))
    simd.store(rows, 28, simd.sqrt(a) + simd.sqrt(b))
    simd.store(rows, 32, simd.rgba(simd.total(a), simd.lane(a, 2), simd.lane(b, 0), 7))


@kernel
def stretch_bytes(pixels, offset):
    simd.store(pixels, offset, simd.load(pixels, offset, 4) * 1.75 - 100)


@given(arrays(np.float32, 11, elements=st.floats(0.125, 128, width=32)), st.integers(0, 3))
def test_lanes_give_what_numpy_gives_at_any_alignment(numbers, offset):
    rows = np.zeros((9, 4), np.float32)
    every_operation(numbers, offset, rows)
    a, b = numbers[offset : offset + 8].reshape(2, 4)
    expected = [a + b, a - b, a * b, a / b, 3 - a / 2, np.maximum(a, b), np.minimum(a, 50)]
    expected += [np.sqrt(a) + np.sqrt(b), [a[0] + a[1] + a[2] + a[3], a[2], b[0], 7]]
    assert np.array_equal(rows, expected)


@given(arrays(np.uint8, 9), st.integers(0, 5))
def test_bytes_are_rounded_and_clamped_and_their_neighbours_untouched(pixels, offset):
    expected, lanes = pixels.copy(), slice(offset, offset + 4)
    expected[lanes] = np.floor(pixels[lanes] * 1.75 - 100 + 0.5).clip(0, 255)
    stretch_bytes(pixels, offset)
    assert np.array_equal(pixels, expected)
