"""Small array libraries that speak only DLPack: one on the host, and one on gpusim."""

import ctypes as c
import functools
import os
from types import SimpleNamespace

import numpy as np

CPU, CUDA = 1, 2
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class HostArray:
    """A library from before DLPack 1.0, with no way to make its own arrays from others."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return CPU, 0

    def __dlpack__(self, stream=None):
        assert stream is None
        return self.array.__dlpack__()


class NamespacedArray(HostArray):
    """A library of the array API standard."""

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __array_namespace__(self):
        class Namespace:
            @staticmethod
            def from_dlpack(other):
                return NamespacedArray(np.from_dlpack(other))

        return Namespace


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class ManagedTensor(c.Structure):
    _fields_ = (
        ("data", c.c_uint64),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", Deleter),
    )


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
open_capsule = c.PYFUNCTYPE(c.POINTER(ManagedTensor), c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)
CAPSULE_NAME = b"dltensor"


class VersionedHead(c.Structure):
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
    )


IS_COPIED = 2


def head_of(capsule):
    return c.cast(open_capsule(capsule, b"dltensor_versioned"), c.POINTER(VersionedHead)).contents


class CopyingArray(HostArray):
    """Exports a copy, whatever it is asked."""

    def __dlpack__(self, **options):
        capsule = self.array.copy().__dlpack__(max_version=(1, 0))
        head_of(capsule).flags |= IS_COPIED
        return capsule


class OpaqueArray(HostArray):
    """Its elements are handles, which DLPack has a type for and accy has not."""

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__()
        open_capsule(capsule, CAPSULE_NAME).contents.code = 3
        return capsule


class FutureArray(HostArray):
    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(max_version=(1, 0))
        head_of(capsule).major = 2
        return capsule


@functools.cache
def driver():
    """gpusim. Once it is loaded, it is also the libcuda.so.1 that accy finds."""
    library = c.CDLL(f"{os.environ['ACCY_TEST_GPUSIM']}/libcuda.so.1")
    context = c.c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


def cu(function, *arguments):
    words = (c.c_uint64(word) if isinstance(word, int) else word for word in arguments)
    assert getattr(driver(), function)(*words) == 0, function


def create(function, argument):
    handle = c.c_uint64()
    cu(function, c.byref(handle), argument)
    return handle.value


def new_stream():
    """One that is not ordered with the default stream."""
    return create("cuStreamCreate", 1)


def is_busy(stream):
    """gpusim runs no work until something waits for it."""
    return driver().cuStreamQuery(c.c_uint64(stream)) != 0


class GpuArray:
    """Row-major. The library does all its work on `GpuArray.stream`."""

    stream = None
    strides = None  # in bytes, of a GpuView

    def __init__(self, pointer, shape, dtype, owner=None):
        self.pointer, self.shape, self.dtype, self.owner = pointer, shape, dtype, owner
        self.asked_streams, self.exports, self.releases = [], [], []

    @classmethod
    def of(cls, array):
        """Its memory holds zeros until the library's stream has run."""
        pointer = create("cuMemAlloc_v2", array.nbytes)
        cu("cuMemsetD8_v2", pointer, 0, array.nbytes)
        cu("cuCtxSynchronize")
        cu("cuMemcpyHtoDAsync_v2", pointer, array.ctypes.data, array.nbytes, cls.stream)
        return cls(pointer, array.shape, array.dtype, array)

    @classmethod
    def from_dlpack(cls, other):
        assert other.__dlpack_device__() == (CUDA, 0)
        capsule = other.__dlpack__(stream=cls.stream)
        tensor = open_capsule(capsule, CAPSULE_NAME).contents
        kind = next(kind for kind, code in TYPE_CODES.items() if code == tensor.code)
        shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
        dtype = np.dtype(f"{kind}{tensor.bits // 8}")
        return cls(tensor.data + tensor.byte_offset, shape, dtype, capsule)

    def numpy(self):
        """Waits for the library's stream, and for no other."""
        array = np.empty(self.shape, self.dtype)
        cu("cuMemcpyDtoHAsync_v2", array.ctypes.data, self.pointer, array.nbytes, self.stream)
        cu("cuStreamSynchronize", self.stream)
        return array

    def order_before(self, stream):
        event = create("cuEventCreate", 0)
        cu("cuEventRecord", event, self.stream)
        cu("cuStreamWaitEvent", stream, event, 0)

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        self.asked_streams.append(stream)
        self.order_before(stream)
        tensor = ManagedTensor(
            data=self.pointer - 64,
            byte_offset=64,
            device_type=CUDA,
            ndim=len(self.shape),
            code=TYPE_CODES[self.dtype.kind],
            bits=8 * self.dtype.itemsize,
            lanes=1,
            shape=(c.c_int64 * len(self.shape))(*self.shape),
            deleter=Deleter(self.releases.append),
        )
        if self.strides:
            steps = [stride // self.dtype.itemsize for stride in self.strides]
            tensor.strides = (c.c_int64 * len(steps))(*steps)
        self.exports.append(tensor)
        return new_capsule(c.addressof(tensor), CAPSULE_NAME, None)


class GpuView(GpuArray):
    """Has NumPy's views, which NumPy works out on an array that it never reads."""

    exported = []  # noqa: RUF012 (kept for good, since a consumer may outlive any of them)

    def __dlpack__(self, **options):
        self.exported.append(self)
        return super().__dlpack__(**options)

    def viewed(self, how):
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        interface = layout | {"data": (self.pointer, False), "version": 3}
        seen = how(np.asarray(SimpleNamespace(__array_interface__=interface)))
        view = GpuView(seen.ctypes.data, seen.shape, seen.dtype, self)
        view.strides = seen.strides
        return view

    def __getitem__(self, key):
        return self.viewed(lambda array: array[key])

    def reshape(self, *shape):
        return self.viewed(lambda array: array.reshape(shape, copy=False))

    def swapaxes(self, first, second):
        return self.viewed(lambda array: array.swapaxes(first, second))

    def view(self, dtype):
        return self.viewed(lambda array: array.view(dtype))

    @property
    def T(self):
        return self.viewed(np.transpose)

    def item(self):
        return self.numpy().item()
