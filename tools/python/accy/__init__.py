"""JIT-compiled matmul, sort, scan and einsum, on NumPy's arrays, PyTorch's and any with DLPack."""

from accy._native import stats, wait_for_tuning
from accy._native import version as __version__
from accy._ops import (
    argsort,
    compact,
    copy,
    cumsum,
    einsum,
    gather,
    map,
    matmul,
    reduce,
    scan,
    segment_sum,
    sort,
    sum,
    syrk,
    take,
    tensordot,
    topk,
    transpose,
)

__all__ = [
    "__version__",
    "argsort",
    "compact",
    "copy",
    "cumsum",
    "einsum",
    "gather",
    "map",
    "matmul",
    "reduce",
    "scan",
    "segment_sum",
    "sort",
    "stats",
    "sum",
    "syrk",
    "take",
    "tensordot",
    "topk",
    "transpose",
    "wait_for_tuning",
]
