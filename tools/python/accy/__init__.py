"""JIT-compiled matmul, sort, scan and einsum, on NumPy's arrays, PyTorch's and any with DLPack."""

from typing import TYPE_CHECKING

from accy import _ops
from accy._native import Quantized as Quantized
from accy._native import quantized as quantized
from accy._native import stats as stats
from accy._native import version as _version
from accy._native import wait_for_tuning as wait_for_tuning
from accy._native import warm_up as warm_up
from accy._ops import *  # noqa: F403

__version__ = _version

if not TYPE_CHECKING:  # a type checker would export only the names that are spelt out here
    __all__ = [
        "Quantized",
        "__version__",
        "quantized",
        "stats",
        "wait_for_tuning",
        "warm_up",
        *_ops.__all__,
    ]
