"""The rules of docs/expressions.md, against Python's integers and NumPy's floats."""

import operator
import os
import random

import accy
import numpy as np
import pytest

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]
COUNT = 67  # whole vectors, and some over
SEEDS = range(400 if os.environ.get("ACCY_TEST_FULL") else 8)


def array(values, dtype):
    return np.array(values, dtype)


def check(result, expected, dtype):
    assert result.dtype == dtype
    assert result.tolist() == expected


def test_the_working_type_holds_the_inputs():
    days = np.arange(20240101, 20240106, dtype=np.int32)
    prices = np.full(5, 9, np.float32)
    mask = accy.map("e0 == 20240104 && e1 > 5", days, prices, dtype=bool)
    check(mask, [False, False, False, True, False], bool)
    assert accy.map("e0 < e1", array([-1], np.int64), array([1], np.uint64), dtype=bool)[0]
    times = array([1700000001], np.int32), array([1700000000], np.int32)
    check(accy.map("e0 - e1", *times, dtype=np.float32), [1], np.float32)
    for dtype in [np.uint32, np.uint64]:
        check(accy.map("max(e0, 0) / 2", array([-8, 8], np.int8), dtype=dtype), [0, 4], dtype)


def test_an_epilogue_counts_its_extras():
    ten = array([[10]], np.int8)
    scaled = accy.matmul(ten, ten, epilogue="x * e0", extras=[0.5], dtype=np.int32)
    check(scaled, [[50]], np.int32)
    one = np.ones((1, 1), np.float32)
    ids = [array([2**60 + 1], np.int64), array([2**60], np.uint64)]
    check(accy.matmul(one, one, epilogue="x + (e0 - e1)", extras=ids), [[2]], np.float32)
    rows = array([[-5], [20]], np.int8)
    for dtype in [np.uint8, np.uint32]:
        check(accy.matmul(rows, ten, epilogue="relu(x) / 2", dtype=dtype), [[0], [100]], dtype)
    check(accy.matmul(one / 2, one, epilogue="x * 10", dtype=np.int32), [[5]], np.int32)


def test_an_epilogues_x_is_as_wide_as_its_working_type():
    big, one = array([[1700000001]], np.int32), array([[1]], np.int32)
    check(accy.matmul(big, one, epilogue="x - 1700000000", dtype=np.float32), [[1]], np.float32)
    check(
        accy.matmul(big, big, epilogue="x / e0", extras=[big.astype(np.int64)]),
        big.tolist(),
        np.int32,
    )
    tenth = accy.matmul(big, one, epilogue="x * e0 - 170000000", extras=[0.1], dtype=np.float32)
    check(tenth, [[np.float32(1700000001 * 0.1 - 170000000)]], np.float32)
    row = np.full(2001, 127, np.int8)
    total = 2001 * 127 * 127  # odd, and past 2^24
    bias = array(1 - total, np.int32)
    assert accy.matmul(row, row, epilogue="x + e0", extras=[bias], dtype=np.float32) == 1
    assert accy.matmul(row, row, epilogue=f"x == {total}", dtype=bool)
    # Requantising: i8 factors, and an i8 result.
    assert accy.matmul(row, row, epilogue="(x - e0) >> 20", extras=[bias]) == (2 * total - 1) >> 20
    assert accy.matmul(row, row, epilogue="rint(x * e0)", extras=[1e-6]) == round(total * 1e-6)


@pytest.mark.parametrize(
    ("dtype", "texts"),
    [
        (np.int8, ["e0 < 200", "e0 == 128", "e0 > -129", "(e0 & 128) > 0", "(e0 & 0x80) == 128"]),
        (np.uint8, ["e0 == -1", "e0 < 0x100", "(e0 | 256) == 511", "(e0 ^ -1) < 0"]),
        (np.uint64, ["e0 > -1"]),
        (np.int64, ["e0 < 9223372036854775808"]),
    ],
)
def test_comparisons_take_numbers_outside_the_working_type(dtype, texts):
    values = [np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max]
    for text in texts:
        expected = [eval(text, {"e0": value}) for value in values]
        assert accy.map(text, array(values, dtype), dtype=bool).tolist() == expected, text


def test_comparisons_take_python_ints_outside_the_working_type():
    check(accy.map("e0 > e1 && e0 < e2", array([0, 255], np.uint8), -1, 256), [1, 1], np.uint8)


def test_a_hexadecimal_number_is_a_pattern_of_bits():
    check(accy.map("e0 == 0xff", array([-1, 1], np.int8)), [1, 0], np.int8)
    check(accy.map("(e0 & 0xf0) >> 4", array([-1, 16], np.int8)), [-1, 1], np.int8)


@pytest.mark.parametrize(
    ("given", "output"), [(np.int32, np.uint32), (np.int8, np.uint64), (np.uint16, np.int16)]
)
def test_an_output_does_not_change_the_sign_that_combine_sees(given, output):
    x = array([3, -5, 7, -1], np.int64).astype(given)
    for combine, function in [("max", np.maximum), ("a < b ? a : b", np.minimum)]:
        expected = function.accumulate(x).astype(output)
        check(accy.scan(x, combine=combine, out=np.empty(4, output)), expected.tolist(), output)
        assert accy.reduce(x, combine=combine, out=np.empty((), output)) == expected[-1]


def test_combine_sees_all_the_digits_of_integers():
    times = array([1700000001, 1700000000], np.int32)
    assert accy.reduce(times, combine="a - b", dtype=np.float32) == 1


def test_a_python_int_stays_whole_beside_exact_integers():
    ones = np.broadcast_to(np.float32(1), 2**24 + 3)
    last = accy.map("e0 && index(0) == e1", ones, 2**24 + 1, dtype=bool)
    assert np.flatnonzero(last).tolist() == [2**24 + 1]
    check(
        accy.map("i32(e0) & e1", array([2**24 - 1], np.float32), 0xF00000), [0xF00000], np.float32
    )


def test_numbers_are_read_into_the_working_type():
    half = array([1000], np.float16)
    single = np.float32(1000) * np.float32(0.1)
    check(accy.map("e0 * e1", half, 0.1, dtype=np.float32), [single], np.float32)
    check(accy.map("e0 / e1", half, 100_000), [np.float16(0.01)], np.float16)
    one = array([1], np.float32)
    check(accy.map("e0 * e1", one, 0.1, dtype=np.float64), [0.1], np.float64)
    check(accy.map("f64(e0) * e1", one, 0.1), [0.1], np.float64)
    # In f32, where it stays, the sum loses the 1.
    check(accy.map("e0 + e1 - e1", one, 1e10), [0], np.float32)
    check(accy.matmul(one[None], one, epilogue="x + e0 - e0", extras=[1e10]), [0], np.float32)
    byte = array([201], np.uint8)
    check(accy.map("e0 + e1 - e1", byte, 1e10, dtype=np.float32), [201], np.float32)
    check(accy.map("e0 + e1", byte, 300, dtype=np.int32), [501], np.int32)
    check(accy.map("(e0 & e1) * e2", byte, 15, one), [9], np.float32)
    large = array([2**60, 2**60 + 1], np.int64)
    check(accy.map("e0 == e1 && e2", large, 2**60 + 1, one, dtype=bool), [False, True], bool)


def test_casts():
    x = array([-1.5, 0.1, 300.7, np.nan], np.float32)
    check(accy.map("u8(e0) + i32(e0) + bool(e0)", x), [0, 1, 556, 1], np.float32)
    check(accy.map("f16(e0)", x[:3]), x[:3].astype(np.float16).tolist(), np.float32)
    check(accy.map("f32(e0) / 2", array([255], np.uint8)), [127.5], np.float32)
    check(accy.map("u32(e0) >> 28", array([-1], np.int32)), [15], np.int32)


def test_bit_operators_beside_floats():
    byte, one = array([200], np.uint8), array([1], np.float32)
    check(accy.map("(e0 << 8 | ~e0) * e1", byte, one), [200 * 256 + 55], np.float32)
    key, seed = 0x9E3779B97F4A7C15, 2**63 + 12345
    hashed = accy.map(f"(e0 * {key} >> 11) * e1", array([seed], np.uint64), one)
    check(hashed, [seed * key % 2**64 >> 11], np.float64)


def test_inputs_that_no_type_holds_still_wrap_and_truncate():
    key, seed = 0x9E3779B97F4A7C15, 2**63 + 12345
    inputs = array([seed], np.uint64), array([-7], np.int32)
    hashed = accy.map(f"((e0 ^ e1) + 1) * {key} >> 32", *inputs, dtype=np.uint64)
    check(hashed, [((seed ^ -7) + 1) * key % 2**64 >> 32], np.uint64)
    check(accy.map("e0 / e1", *inputs, dtype=np.int64), [-(seed // 7)], np.int64)
    check(accy.map("e1 * 0.5 * 4", *inputs, dtype=np.int64), [-14], np.int64)


def test_index_counts_along_the_results_axes():
    out = np.empty((300, 3, 5), np.float32).transpose(2, 0, 1)[::-1]
    i, j, k = np.indices(out.shape)
    accy.map("index(0) * 10000 + index(1) * 10 + index(-1)", out=out)
    np.testing.assert_array_equal(out, i * 10000 + j * 10 + k)
    # The working type is u8, in which the sum wraps and the positions do not.
    x = np.full(out.shape, 200, np.uint8)
    band = accy.map("d = index(1) - index(0); d >= 0 && d < 280 ? (e0 + e0) / 2 : d % 7 + 7", x)
    np.testing.assert_array_equal(
        band, np.where((j >= i) & (j - i < 280), 72, np.fmod(j - i, 7) + 7)
    )


def test_index_is_exact_past_the_digits_of_f32():
    ones = np.broadcast_to(np.float32(1), 2**24 + 3)
    assert np.flatnonzero(accy.map("e0 * (index(0) == 16777217)", ones, dtype=bool)) == [2**24 + 1]


def test_a_causal_mask_in_an_epilogue():
    a = np.arange(3 * 9 * 4, dtype=np.float32).reshape(3, 9, 4)
    b = np.ones((4, 21), np.float32)
    batch, row, column = np.indices((3, 9, 21))
    masked = accy.matmul(a, b, epilogue="index(-1) <= index(-2) ? x + index(0) : -inf")
    np.testing.assert_array_equal(masked, np.where(column <= row, a @ b + batch, -np.inf))


def truncated(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def wrapped(value, dtype):
    info = np.iinfo(dtype)
    return (value - info.min) % 2**info.bits + info.min


COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
SUMS = {"+": operator.add, "-": operator.sub}
BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
REMAINDER = {"%": lambda a, b: a - truncated(a, b) * b if b else 0}
PRODUCTS = {"*": operator.mul, "/": truncated}
REALS = SUMS | {"*": operator.mul, "/": operator.truediv, "%": np.fmod}


class Maker:
    """Makes a random term as its text and its values: Python's ints, or floats of the working type.

    A value is None where the rules leave it to a wrap of what has outgrown 64 bits."""

    def __init__(self, seed, dtypes, working):
        self.random = random.Random(seed)
        self.working = working
        self.floating = working in FLOATS
        self.inputs = [self.elements(dtype) for dtype in dtypes]
        self.definitions = ""

    def elements(self, dtype):
        if dtype in FLOATS:
            return array([self.random.uniform(-99, 99) for _ in range(COUNT)], dtype)
        info = np.iinfo(dtype)
        # Neighbours of a few values, so that comparisons are close and differences cancel.
        centres = [c for c in [0, 2**24, 2**53, 2**63, info.max, info.min] if c <= info.max + 1]
        values = [self.random.choice(centres) + self.random.randint(-2, 2) for _ in range(COUNT)]
        return array([min(max(value, info.min), info.max) for value in values], dtype)

    def input(self, kinds):
        n = self.random.choice([n for n, x in enumerate(self.inputs) if x.dtype.type in kinds])
        return f"e{n}", self.inputs[n].tolist()

    def made(self, pattern, function, *terms):
        text = pattern.format(*(text for text, _ in terms))
        operands = zip(*(values for _, values in terms), strict=True)
        values = [None if any(x is None for x in row) else function(*row) for row in operands]
        if self.random.random() < 0.2:
            name = f"n{self.definitions.count(';')}"
            self.definitions += f"{name} = {text}; "
            text = name
        return text, values

    def binary(self, operators, a, b, finish):
        symbol, function = self.random.choice(list(operators.items()))
        return self.made(f"({{}} {symbol} {{}})", lambda x, y: finish(function(x, y)), a, b)

    def in_64_bits(self, term):
        return term[0], [x if x is not None and -(2**63) <= x < 2**64 else None for x in term[1]]

    def integer(self, depth):
        if depth == 0:
            return self.input(INTEGERS)
        wraps = self.working in INTEGERS
        finish = (lambda x: wrapped(x, self.working)) if wraps else int
        a = self.integer(depth - 1)
        if self.random.random() < 0.2:
            number = self.random.choice([1, 3, 100] + [2**24 + 1, 2**53 + 1] * (not wraps))
            b = str(number), [number] * COUNT
        elif self.random.random() < 0.1 and not wraps:
            b = "index(0)", list(range(COUNT))
        else:
            b = self.integer(self.random.randrange(depth))
        narrow = self.in_64_bits(a), self.in_64_bits(b)
        match self.random.randrange(8):
            case 0 | 1:
                return self.binary(SUMS, a, b, finish)
            case 2:
                return self.binary(COMPARISONS, a, b, int)
            case 3:
                return self.binary(BITS, *narrow, finish)
            case 4:
                return self.made("({} >> 3)", lambda x: x >> 3, narrow[0])
            case 5 if not self.floating:
                return self.in_64_bits(self.binary(PRODUCTS, *narrow, finish))
            case 5 | 6:
                return self.binary(REMAINDER, *((a, b) if self.floating else narrow), finish)
        return self.made("max({}, abs({}))", lambda x, y: max(x, finish(abs(y))), a, b)

    def real(self, depth):
        if depth == 0:
            text, values = self.input(FLOATS)
            return text, [self.working(value) for value in values]
        a = self.real(depth - 1)
        b = self.integer(depth) if self.random.random() < 0.7 else self.real(depth - 1)
        if self.random.random() < 0.25:
            condition = self.binary(COMPARISONS, self.integer(1), self.integer(1), int)
            pick = lambda c, x, y: self.working(x if c else y)  # noqa: E731
            return self.made("({} ? {} : {})", pick, condition, a, b)
        b = b[0], [None if value is None else self.working(value) for value in b[1]]
        return self.binary(REALS, a, b, self.working)


def expect(maker, term, dtype, convert):
    text = maker.definitions + term[0]
    result = accy.map(text, *maker.inputs, dtype=dtype)
    known = [i for i, value in enumerate(term[1]) if value is not None]
    expected = array([convert(term[1][i]) for i in known], dtype)
    types = [x.dtype.name for x in maker.inputs]
    np.testing.assert_array_equal(result[known], expected, err_msg=f"{text} of {types}")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_of_integers_and_floats(seed):
    choose = random.Random(seed).choice
    dtypes = [choose(INTEGERS), choose(INTEGERS + INTEGERS[6:] * 2), choose(FLOATS)]
    output = choose([*FLOATS[1:], np.int64])
    maker = Maker(seed, dtypes, np.result_type(*dtypes, output, np.float32).type)
    with np.errstate(all="ignore"):
        if output is np.int64:
            expect(maker, maker.integer(3), output, lambda x: min(max(x, -(2**63)), 2**63 - 1))
        else:
            expect(maker, maker.real(3), output, output)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_of_integers(seed):
    choose = random.Random(seed).choice
    dtypes = [choose(INTEGERS), choose(INTEGERS), choose(INTEGERS + [np.uint64] * 4)]
    output = choose(INTEGERS)
    common = np.result_type(*dtypes)
    if np.dtype(output).itemsize > common.itemsize:
        common = np.result_type(common, output)
    # With no type that holds them all, nothing wraps within 64 bits.
    maker = Maker(seed, dtypes, common.type if common.kind in "iu" else int)
    expect(maker, maker.integer(3), output, lambda x: wrapped(x, output))
