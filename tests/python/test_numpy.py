"""Each function beside NumPy's: values, types, shapes and exceptions."""

import itertools
import os

import accy
import numpy as np
import opt_einsum
import pytest

TYPES = [np.dtype(code) for code in "?bhiqBHIQefd"]
# With no elements nothing is compiled, so every pair of types is quick.
SIZE = 3 if os.environ.get("ACCY_TEST_FULL") else 0


def numbers(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, which every order of adding gives exactly."""
    return np.random.default_rng([seed, *shape]).integers(0, 5, shape).astype(dtype)


def same(ours, theirs):
    assert type(ours) is type(theirs)
    np.testing.assert_array_equal(ours, theirs, strict=True)


def agree(name, *arguments, **keywords):
    same(getattr(accy, name)(*arguments, **keywords), getattr(np, name)(*arguments, **keywords))


M, N, CUBE, V = numbers(3, 4), numbers(4, 5), numbers(2, 3, 4), numbers(4)


@pytest.mark.parametrize("name", ["sort", "cumsum", "sum", "cumprod", "prod"])
@pytest.mark.parametrize("keywords", [{}, {"axis": None}, {"axis": -1}, {"axis": np.int8(0)}])
def test_axes_and_their_defaults(name, keywords):
    agree(name, M, **keywords)


def test_dot():
    for a, b in [(V, V), (M, V), (V, N), (M, N), (CUBE, numbers(5, 4, 2)), (M, V[0]), (2, 3.0)]:
        agree("dot", a, b)
    with pytest.raises(ValueError, match="accy dot"):
        accy.dot(M, M)


def test_argsort_is_stable():
    for axis in (-1, None):
        agree("argsort", M, axis, kind="stable")
    same(accy.argsort(M, descending=True), np.argsort(-M, stable=True))


def test_a_stable_sort_keeps_the_order_of_zeros():
    zeros = np.where(numbers(100) > 2, 0.0, -0.0).astype(np.float32)
    same(np.signbit(accy.sort(zeros, stable=True)), np.signbit(zeros))


def test_sort_moves_values():
    keys, values = accy.sort(M, values=-M)
    same(keys, np.sort(M))
    same(values, -np.sort(M))


def test_topk():
    values, indices = accy.topk(M, 2)
    same(indices, np.argsort(-M, stable=True)[:, :2])
    same(values, np.take_along_axis(M, indices, -1))


@pytest.mark.parametrize("axis", [None, 1, (0, -1), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_sum(axis, keepdims):
    agree("sum", CUBE, axis, keepdims=keepdims)


def test_fields_are_keywords():
    same(accy.reduce(M, 1, combine="max"), M.max(1))
    same(accy.scan(V, reverse=True), np.cumsum(V[::-1])[::-1])
    same(accy.scan([1, 2, 4], heads=[1, 0, 1]), np.array([1, 3, 4]))
    fused = accy.matmul(M, N, alpha=np.float32(2), epilogue="relu(x - e0)", extras=[N[0] * 9])
    same(fused, np.maximum(2 * M @ N - N[0] * 9, 0))


def test_a_whole_alpha_stays_exact():
    same(accy.matmul([1], [1], alpha=2**62 + 1), np.int64(2**62 + 1))


def test_syrk():
    same(accy.syrk(M), np.tril(M @ M.T))
    out = np.full((3, 3), 7, np.float32)
    same(accy.syrk(M, out), np.tril(M @ M.T) + np.triu(np.full_like(out, 7), 1))
    same(accy.syrk(M, uplo="full"), M @ M.T)


def test_take_and_gather():
    for indices in (5, [[0, -1]], np.array([3], np.uint8), []):
        agree("take", M, indices)
    same(accy.gather(M, [2, 0]), M[[2, 0]])


def test_compact_segment_sum_and_copy():
    same(accy.compact(M, [True, False, True]), M[[0, 2]])
    out = np.zeros_like(M)
    assert accy.compact(M, [False, True, False], out).base is out
    same(out, np.concatenate([M[1:2], 0 * M[1:]]))
    same(accy.segment_sum(M, [0, 2, 2, 3]), np.stack([M[0] + M[1], 0 * M[0], M[2]]))
    same(accy.copy(M, dtype=float), M.astype(float))
    same(accy.copy(V, out=out), np.broadcast_to(V, M.shape))


def test_python_numbers_take_the_type_of_the_arrays_in_map():
    same(accy.map("e0 * e1", M, 0.5), M * 0.5)
    for dtype, number in itertools.product(TYPES, (True, 2, 2.0, np.float64(2))):
        x = numbers(SIZE, dtype=dtype)
        assert accy.map("e0 + e1", x, number).dtype == (x + number).dtype
    with pytest.raises(OverflowError):
        accy.map("e0 + e1", np.zeros(1, np.uint8), 300)


def test_einsum_and_tensordot():
    agree("einsum", "ij,jk", M, N, optimize="greedy")
    agree("einsum", M, [30, 1], N, [1, 2])
    agree("einsum", CUBE, [..., 0], V, [0], [...])
    agree("tensordot", M, N, 1)
    agree("tensordot", CUBE, M.T, ([2, -2], [0, 1]))
    agree("tensordot", V, V, (0, 0))


def test_opt_einsum_runs_on_it():
    operands = ("ij,jk,k,i->ki", M, N, N[0], M[:, 0])
    planned = accy.stats()["planned"]
    same(opt_einsum.contract(*operands, backend="accy"), np.einsum(*operands))
    assert accy.stats()["planned"] > planned
    out = np.empty((5, 3), np.float32)
    opt_einsum.contract("ij,jk->ki", M, N, out=out, backend="accy")
    same(out, (M @ N).T)


def test_results_with_no_axes_are_scalars():
    agree("matmul", V, V)
    agree("einsum", "i,i", V, V)
    agree("sum", np.float32(3))
    agree("cumsum", np.float32(3))
    agree("copy", np.float32(3))


def test_a_scalar_has_one_axis_where_numpy_gives_it_one():
    for axis in (0, -1):
        for name in ("sum", "cumsum", "argsort"):
            agree(name, np.float32(3), axis)
        agree("take", np.float32(3), [0, 0], axis)


@pytest.mark.parametrize("dtype", TYPES)
def test_result_types(dtype):
    x = numbers(SIZE, 2, dtype=dtype)
    for name in ("sort", "cumsum", "copy"):
        agree(name, x)
    agree("argsort", x, stable=True)
    agree("sum", x, axis=1)
    agree("einsum", "ij->i", x)


def test_result_types_of_mixed_operands():
    for first, second in itertools.product(TYPES, TYPES):
        a, b = numbers(SIZE, SIZE, dtype=first), numbers(SIZE, SIZE, dtype=second, seed=1)
        agree("matmul", a, b)
        agree("einsum", "ij,jk", a, b)
        assert accy.map("e0 + e1", a, b).dtype == (a + b).dtype


def test_mixed_operands_are_promoted_first():
    agree("matmul", M, N.astype(np.float64) + 2.0**-40)
    agree("matmul", np.ones((1, 256), bool), np.ones((256, 2), bool) & [True, False])


def test_dtype_applies_before_adding():
    agree("cumsum", [0.5, 0.5, 1.5], dtype=int)
    agree("sum", [1, -1], dtype=bool)
    agree("sum", np.ones(256, bool), dtype=bool)
    agree("matmul", np.full(3, 100, np.int8), np.full(3, 100, np.int8), dtype="i4")


def misaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


def field_of_records(array):
    records = np.zeros(array.shape, [("x", array.dtype), ("tag", "u1")])
    records["x"] = array
    return records["x"]


ODD_COPIES = [
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    np.asfortranarray,
    misaligned,
    field_of_records,
]


@pytest.mark.parametrize("odd", ODD_COPIES)
def test_any_layout_is_read_and_written(odd):
    same(accy.cumsum(odd(M)), np.cumsum(M))
    out = odd(np.zeros_like(M))
    assert accy.cumsum(M, 1, out=out) is out
    np.testing.assert_array_equal(out, np.cumsum(M, 1))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        accy.cumsum(M, 1, out=out)


def test_what_numpy_reads_as_an_array():
    agree("cumsum", np.broadcast_to(V, (3, 4)), 1)
    agree("cumsum", np.frombuffer(V.tobytes(), np.float32))
    agree("cumsum", memoryview(V))
    agree("cumsum", range(4))
    same(accy.cumsum(M.view(np.recarray), 1), np.cumsum(M, 1))


def test_out():
    x = M.copy()
    assert accy.sort(x, out=x) is x
    same(x, np.sort(M))
    square = numbers(4, 4)
    expected = square @ square
    same(accy.matmul(square, square, square), expected)
    c = np.ones((3, 5), np.float32)
    same(accy.matmul(M, N, c, beta=2), M @ N + 2)
    total = np.empty((), np.float32)
    assert accy.sum(M, out=total) is total
    indices = np.empty((3, 2), np.int64)
    assert accy.topk(M, 2, out=(None, indices))[1] is indices


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("matmul", (M, M), {}),
        ("matmul", (M, 2), {}),
        ("matmul", (M, N), {"out": M.copy()}),
        ("matmul", (M, N), {"out": [0]}),
        ("sort", (M,), {"axis": 2}),
        ("sort", (M,), {"axis": 1.5}),
        ("sort", (3,), {}),
        ("cumsum", (3, 1), {}),
        ("sum", (3, 1), {}),
        ("sort", (M,), {"kind": "unstable"}),
        ("argsort", (M,), {"kind": "unstable"}),
        ("cumsum", (), {}),
        ("cumsum", (M, 0), {"axis": 0}),
        ("cumsum", (M, 0, None, None, None), {}),
        ("cumsum", (M,), {"combine": "max"}),
        ("matmul", (M,), {"x2": N}),
        ("sort", (M,), {"decreasing": True}),
        ("sort", ([[1], [1, 2]],), {}),
        ("sum", (M,), {"axis": (0, -3)}),
        ("sum", (M,), {"axis": (0, 0)}),
        ("sum", (M,), {"dtype": "no such type"}),
        ("take", (M, [12]), {}),
        ("take", (M, np.ones(1)), {}),
        ("einsum", ("ij->k", M), {}),
        ("einsum", (M, [0, 52]), {}),
        ("tensordot", (M, M[:1], (0, 0)), {}),
    ],
)
def test_errors_are_numpys(name, arguments, keywords):
    with pytest.raises((ValueError, TypeError, IndexError)) as theirs:
        getattr(np, name)(*arguments, **keywords)
    with pytest.raises(theirs.type):
        getattr(accy, name)(*arguments, **keywords)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "complex128", lambda: accy.sort([1j])),
        (TypeError, "not <U1", lambda: accy.sort(["a"])),
        (TypeError, "not object", lambda: accy.sort(None)),
        (TypeError, "mask", lambda: accy.sort(np.ma.array(V, mask=V > 1))),
        (TypeError, "out holds float32", lambda: accy.cumsum(V, dtype=int, out=V.copy())),
        (TypeError, "combine must be a str", lambda: accy.scan(V, combine=max)),
        (TypeError, "descending must be a bool", lambda: accy.sort(V, descending="no")),
        (TypeError, "alpha must be a number", lambda: accy.matmul(M, N, alpha="1")),
        (TypeError, "extras", lambda: accy.matmul(M, N, extras=N[0])),
        (TypeError, "must be a pair", lambda: accy.topk(V, out=V[:1].copy())),
        (TypeError, "must be a pair", lambda: accy.sort(V, values=V, out=V.copy())),
        (TypeError, "no operand", lambda: accy.einsum("->")),
        (OverflowError, "k does not fit", lambda: accy.topk(V, 2**70)),
        (ValueError, "'lower', 'upper'", lambda: accy.syrk(M, uplo="left")),
        (ValueError, "there is no out", lambda: accy.matmul(M, N, beta=1)),
        (ValueError, "2 arrays, not 1", lambda: accy.topk(V, out=(V.copy(),))),
        (ValueError, "no_such_kernel", lambda: accy.sort(V, kernel="no_such_kernel")),
        (ValueError, "e1", lambda: accy.map("e0 + e1", V)),
        (ValueError, "63 inputs", lambda: accy.map("e0", *[V] * 64)),
        (IndexError, "offsets", lambda: accy.segment_sum(M, [0, 9])),
        (MemoryError, "allocate", lambda: accy.copy(np.broadcast_to(V[0], (2**50,)))),
    ],
)
def test_other_errors_name_their_cause(error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("kind", ["q", "quick", "Heap", "m", "S", b"merge"])
def test_a_sorts_kind_is_read_by_its_first_letter(kind):
    agree("argsort", V, kind=kind)
    zeros = np.tile(np.float32([0.0, -0.0, 1, -0.0]), 50)
    ours, theirs = accy.sort(zeros, kind=kind), np.sort(zeros, kind=kind)
    assert ours.tolist() == theirs.tolist()
    if kind not in ("q", "quick", "Heap"):
        assert ours.tobytes() == theirs.tobytes()
