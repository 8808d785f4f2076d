"""What the functions take and return."""

from typing import Any, Protocol, TypeAlias

import numpy.typing

from accy._native import Quantized


class Array(Protocol):
    """Any DLPack producer."""

    def __dlpack_device__(self) -> tuple[int, int]: ...

    @property
    def __dlpack__(self) -> Any: ...


class ForeignDType(Protocol):
    """PyTorch's."""

    @property
    def is_floating_point(self) -> bool: ...


ArrayLike: TypeAlias = Array | Quantized | numpy.typing.ArrayLike
DTypeLike: TypeAlias = ForeignDType | numpy.typing.DTypeLike
Pair: TypeAlias = tuple[Array | None, Array | None]
# An array of the arguments' kind, or a NumPy scalar. Its element type depends on theirs.
Result: TypeAlias = Any
