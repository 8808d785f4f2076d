"""Arrays that are not NumPy's: DLPack's stream rules, and results of the caller's kind."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from accy import _native

CUDA_DEVICE_TYPES = (2, 13)  # device and managed memory
LEGACY_STREAM = 1  # to DLPack and to the driver alike
NO_STREAM = -1


def gpu_of(array: Any) -> int | None:
    device_type, index = array.__dlpack_device__()
    return index if device_type in CUDA_DEVICE_TYPES else None


class Array:
    """A result in accy's memory, for any DLPack consumer."""

    def __init__(self, memory: Any, stream: int | None) -> None:
        self._memory = memory
        self._pending = stream

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = self._memory.__dlpack_device__()
        return device

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        stream = stream or LEGACY_STREAM
        if self._pending is not None and stream not in (self._pending, NO_STREAM):
            _native.synchronize(self.__dlpack_device__()[1], self._pending)
            self._pending = None
        return self._memory.__dlpack__(**options)


def importer_of(array: Any) -> Callable[[Array], Any] | None:
    """The from_dlpack of the array's namespace, its class or its package."""
    homes = [array.__array_namespace__()] if hasattr(array, "__array_namespace__") else []
    homes += [type(array), sys.modules.get(type(array).__module__.partition(".")[0])]
    return next((home.from_dlpack for home in homes if hasattr(home, "from_dlpack")), None)


class Exchange:
    """One call's dealings with the library of its first such array."""

    def __init__(self, first: Any, stream: int | None) -> None:
        self.first = first
        self.gpu = gpu_of(first)
        self.stream_given = self.gpu is not None and stream is not None
        # Work on PyTorch's current stream, in memory from its allocator, is like its own.
        torch: Any = sys.modules.get("torch")
        is_torch = torch is not None and isinstance(first, torch.Tensor)
        self.torch = torch if is_torch and not self.stream_given else None
        if self.torch and self.gpu is not None:
            stream = torch.cuda.current_stream(self.gpu).cuda_stream
        self.stream = operator.index(stream or LEGACY_STREAM)
        if self.stream < 0:
            raise ValueError(f"accy: stream is {stream}, which is no stream's handle")
        self.waits = False

    def capsule(self, array: Any) -> Any:
        """The array's memory, with its producer's work ordered before the call's."""
        if hasattr(array, "is_neg") and array.is_neg():
            raise BufferError("accy: DLPack would drop this tensor's sign; pass its resolve_neg()")
        options = {}
        if gpu_of(array) is not None:
            options["stream"] = self.stream
            # DLPack cannot order the producer's later work, which may reuse the memory, after ours.
            if not self.stream_given and not (self.torch and isinstance(array, self.torch.Tensor)):
                self.waits = True
        try:
            return array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:  # a producer from before DLPack 1.0
            return array.__dlpack__(**options)

    def writes(self, array: Any) -> None:
        """Without this, autograd would use what the call writes in place of a value it saved."""
        torch: Any = sys.modules.get("torch")
        if torch is not None and isinstance(array, torch.Tensor):
            torch.autograd.graph.increment_version(array)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        """A new array from the library's allocator, or None if accy must allocate."""
        return self.torch and self.first.new_empty(shape, dtype=getattr(self.torch, dtype))

    def adopt(self, memory: Any, dtype: str) -> Any:
        """A result that accy allocated, as the library's own kind of array if it can make one."""
        result = Array(memory, self.stream if self.stream_given else None)
        if importer := importer_of(self.first):
            return importer(result)
        return np.from_dlpack(result) if self.gpu is None and dtype != "bfloat16" else result
