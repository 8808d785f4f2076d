"""Each op under NumPy's argument names. Its other fields and the options become keywords.

A new op needs a declaration here, and its struct in the list of native/module.cpp.
"""

# mypy: disable-error-code=empty-body

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from accy import _equations
from accy._declare import DECLARED, runs, wraps
from accy._exchange import shape_of
from accy._types import Array, ArrayLike, DTypeLike, Pair, Result

_PRODUCT: dict[str, Any] = {"combine": "prod"}
_FEWEST_COUNTED = 1 << 14  # for fewer keys, one sort is quicker than the calls that count them
_SMALLEST: dict[str, Any] = {"smallest": True}


@runs("matmul")
def matmul(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
    extras: tuple[ArrayLike, ...] | list[ArrayLike] = (),
) -> Result:
    """epilogue(alpha * x1 @ x2 + beta * out), where the epilogue sees `extras` as e0, e1, ..."""


@runs("syrk")
def syrk(a: ArrayLike, out: Array | None = None, *, dtype: DTypeLike | None = None) -> Result:
    """A half or all of alpha * a @ a.mT + beta * out. In a new result the other half is zero."""


@runs("herk")
def herk(a: ArrayLike, out: Array | None = None, *, dtype: DTypeLike | None = None) -> Result:
    """As syrk, with the conjugate transpose of `a`. The diagonal is real, as are alpha and beta."""


@runs("attention")
def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    lengths: ArrayLike | None = None,
    extras: tuple[ArrayLike, ...] | list[ArrayLike] = (),
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Result:
    """softmax(score(scale * q @ k.mT)) @ v, for arrays of [..., heads, rows, features].

    k and v may have fewer heads. `lengths` holds the number of keys in use for each batch item.
    """


@runs("argsort")
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Result:
    """The indices that sort `a`. They are always those of a stable sort."""


@runs("topk")
def topk(
    a: ArrayLike, k: int = 1, axis: int | None = -1, *, out: Pair | None = None
) -> tuple[Result, Result]:
    """The k greatest along an axis, greatest first, and their indices."""


@runs("matmul_topk")
def matmul_topk(
    a: ArrayLike,
    b: ArrayLike,
    k: int = 1,
    *,
    dtype: DTypeLike | None = None,
    extras: tuple[ArrayLike, ...] | list[ArrayLike] = (),
    out: Pair | None = None,
) -> tuple[Result, Result]:
    """topk of the rows of matmul(a, b), which is never stored whole."""


@runs("scan")
def scan(
    a: ArrayLike,
    axis: int | None = -1,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    *,
    heads: ArrayLike | None = None,
) -> Result:
    """Running totals along an axis, which start again wherever `heads` is true."""


@runs("scan")
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Array | None = None
) -> Result:
    """NumPy's cumsum."""


@wraps("scan")
def cumprod(
    a: ArrayLike,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    **keywords: Any,
) -> Result:
    """NumPy's cumprod."""
    return scan(a, axis, dtype, out, **_PRODUCT, **keywords)


@runs("reduce")
def reduce(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Result:
    """Totals over some axes, or over all."""


@runs("reduce")
def sum(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Result:
    """NumPy's sum."""


@wraps("reduce")
def prod(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's prod."""
    return reduce(a, axis, dtype, out, keepdims, **_PRODUCT, **keywords)


def _extreme(combine: str, a: Any, axis: Any, out: Any, keepdims: bool, **keywords: Any) -> Any:
    _require_elements(combine, a, axis)
    keywords["combine"] = combine
    return reduce(a, axis, None, out, keepdims, **keywords)


@wraps("reduce")
def max(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's max."""
    return _extreme("max", a, axis, out, keepdims, **keywords)


@wraps("reduce")
def min(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    out: Array | None = None,
    keepdims: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's min."""
    return _extreme("min", a, axis, out, keepdims, **keywords)


def _require_elements(function: str, a: Any, axis: Any) -> None:
    shape = shape_of(a)
    if 0 in shape:
        along = (
            shape if axis is None else [shape[i] for i in normalize_axis_tuple(axis, len(shape))]
        )
        if 0 in along:
            raise ValueError(f"accy {function}: cannot search an empty axis of the shape {shape}")


def _has_integers(a: Any) -> bool:
    """False too if the array does not say."""
    return str(getattr(a, "dtype", "")).removeprefix("torch.").startswith(("int", "uint"))


def _on_stream(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords of a function's lesser steps, to which a pin does not apply."""
    return {"stream": keywords.get("stream")}


def _shape_winners(
    winners: Any, a: Any, axis: int | None, out: Any, keepdims: bool, **keywords: Any
) -> Any:
    """The indices of a top 1, without their axis or with all of a's."""
    rank = len(shape_of(a))
    kept = 0 if not keepdims else rank if axis is None or rank == 0 else 1
    return take(winners, np.zeros((1,) * kept, int).tolist(), axis, out, **keywords)


@wraps("topk")
def argmax(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's argmax: the first of the greatest, or the first NaN."""
    _require_elements("argmax", a, axis)
    winners = topk(a, 1, axis, **keywords)[1]
    return _shape_winners(winners, a, axis, out, keepdims, **_on_stream(keywords))


@wraps("topk")
def argmin(
    a: ArrayLike,
    axis: int | None = None,
    out: Array | None = None,
    *,
    keepdims: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's argmin: the first of the least, or the first NaN."""
    _require_elements("argmin", a, axis)
    winners = topk(a, 1, axis, **_SMALLEST, **keywords)[1]
    on_stream = _on_stream(keywords)
    if not _has_integers(a):
        greatest, first = topk(a, 1, axis, **keywords)  # to which NaN is the greatest
        map("isnan(e0) ? e1 : e2", greatest, first, winners, out=winners, **on_stream)
    return _shape_winners(winners, a, axis, out, keepdims, **on_stream)


@runs("segment_sum")
def segment_sum(
    a: ArrayLike, offsets: ArrayLike, dtype: DTypeLike | None = None, out: Array | None = None
) -> Result:
    """For each i, the sum of the rows a[offsets[i]:offsets[i + 1]]."""


@runs("segment_reduce")
def segment_reduce(
    a: ArrayLike, offsets: ArrayLike, dtype: DTypeLike | None = None, out: Array | None = None
) -> Result:
    """For each i, the total of the rows a[offsets[i]:offsets[i + 1]]."""


@runs("gather")
def gather(
    a: ArrayLike, indices: ArrayLike, axis: int | None = 0, out: Array | None = None
) -> Result:
    """The parts of `a` that the indices select along an axis."""


@runs("gather")
def take(
    a: ArrayLike, indices: ArrayLike, axis: int | None = None, out: Array | None = None
) -> Result:
    """NumPy's take."""


@runs("take_along_axis")
def take_along_axis(
    arr: ArrayLike, indices: ArrayLike, axis: int | None = -1, *, out: Array | None = None
) -> Result:
    """NumPy's take_along_axis."""


@runs("scatter")
def _scatter(values: ArrayLike, indices: ArrayLike, out: Any, axis: Any, combine: str) -> Any:
    """In the order of the op's tensors."""


@wraps("scatter")
def scatter(
    out: Array,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int = 0,
    combine: str = "",
    **keywords: Any,
) -> Result:
    """Updates the parts of `out` that the indices select along an axis, and returns `out`.

    `combine` is sum, prod, min, max, or an expression of a and b. With none, the last value wins.
    """
    return _scatter(values, indices, out, axis, combine, **keywords)


@runs("search_sorted")
def _search_sorted(a: ArrayLike, v: ArrayLike, right: bool, dtype: Any, out: Any) -> Any:
    """With the op's own field."""


@wraps("search_sorted")
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    *,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    **keywords: Any,
) -> Result:
    """NumPy's searchsorted. All axes of `a` but the last are batches, which broadcast with v's."""
    if side not in ("left", "right"):
        raise ValueError(f"accy searchsorted: side is {side!r}, which is neither left nor right")
    return _search_sorted(a, v, side == "right", dtype, out, **keywords)


@runs("run_length_encode")
def run_length_encode(a: ArrayLike) -> tuple[Result, Result]:
    """The first element of each run of equal neighbours, and the offsets between the runs."""


def _part(vector: Any, start: int, stop: int) -> Any:
    """Also of an array that offers nothing but DLPack."""
    return (
        vector[start:stop] if hasattr(vector, "__getitem__") else take(vector, range(start, stop))
    )


def _count_dense(ar: Any) -> tuple[Any, Any] | None:
    """The distinct values and their counts, without a sort, for integers in a small range."""
    if not _has_integers(ar) or not hasattr(ar, "reshape"):
        return None
    keys = ar.reshape(-1)
    if keys.shape[0] < _FEWEST_COUNTED:
        return None
    most_bins = keys.shape[0] // 4
    for part in (keys[:_FEWEST_COUNTED], keys):  # the first few rule most others out
        low, high = min(part).item(), max(part).item()
        if high - low >= most_bins:
            return None
    if low >= 0 and high < most_bins and str(ar.dtype).removeprefix("torch.") in ("int32", "int64"):
        low, bins = 0, keys
    else:
        bins = map("e0 - e1", keys, low, dtype=np.int64)
    like = keys[: high - low + 1]  # gives new arrays their length, library and device
    counts = scatter(map("0", like, dtype=np.int64), bins, 1, combine="sum")
    values = map("index(0) + e1", like, low, dtype=ar.dtype)
    return compact(values, counts), compact(counts, counts)


@wraps("sort")
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    **keywords: Any,
) -> Result:
    """NumPy's unique, of all the elements. It waits for a GPU, to learn how many there are."""
    on_stream = _on_stream(keywords)
    # Counting reads the range through the array's library, which waits for no stream but its own.
    may_count = not return_index and not keywords.get("kernel") and on_stream["stream"] is None
    if counted := may_count and _count_dense(ar):
        values, counts = counted
    else:
        order: Any = argsort(ar, None, **keywords) if return_index else None
        keys = sort(ar, None, **keywords) if order is None else take(ar, order, **on_stream)
        values, offsets = run_length_encode(keys, **on_stream)
        runs = shape_of(values)[0]
        starts, ends = _part(offsets, 0, runs), _part(offsets, 1, runs + 1)
        counts = map("e0 - e1", ends, starts, **on_stream) if return_counts else None
    results = [copy(values, **on_stream)]  # a view would keep room for many more
    if return_index:
        results.append(take(order, starts, **on_stream))
    if return_inverse:
        results.append(searchsorted(values, ar, **on_stream))
    if return_counts:
        results.append(counts)
    return tuple(results) if len(results) > 1 else results[0]


@runs("compact")
def compact(a: ArrayLike, mask: ArrayLike, out: Array | None = None) -> Result:
    """The rows of `a` where `mask` is true. They are the first of `out`, which has a's shape."""


@runs("map")
def map(
    expression: str,
    *operands: ArrayLike,
    axis: int = -1,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
) -> Result:
    """An expression of the operands e0, e1, ..., which are broadcast, element by element.

    Its sum, mean, and max and min of one argument go along `axis`, as NumPy's do with keepdims.
    """


@runs("copy")
def copy(a: ArrayLike, *, dtype: DTypeLike | None = None, out: Array | None = None) -> Result:
    """A row-major copy; or `a`, broadcast and cast into `out`."""


def _is_stable(kind: object) -> bool:
    """NumPy reads only the first letter."""
    return isinstance(kind, str | bytes) and os.fsdecode(kind).lower().startswith(("s", "m"))


@runs("sort")
def _sort(
    a: ArrayLike, axis: Any, kind: Any, values: ArrayLike | None = None, out: Any = None
) -> Any:
    """Keys alone, or with values."""


@wraps("sort")
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    values: ArrayLike | None = None,
    out: Array | Pair | None = None,
    **keywords: Any,
) -> Result:
    """A sorted copy. With `values`, a pair: the keys, and the values moved with them, stably."""
    if values is None and (stable or _is_stable(kind)):
        # Alone, keys that compare equal but differ, as 0.0 and -0.0 do, come in any order.
        return _sort(a, axis, kind, a, (out, None), **keywords)[0]
    return _sort(a, axis, kind, values, out, **keywords)


@runs("einsum")
def _einsum(equation: str, out: Any, dtype: Any, /, *operands: ArrayLike) -> Any:
    """With an equation."""


@wraps("einsum")
def einsum(
    subscripts: str | ArrayLike,
    /,
    *operands: ArrayLike | Sequence[Any],
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    optimize: object = None,
    **keywords: Any,
) -> Result:
    """NumPy's einsum. The order of contraction is always searched for, whatever `optimize` is."""
    if not isinstance(subscripts, str):
        subscripts, operands = _equations.from_sublists((subscripts, *operands))
    return _einsum(subscripts, out, dtype, *operands, **keywords)


@wraps("einsum")
def tensordot(
    a: ArrayLike,
    b: ArrayLike,
    axes: int | Sequence[int | Sequence[int]] = 2,
    *,
    out: Array | None = None,
    dtype: DTypeLike | None = None,
    **keywords: Any,
) -> Result:
    """NumPy's tensordot."""
    result = _einsum(_equations.for_tensordot(a, b, axes), out, dtype, a, b, **keywords)
    return np.asarray(result) if isinstance(result, np.generic) else result


@wraps("einsum")
def dot(a: ArrayLike, b: ArrayLike, out: Array | None = None, **keywords: Any) -> Result:
    """NumPy's dot."""
    return _einsum(_equations.for_dot(a, b), out, None, a, b, **keywords)


def transpose(a: Any, axes: Sequence[int] | None = None) -> Result:
    """Its axes in that order, or reversed. opt_einsum needs it of a back end.

    The result is a view, unless the array's library offers nothing but DLPack.
    """
    if hasattr(a, "permute"):  # PyTorch's transpose only swaps two
        return a.permute(tuple(reversed(range(a.ndim)) if axes is None else axes))
    if hasattr(a, "transpose") or hasattr(a, "__array__") or not hasattr(a, "__dlpack__"):
        return np.transpose(a, axes)
    return _einsum(_equations.for_transpose(a, axes), None, None, a)


if not TYPE_CHECKING:  # a type checker finds them in the stub
    __all__ = [name for name in DECLARED if not name.startswith("_")] + ["transpose"]
