"""Arrays that are not NumPy's: DLPack's stream rules, and results of the caller's kind."""

import atexit
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from accy import _native

HOST = (1, 0)
CUDA_DEVICE_TYPES = (2, 13)  # device and managed memory
LEGACY_STREAM = 1  # to DLPack and to the driver alike
NO_STREAM = -1

# A program's last call may have met a bad index on a GPU, with no later call to raise it.
atexit.register(_native.report_data_errors)


def gpu_of(array: Any) -> int | None:
    try:
        device_type, index = array.__dlpack_device__()
    except (AttributeError, TypeError):  # some answer only for what they can export
        return None
    return index if device_type in CUDA_DEVICE_TYPES else None


class Array:
    """A result in accy's memory, for any DLPack consumer."""

    def __init__(self, memory: Any, stream: int | None) -> None:
        self._memory = memory
        self._pending = stream  # whose work may still be writing it

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = self._memory.__dlpack_device__()
        return device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        stream = stream or LEGACY_STREAM
        to_host = dl_device == HOST and self.__dlpack_device__() != HOST
        copies = to_host if copy is None else copy
        if self._pending is not None and (copies or stream not in (self._pending, NO_STREAM)):
            _native.synchronize(self.__dlpack_device__()[1], self._pending)
            self._pending = None
        _native.report_data_errors()
        memory = self._memory
        if copies:
            memory = _native.duplicate(memory.__dlpack__(), to_host, max(stream, LEGACY_STREAM))
        capsule = memory.__dlpack__(max_version=max_version, dl_device=dl_device)
        if copies:
            _native.mark_as_copy(capsule)
        return capsule


def capsule_of(array: Any, to_write: bool, **options: Any) -> Any:
    """Asks with as many of DLPack 1.0's keywords as the producer knows."""
    for newer in [{"copy": False}, {}] if to_write else [{}]:
        try:
            return array.__dlpack__(max_version=(1, 0), **newer, **options)
        except TypeError as error:
            if type(error) is not TypeError:  # the library's own, and not about a keyword
                raise
    return array.__dlpack__(**options)


def is_lazy(array: Any) -> bool:
    """Whether PyTorch has only noted a conjugation or a negation, which DLPack cannot carry."""
    return hasattr(array, "is_neg") and (array.is_neg() or array.is_conj())


def check_nulls(array: Any, values: Any) -> None:
    """NumPy reads Arrow's nulls as NaN or None, and so integers beside them as float64."""
    if not hasattr(array, "type") or not getattr(array, "null_count", 0):
        return
    kind = str(getattr(array.type, "value_type", array.type))
    if kind == "bool" or (kind in ("int64", "uint64") and np.any(np.abs(values) >= 2.0**53)):
        raise ValueError(
            f"accy: this {kind} array has nulls, and NumPy has no type for both them and its "
            "values; pass its fill_null() or drop_null()"
        )


def shape_of(array: Any) -> tuple[int, ...]:
    """Also of a producer that has no other way to tell than its capsule."""
    if hasattr(array, "shape") or not hasattr(array, "__dlpack__"):
        return tuple(np.shape(array))
    exported = Exchange(array, None).export(array, to_write=False)
    return exported.shape if isinstance(exported, np.ndarray) else _native.shape_in(exported)


def importer_of(array: Any) -> Callable[[Array], Any] | None:
    """The from_dlpack of the array's namespace, its class or its package."""
    homes = [array.__array_namespace__()] if hasattr(array, "__array_namespace__") else []
    homes += [type(array), sys.modules.get(type(array).__module__.partition(".")[0])]
    return next((home.from_dlpack for home in homes if hasattr(home, "from_dlpack")), None)


class Exchange:
    """What one call asks of the library that its first non-NumPy array comes from."""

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
        self.waits = False  # whether the call must wait for its stream before it returns
        self.stand_ins: list[tuple[Any, Any]] = []  # each a lazy `out`, and what is written for it

    def export(self, array: Any, to_write: bool) -> Any:
        """A capsule of the array's memory, with its producer's work ordered before the call's.

        An input on the host that DLPack cannot carry, such as Arrow's packed bits, becomes NumPy's.
        """
        if is_lazy(array):
            lazy, array = array, array.resolve_conj().resolve_neg()
            if to_write:
                self.stand_ins.append((lazy, array))
            # PyTorch reads or frees the copy in the order of its own current stream.
            self.waits |= gpu_of(array) is not None and not self.torch
        options = {}
        if gpu_of(array) is not None:
            options["stream"] = self.stream
            # DLPack cannot order the producer's later work, which may reuse the memory, after ours.
            if not self.stream_given and not (self.torch and isinstance(array, self.torch.Tensor)):
                self.waits = True
        try:
            return capsule_of(array, to_write, **options)
        except (BufferError, TypeError, ValueError):
            if not to_write and not options and hasattr(array, "__array__"):
                # If this fails too, DLPack's reason is the one to report.
                values = None
                with suppress(BufferError, RuntimeError, TypeError, ValueError):
                    values = np.asanyarray(array)
                if values is not None:
                    check_nulls(array, values)
                    return values
            raise

    def write_back(self) -> None:
        for lazy, written in self.stand_ins:
            lazy.copy_(written)

    def writes(self, array: Any) -> None:
        """Without this, autograd would use what the call writes in place of a value it saved."""
        torch: Any = sys.modules.get("torch")
        if torch is not None and isinstance(array, torch.Tensor):
            torch.autograd.graph.increment_version(array)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        """A new array from the library's allocator, or None if accy must allocate."""
        return self.torch and self.first.new_empty(shape, dtype=getattr(self.torch, dtype))

    def adopt(self, memory: Any, dtype: str, as_scalar: bool) -> Any:
        """A result that accy allocated, as the library's own kind of array if it can make one."""
        result = Array(memory, self.stream if self.stream_given else None)
        importer = importer_of(self.first)
        if self.gpu is not None:
            return importer(result) if importer else result
        if importer:
            # Arrow, for one, has no arrays of other ranks than 1.
            with suppress(BufferError, RuntimeError, TypeError, ValueError):
                return importer(result)
        if dtype == "bfloat16":
            return result
        array = np.from_dlpack(result)
        return array[()] if as_scalar and array.ndim == 0 else array
