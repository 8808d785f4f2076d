"""Reductions in a map, against NumPy's with keepdims."""

import os
import random

import accy
import numpy as np
import pytest

SEEDS = range(300 if os.environ.get("ACCY_TEST_FULL") else 10)
SOFTMAX = "p = exp(e0 - max(e0)); p / sum(p)"


def check(result, expected, dtype):
    assert result.dtype == dtype
    np.testing.assert_array_equal(result, np.array(expected, dtype), strict=True)


def softmax(x, axis):
    p = np.exp(x - x.max(axis, keepdims=True))
    return p / p.sum(axis, keepdims=True)


def layer_norm(x, y, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5) * y


RECIPES = {
    SOFTMAX: lambda x, y, axis: softmax(x, axis),
    "d = e0 - mean(e0); d * rsqrt(mean(d * d) + 1e-5) * e1": layer_norm,
    "sqrt(sum((e0 - e1) * (e0 - e1)))": lambda x, y, axis: np.linalg.norm(
        x - y, axis=axis, keepdims=True
    ),
    "max(e0) + log(sum(exp(e0 - max(e0))))": lambda x, y, axis: np.logaddexp.reduce(
        x, axis, keepdims=True
    ),
    "(e0 - min(e0)) / (max(e0) - min(e0) + 1) + mean(e1)": lambda x, y, axis: (
        (x - x.min(axis, keepdims=True)) / (np.ptp(x, axis, keepdims=True) + 1)
        + y.mean(axis, keepdims=True)
    ),
}


def scattered(generator, shape, dtype):
    """Random values of that shape, with axes permuted, stepped and reversed at random."""
    rank = len(shape)
    order = generator.permutation(rank) if generator.random() < 0.4 else np.arange(rank)
    steps = generator.choice([1, 1, 1, 1, -1, 2], rank)
    whole = generator.normal(size=[shape[a] * abs(s) for a, s in zip(order, steps, strict=True)])
    return whole.astype(dtype)[tuple(slice(None, None, s) for s in steps)].transpose(
        order.argsort()
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_recipes_in_any_layout(seed):
    choose, generator = random.Random(seed), np.random.default_rng(seed)
    text, reference = list(RECIPES.items())[seed % len(RECIPES)]
    shape = [choose.choice([1, 2, 3, 7, 8, 9, 33, 70]) for _ in range(choose.randint(1, 3))]
    axis = choose.randrange(-len(shape), len(shape))
    if np.prod(shape) < 3000 and choose.random() < 0.5:
        shape[axis] = choose.choice([513, 2049, 16387])
    dtype, tolerance = choose.choice([(np.float16, 2e-3), (np.float32, 1e-5), (np.float64, 1e-12)])
    x = scattered(generator, shape, dtype)
    y = scattered(generator, [choose.choice([1, size, size]) for size in shape], dtype)
    expected = reference(*np.broadcast_arrays(x.astype(float), y.astype(float)), axis)
    results = [
        accy.map(text, x, y, axis=axis),
        accy.map(text, x, y, axis=axis, out=scattered(generator, expected.shape, dtype)),
    ]
    if expected.shape == x.shape:
        results.append(accy.map(text, x, y, axis=axis, out=x))
    for result in results:
        assert (result.shape, result.dtype) == (expected.shape, dtype)
        np.testing.assert_allclose(result, expected, tolerance, tolerance * abs(expected).max())


def test_a_value_that_a_row_shares_has_extent_one():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    check(accy.map("sum(e0) + e1", x, x[:, :1]), [[3], [15]], np.float32)
    check(accy.map("sum(e0) + e1", x, x[0]), [[3, 4, 5], [12, 13, 14]], np.float32)
    check(accy.map("max(e0) + index(1)", x, axis=0), [[3, 5, 7]], np.float32)
    check(accy.map("sum(1) + sum(e1)", x, 2), [[9], [9]], np.float32)
    check(accy.map("mean(e0)", x, out=np.empty_like(x)), [[1] * 3, [4] * 3], np.float32)
    check(accy.map("sum = max(e0, 4); sum", x), [[4, 4, 4], [4, 4, 5]], np.float32)


def test_integers_have_numpys_types():
    x = np.array([200, 100, 250], np.uint8)
    check(accy.map("sum(e0)", x), [550], np.uint64)
    check(accy.map("sum(e0) + e1", x, 1000), [1550], np.uint64)
    check(accy.map("sum(e0)", x, dtype=np.uint8), [550 % 256], np.uint8)
    check(accy.map("3 * e0 > sum(e0)", x, dtype=bool), [True, False, True], bool)
    check(accy.map("mean(e0) * e1", x, 2), [550 / 3 * 2], np.float64)
    check(accy.map("max(e0) - e0", x), [50, 150, 0], np.uint8)
    check(accy.map("sum(e0)", x > 150), [2], np.int64)
    check(accy.map("min(e0)", x > 150), [False], bool)


def test_exact_integers_stay_exact():
    large = np.array([2**62 + 1, -(2**62), 2**53 + 1, 7], np.int64)
    keep = np.array([1, 1, 1, 0], np.float32)
    check(accy.map("sum(e1 > 0 ? e0 : 0)", large, keep, dtype=np.int64), [2**53 + 2], np.int64)
    check(accy.map("max(e0) - 1", large, keep, dtype=np.int64), [2**62], np.int64)
    # Past the positions and the counts that f32 holds.
    x = np.zeros(2**24 + 3, np.float16)
    x[-2] = 1
    check(accy.map("max(e0 > 0 ? index(0) : -1)", x, dtype=np.int32), [2**24 + 1], np.int32)
    check(accy.map("sum(e0 >= 0)", x, dtype=np.int32), [2**24 + 3], np.int32)


def test_extremes_of_more_than_64_bits_are_exact():
    ends = np.array([2**62 + 1, 2**62 + 3, 2**32 - 1, 2**62 + 2], np.int64)
    starts = np.array([-(2**62), -(2**62), 0, -(2**62)], np.int64)
    longest = "d = e0 - e1; d == max(d) ? e2 : 0"
    check(accy.map(longest, ends, starts, np.ones(4)), [0, 1, 0, 0], np.float64)
    # The differences are -2, 3 and -1. No type holds both inputs.
    unsigned, signed = np.array([1, 9, 0], np.uint64), np.array([3, 6, 1], np.int64)
    spread = "d = e0 - e1; max(d) - min(d)"
    check(accy.map(spread, unsigned, signed, dtype=np.uint64), [5], np.uint64)


@pytest.mark.parametrize(("dtype", "axis"), [(np.complex64, 1), (np.complex128, 0)])
def test_complex_sums_and_means(dtype, axis):
    generator = np.random.default_rng(1)
    z = (generator.normal(size=(37, 43)) + 1j * generator.normal(size=(37, 43))).astype(dtype)
    centred = accy.map("e0 - mean(e0)", z, axis=axis)
    np.testing.assert_allclose(centred, z - z.mean(axis, keepdims=True), atol=1e-5, strict=True)
    norms = accy.map("sqrt(real(sum(e0 * conj(e0))))", z, axis=axis)
    np.testing.assert_allclose(norms, np.linalg.norm(z, 2, axis, True), 1e-5, strict=True)
    with pytest.raises(ValueError, match=r"max.* no order"):
        accy.map("max(e0)", z)


def test_bad_calls_are_refused():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(np.exceptions.AxisError):
        accy.map("sum(e0)", x, axis=2)
    with pytest.raises(TypeError, match="axis"):
        accy.map("sum(e0)", x, axis=None)
    with pytest.raises(ValueError, match="axis"):
        accy.map("sum(e0)", x[0, 0])
    with pytest.raises(ValueError, match="max of one argument reduces a row"):
        accy.matmul(x, x.T, epilogue="x - max(x)")
    with pytest.raises(ValueError, match="sum of one argument reduces a row"):
        accy.scan(x, combine="a + sum(b)")
