"""Each op under NumPy's argument names. Its other fields and the options become keywords.

A new op needs a declaration here, and its struct in the list of native/module.cpp.
"""

# mypy: disable-error-code=empty-body

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal  # noqa: F401 (the stub has fields of this type)

import numpy as np

from accy import _equations
from accy._declare import DECLARED, runs, wraps
from accy._types import Array, ArrayLike, DTypeLike, Pair, Result

_PRODUCT: dict[str, Any] = {"combine": "prod"}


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


@runs("segment_sum")
def segment_sum(
    a: ArrayLike, offsets: ArrayLike, dtype: DTypeLike | None = None, out: Array | None = None
) -> Result:
    """For each i, the sum of the rows a[offsets[i]:offsets[i + 1]]."""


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
