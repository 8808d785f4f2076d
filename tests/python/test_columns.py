"""Scatters, searches, distinct keys and extremes, beside NumPy's."""

import accy
import numpy as np
import pytest

M = np.float32([[3, 1, 1, 7], [2, np.nan, -1, np.nan], [0.0, -0.0, 5, 5]])
KEYS = np.array([[3, 1, 1], [0, 3, 3]])


def same(ours, theirs):
    assert type(ours) is type(theirs)
    for mine, other in zip(ours, theirs, strict=True) if type(ours) is tuple else [(ours, theirs)]:
        np.testing.assert_array_equal(mine, other, strict=True)


def agree(name, *arguments, **keywords):
    same(getattr(accy, name)(*arguments, **keywords), getattr(np, name)(*arguments, **keywords))


def test_scatter_updates_and_returns_out():
    counts = np.ones(5, np.int64)
    assert accy.scatter(counts, KEYS, 1, combine="sum") is counts
    same(counts, 1 + np.bincount(KEYS.ravel(), minlength=5))
    ours, theirs = M.copy(), M.copy()
    accy.scatter(ours, [0, -1, 0], ours[:, 1:], axis=1)
    theirs[:, [0, -1, 0]] = M[:, 1:]
    same(ours, theirs)


def test_searchsorted():
    keys = np.sort(M, None)
    for side in ("left", "right"):
        agree("searchsorted", keys, M, side)
    agree("searchsorted", keys, np.float32(1))
    agree("searchsorted", keys[:0], M)
    rows = np.sort(M)
    same(accy.searchsorted(rows, M), np.array(list(map(np.searchsorted, rows, M))))


def test_take_along_axis():
    agree("take_along_axis", M, np.argsort(M), 1)
    agree("take_along_axis", M, np.array([[-1], [0]]), 0)
    agree("take_along_axis", M, np.array([11, 0]), None)


def test_segment_reduce():
    totals = accy.segment_reduce(KEYS.ravel(), [0, 2, 2, 6], combine="min", identity="-1")
    same(totals, np.array([1, -1, 0]))


def test_run_length_encode():
    same(accy.run_length_encode(KEYS.ravel()), (np.array([3, 1, 0, 3]), np.array([0, 1, 3, 4, 6])))


@pytest.mark.parametrize("array", [M, KEYS, KEYS[:0], KEYS[0, 0]])
def test_unique(array):
    agree("unique", array)
    agree("unique", array, return_counts=True)
    agree("unique", array, True, True, True)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i8", 3, 900),
        ("i1", -128, 127),
        ("u8", 2**64 - 900, 2**64 - 1),
        ("i8", -(2**63), 5 - 2**63),
    ],
)
def test_unique_of_integers_in_a_small_range(dtype, low, high):
    keys = np.random.default_rng(1).integers(low, high, (100, 200), dtype, endpoint=True)
    keys[keys == low + 2] = low
    agree("unique", keys, return_counts=True)


@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min"])
def test_extremes_with_nan_and_ties(name):
    for keepdims in (False, True):
        for axis in (None, -1):
            agree(name, M, axis, keepdims=keepdims)
        agree(name, M[:0], 1, keepdims=keepdims)
        agree(name, M[0, 0], keepdims=keepdims)
    for axis in (None, 0):
        with pytest.raises(ValueError, match="empty"):
            getattr(accy, name)(M[:0], axis)


def test_argmin_of_integers():
    agree("argmin", KEYS, 1)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (IndexError, "5 at position 1", lambda: accy.scatter(np.ones(5, int), [0, 5], 1, 0, "sum")),
        (IndexError, "size 0", lambda: accy.scatter(np.ones(0), [0], 1.0)),
        (TypeError, "out must be an array", lambda: accy.scatter([1, 2], [0], 1)),
        (TypeError, "out must be an array", lambda: accy.scatter(None, [0], 1)),
        (TypeError, "mask", lambda: accy.scatter(np.ones(2), [True, False], 1.0)),
        (TypeError, "mask", lambda: accy.take_along_axis(M, M > 0)),
        (OverflowError, "300", lambda: accy.scatter(np.int8([1]), [0], 300, combine="max")),
        (np.exceptions.AxisError, "axis 2", lambda: accy.scatter(M.copy(), [0], 1, 2)),
        (ValueError, "neither left nor right", lambda: accy.searchsorted([1], 1, "up")),
        (ValueError, "as many axes", lambda: accy.take_along_axis(M, [0], 1)),
        (TypeError, "unique.*'axis'", lambda: accy.unique(np.zeros((200, 100), int), axis=0)),
        (TypeError, "unique.*'descending'", lambda: accy.unique(KEYS, descending=True)),
        (TypeError, "argmax.*'smallest'", lambda: accy.argmax(KEYS, smallest=True)),
        (TypeError, "max.*'combine'", lambda: accy.max(KEYS, combine="sum")),
        (ValueError, "one axis", lambda: accy.run_length_encode(M)),
    ],
)
def test_errors_name_their_cause(error, words, call):
    with pytest.raises(error, match=words):
        call()
