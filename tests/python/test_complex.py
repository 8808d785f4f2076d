"""Complex arrays beside NumPy, in every op but the products."""

import itertools

import accy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

C64, C128 = np.complex64, np.complex128
both_types = pytest.mark.parametrize("dtype", [C64, C128])


def numbers(*shape, dtype=C64, seed=0):
    """Small whole parts, whose sums and short products are exact."""
    parts = np.random.default_rng([seed, *shape]).integers(-3, 4, (*shape, 2))
    return (parts[..., 0] + 1j * parts[..., 1]).astype(dtype)


def of_parts(re, im, dtype):
    z = np.empty(np.broadcast(re, im).shape, dtype)
    z.real, z.imag = re, im
    return z


def same(ours, theirs):
    assert type(ours) is type(theirs)
    assert_array_equal(ours, theirs, strict=True)
    # To NumPy, any two complex NaNs are equal.
    assert_array_equal(ours.real, theirs.real)
    assert_array_equal(ours.imag, theirs.imag)


Z, W = numbers(5, 37), numbers(5, 37, seed=1)
X = Z.real.copy()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-e0 * conj(e1) + pow(e0, 2) - complex(1, 2)", -Z * W.conj() + Z * Z - (1 + 2j)),
        ("e0 == e1 || !e1 ? 2 - e0 : e0 / 4", np.where((Z == W) | (W == 0), 2 - Z, Z / 4)),
        ("(e0 != e1) & (abs(e0) > 2.5) ? real(e0) : imag(e1)",
         np.where((Z != W) & (abs(Z) > 2.5), Z.real, W.imag)),
        ("e0 ? c128(e1) : 0.1", np.where(Z != 0, W.astype(C128), 0.1)),
    ],
)  # fmt: skip
def test_expressions(expression, expected):
    same(accy.map(expression, Z, W), expected)


def test_real_values_have_parts_too():
    same(accy.map("complex(conj(e0), real(e0) + imag(e0) + 1)", X), X + 1j * (X + 1))
    same(accy.map("real(e0) + imag(e0)", np.arange(3)), np.arange(3))


def test_result_types_are_numpys():
    types = [np.dtype(code) for code in "?bhiqBHIQefdFD"]
    for a, b in itertools.product(types[-2:], types):
        x, y = np.empty(0, a), np.empty(0, b)
        assert accy.map("e0 * e1", x, y).dtype == (x * y).dtype
        assert accy.map("abs(e0 * e1)", x, y).dtype == abs(x * y).dtype
        assert accy.map("e0 * e1", y, 2j).dtype == (y * 2j).dtype
        assert accy.map("e0 * e1 + e2", x, 2.5, 3).dtype == a
        assert accy.map("abs(e0 + e1)", x, 1j).dtype == abs(x).dtype


def test_python_numbers_keep_their_digits():
    same(accy.map("e0 * e1", np.ones(2), 0.1 + 0.3j), np.full(2, 0.1 + 0.3j))


def everywhere(dtype, count=4000):
    """Parts of every magnitude, the subnormal and the greatest included."""
    rng, info = np.random.default_rng(count), np.finfo(dtype)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp + 1, count)
    exponents[::5] = rng.choice([info.minexp - 10, info.minexp, info.maxexp], count // 5)
    apart = rng.choice([0, 0, 0, 1, 10, 100], (2, count))
    parts = np.ldexp(rng.uniform(-1, 1, (2, count)).astype(np.longdouble), exponents - apart)
    return of_parts(*parts, dtype)


def assert_near(ours, exact, units):
    """Within that many units of the modulus's last place, wherever the type holds the result."""
    info = np.finfo(ours.dtype)
    held = np.maximum(abs(exact.real), abs(exact.imag)) < 0.99 * info.max
    assert held.mean() > 0.5
    error = abs(ours[held] - exact[held])
    assert np.all(error <= units * (info.eps * abs(exact[held]) + info.smallest_subnormal))


@both_types
@np.errstate(all="ignore")
def test_nothing_overflows_or_vanishes_on_the_way(dtype):
    z, w = everywhere(dtype), everywhere(dtype)[::-1].copy()
    assert_near(accy.map("abs(e0)", z), abs(z.astype(np.clongdouble)), 1)
    for divisor in (w, np.roll(z.view(z.real.dtype).reshape(-1, 2), 1, 1).view(dtype).ravel()):
        assert_near(accy.map("e0 / e1", z, divisor), z.astype(np.clongdouble) / divisor, 2)
    largest = np.log(np.finfo(dtype).max)
    z = of_parts(
        np.linspace(-1.2 * largest, largest + 0.3, 4000), np.linspace(-50, 50, 4000), dtype
    )
    z[-1] = largest + 0.3 + 0.25j * np.pi
    assert_near(accy.map("exp(e0)", z), np.exp(z.astype(np.clongdouble)), 3)


@both_types
@np.errstate(all="ignore")
def test_special_values(dtype):
    inf, nan = np.inf, np.nan
    z = of_parts([inf, nan, -inf, 3, 0, 5], [nan, -inf, 1, nan, 0, 12], dtype)
    same(accy.map("abs(e0)", z), np.hypot(z.real, z.imag))
    z = of_parts([inf, -inf, -inf, nan, 0, 1e4, inf], [0, inf, nan, 0, inf, 0, 1], dtype)
    same(accy.map("exp(e0)", z), np.exp(z))
    z = of_parts([1, 1, 0, 1, inf, 1], [1, 0, 0, 2, 1, nan], dtype)
    w = of_parts([0, 0, 0, inf, 2, 1], [0, 0, 0, 1, 1, 1], dtype)
    same(accy.map("e0 / e1", z, w), z / w)


def test_a_real_factor_leaves_an_infinite_part_alone():
    z = of_parts([np.inf, 1], [1, -np.inf], C64)
    same(accy.map("2 * e0 / e1", z, 4.0), of_parts([np.inf, 0.5], [0.5, -np.inf], C64))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_sums_and_products(axis):
    units = np.array([1, 1j, -1, -1j], C64)[X.astype(int) % 4]
    for name, x in [("sum", Z), ("cumsum", Z), ("prod", units), ("cumprod", units)]:
        same(getattr(accy, name)(x, axis), getattr(np, name)(x, axis))


def test_totals_in_another_type():
    same(accy.sum(X, 1, C128), X.sum(1, C128))
    same(accy.cumprod(Z[0, :6], dtype=C128), Z[0, :6].cumprod(dtype=C128))
    same(accy.sum(Z[0, 0]), Z[0, 0])


def test_totals_of_nothing():
    for name in ("sum", "prod"):
        same(getattr(accy, name)(Z[:, :0], 1), getattr(np, name)(Z[:, :0], 1))
    assert accy.reduce(Z[:0], identity="complex(1, 2)") == 1 + 2j


def test_long_sums_stay_accurate():
    z = np.full(1 << 21, 0.1 + 0.7j, C64)
    exact = np.cumsum(z.astype(C128))
    assert_allclose(accy.sum(z), exact[-1], rtol=1e-5)
    assert_allclose(accy.cumsum(z), exact, rtol=1e-5)
    assert_allclose(accy.segment_sum(z, [0, z.size]), exact[-1:], rtol=1e-5)
    seeded = accy.scan(z, exclusive=True, identity="complex(1, 2)")
    assert_allclose(seeded, exact - z + (1 + 2j), rtol=1e-5)


def test_segments_and_custom_operators():
    same(accy.segment_sum(Z, [0, 2, 2, 5]), np.stack([Z[:2].sum(0), 0 * Z[0], Z[2:].sum(0)]))
    z = Z[0, :6]
    same(accy.scan(z, heads=[1, 0, 0, 1, 0, 0]), z.reshape(2, 3).cumsum(1).ravel())
    turning = itertools.accumulate(z, lambda a, b: a * 1j + b)
    same(accy.scan(z, combine="a * complex(0, 1) + b"), np.array(list(turning)))


def test_moving():
    same(accy.copy(Z.T, dtype=C128), Z.T.astype(C128))
    same(accy.copy(X, dtype=C64), X.astype(C64))
    same(accy.take(Z, [3, -1, 0], 1), Z[:, [3, -1, 0]])
    same(accy.compact(Z, X[:, 0] > 0), Z[X[:, 0] > 0])


@both_types
@pytest.mark.parametrize("axis", [0, 1])
def test_sort_moves_values_also_in_place(dtype, axis):
    values = W.astype(dtype)
    expected = np.take_along_axis(values, np.argsort(X, axis, stable=True), axis)
    same(accy.sort(X, axis, values=values)[1], expected)
    accy.sort(X, axis, values=values, out=(None, values))
    same(values, expected)


@both_types
def test_a_field_of_records_whose_stride_is_no_whole_element(dtype):
    records = np.zeros(37, [("before", np.finfo(dtype).dtype), ("z", dtype)])
    records["before"], records["z"] = 7, Z[0]
    field = records["z"]
    assert field.flags.aligned
    assert accy.cumsum(field, out=field) is field
    same(field, Z[0].cumsum(dtype=dtype))
    assert np.all(records["before"] == 7)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ('"<" does not take complex', lambda: accy.map("e0 < 1", Z)),
        ('"max" does not take complex', lambda: accy.reduce(Z, combine="max")),
        ('"min" does not take complex', lambda: accy.map("min(e0, 1)", Z)),
        ('"sqrt" does not take complex', lambda: accy.map("sqrt(e0)", Z)),
        ('"complex" does not take complex', lambda: accy.map("complex(e0, 1)", Z)),
        ("would lose the imaginary", lambda: accy.map("f32(e0)", Z)),
        ("would lose its imaginary", lambda: accy.map("e0 + 1", Z, dtype=float)),
        ("would lose its imaginary", lambda: accy.map("e0 * e1", X, 1j, out=X.copy())),
        ("would lose the imaginary", lambda: accy.copy(Z, dtype=bool)),
        ("would lose the imaginary", lambda: accy.sum(Z, dtype=float)),
        ("would lose the imaginary", lambda: accy.cumsum(Z, 1, out=X.copy())),
        ("would lose the imaginary", lambda: accy.segment_sum(Z, [0, 1], np.float32)),
        ("would lose the imaginary", lambda: accy.take(Z, [0], out=np.empty(1))),
        ("would lose the imaginary", lambda: accy.compact(Z, X[:, 0], out=X.copy())),
        ("would lose the imaginary", lambda: accy.sort(X, values=Z, out=(None, X.copy()))),
    ],
)
def test_refusals(words, call):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("function", [accy.sort, accy.argsort, accy.topk])
def test_complex_keys_are_refused(function):
    with pytest.raises(TypeError, match="no order"):
        function(Z)
