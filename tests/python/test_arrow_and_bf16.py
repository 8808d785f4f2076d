"""Arrays that DLPack or NumPy carry only in part."""

import accy
import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

BF16 = np.dtype(ml_dtypes.bfloat16)
X = np.array([3, 1, 2, 5], np.float32)
MASK = X > 2
INDICES = np.array([0, 2, 4])

# Each function on vectors that `given` makes, and NumPy's answer.
CALLS = {
    "argsort": (lambda given: accy.argsort(given(X)), np.argsort(X)),
    "compact": (lambda given: accy.compact(given(X), given(MASK)), X[MASK]),
    "copy": (lambda given: accy.copy(given(X)), X),
    "cumsum": (lambda given: accy.cumsum(given(X)), np.cumsum(X)),
    "einsum": (lambda given: accy.einsum("i,j", given(X), given(X)), np.outer(X, X)),
    "map": (lambda given: accy.map("e0 + e1", given(X), 2), X + 2),
    "map to bool": (lambda given: accy.map("e0 > 2", given(X), dtype=bool), MASK),
    "matmul": (lambda given: accy.matmul(given(X), given(X)), X @ X),
    "scan": (lambda given: accy.scan(given(X), heads=given(MASK)), np.float32([3, 4, 6, 5])),
    "segment_sum": (lambda given: accy.segment_sum(given(X), given(INDICES)), np.float32([4, 7])),
    "sort": (lambda given: accy.sort(given(X), stable=True), np.sort(X)),
    "sum": (lambda given: accy.sum(given(X)), X.sum()),
    "take": (lambda given: accy.take(given(X), given(INDICES[:2])), X[[0, 2]]),
    "tensordot": (lambda given: accy.tensordot(given(X), given(X), 1), X @ X),
    "topk": (lambda given: accy.topk(given(X), 2)[0], np.float32([5, 3])),
    "transpose": (lambda given: accy.transpose(given(X)), X),
}


@pytest.mark.parametrize("name", CALLS)
def test_arrow_arrays(name):
    call, expected = CALLS[name]
    for given in (pa.array, lambda x: pa.chunked_array([x[:1], x[1:]])):
        assert_array_equal(np.asarray(call(given)), expected, strict=True)


def test_arrow_gets_what_it_can_hold_and_numpy_the_rest():
    assert accy.sort(pa.array([3.0, 1, 2])).equals(pa.array([1.0, 2, 3]))
    total = accy.sum(pa.array([3.0, 1, 2]))
    assert isinstance(total, np.float64)
    assert total == 6
    assert accy.sum(pa.array([True, False, True])) == 2
    with pytest.raises(TypeError, match="not object"):
        accy.sort(pa.array(["a"]))


@pytest.mark.parametrize("given", [pa.array, lambda x: pa.chunked_array([x[:1], x[1:]])])
def test_nulls_are_nan_unless_values_would_be_lost(given):
    for first in (1e300, 2**53 - 1, -7):
        copied = np.asarray(accy.copy(given([first, first, None])))
        assert_array_equal(copied, np.array([first, first, np.nan]), strict=True)
    assert np.asarray(accy.copy(given([2**60 + 1, 1]))).tolist() == [2**60 + 1, 1]
    for first in (2**53 + 1, -(2**60) - 1, True):
        with pytest.raises(ValueError, match="has nulls"):
            accy.copy(given([first, first, None]))


def test_an_arrow_array_is_no_out():
    with pytest.raises(ValueError, match="read-only"):
        accy.cumsum(X, out=pa.array(X))
    with pytest.raises(TypeError, match="DLPack"):
        accy.copy(MASK, out=pa.array(MASK))


@pytest.mark.parametrize("name", CALLS)
def test_ml_dtypes_bfloat16(name):
    def narrowed(x):
        return x.astype(BF16) if x.dtype == np.float32 else x

    call, expected = CALLS[name]
    result = call(narrowed)
    assert result.dtype == narrowed(expected).dtype
    assert result.tolist() == expected.tolist()


def test_bfloat16_as_dtype_out_and_in_any_byte_order():
    x = np.float32([1, 1.00390625, 1.01171875, -np.inf])
    for dtype in ("bfloat16", BF16, ml_dtypes.bfloat16):
        assert accy.copy(x, dtype=dtype).tobytes() == x.astype(BF16).tobytes()
    out = np.zeros(8, BF16)
    accy.copy(X, out=out[::-2])
    assert out.tolist() == [0, 5, 0, 2, 0, 1, 0, 3]
    swapped = X.astype(BF16).view(np.uint16).byteswap().view(BF16.newbyteorder())
    assert_array_equal(accy.copy(swapped, dtype=np.float32), X)
    with pytest.raises(TypeError, match="float8_e5m2"):
        accy.sort(X.astype(ml_dtypes.float8_e5m2))


def test_neither_package_is_needed(python):
    script = "import accy; accy.copy([1.0], dtype='bfloat16')"
    assert "import ml_dtypes" in python("-c", script, status=1)
