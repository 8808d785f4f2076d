"""Compiles Triton's matrix products without a GPU and runs their PTX, unmodified, on gpusim.

The inputs are small integers, so each result must equal NumPy's exactly. With the arguments
ARCH TMA, a tile, and M N K, it runs that one product in bf16, for counts.py.
"""

import ctypes
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton_kernels import descriptor_matmul, pointer_matmul

M, N, K = 144, 176, 208  # not multiples of the tiles
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
STORAGE = {"fp16": np.float16, "fp32": np.float32, "fp64": np.float64, "i8": np.int8}
STORAGE |= {"i32": np.int32}
SUM_TYPES = {"fp16": tl.float16, "fp32": tl.float32, "fp64": tl.float64, "i32": tl.int32}
# cuda.h's unsigned integer types, by size. A copy does not look at the bits.
TENSOR_MAP_TYPES = {1: 0, 2: 1, 4: 2}


@dataclass(frozen=True)
class Case:
    arch: int
    element: str
    total: str = "fp32"
    a_transposed: bool = False
    b_transposed: bool = False
    tile: tuple[int, int, int] = (64, 64, 32)
    warps: int = 4
    tma: bool = False
    negate_a: bool = False
    result: str = ""  # the type of c, if not `total`
    odd: bool = False  # whether m, n or k may be no multiple of 16


def cases() -> Iterator[Case]:
    for a, b in itertools.product([False, True], repeat=2):
        yield Case(80, "fp16", "fp32", a, b)
        yield Case(90, "bf16", "fp32", a, b)
        # Rows of 32, 64 and 128 bytes, which are the three swizzles.
        for tile in [(64, 16, 16), (64, 32, 32), (128, 128, 64)]:
            yield Case(90, "fp16", "fp32", a, b, tile, tma=True)
    for arch in [80, 90]:
        yield Case(arch, "bf16", tile=(128, 128, 64), warps=8)
        yield Case(arch, "fp16", "fp16")
        yield Case(arch, "fp32", b_transposed=True)
        yield Case(arch, "fp32")
        yield Case(arch, "i8", "i32", b_transposed=True, tile=(64, 64, 64))
        yield Case(arch, "fp64", "fp64", tile=(32, 32, 16))
    yield Case(75, "fp16")
    yield Case(90, "fp16", negate_a=True)
    yield Case(90, "fp16", tile=(64, 8, 32))
    yield Case(90, "bf16", tile=(128, 256, 32), warps=8, tma=True)
    yield Case(90, "fp32", b_transposed=True, tma=True)
    yield Case(90, "i8", "i32", b_transposed=True, tile=(64, 64, 128), tma=True)


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        context = ctypes.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self.library, name)(*arguments):
            self.library.gpusimRecover()
            raise RuntimeError(f"{name} returned {code}")

    def upload(self, array: NDArray[Any]) -> ctypes.c_uint64:
        address = ctypes.c_uint64()
        size = ctypes.c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", ctypes.byref(address), size)
        self.call("cuMemcpyHtoD_v2", address, array.tobytes(), size)
        return address

    def descriptor(self, array: NDArray[Any], address: Any, layout: dict[str, Any]) -> list[Any]:
        """The five parameters that Triton makes of one tensor descriptor."""
        room = ctypes.create_string_buffer(256)
        tensor_map = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 128)
        rows, columns = array.shape
        self.call(
            "cuTensorMapEncodeTiled",
            tensor_map,
            TENSOR_MAP_TYPES[array.itemsize],
            2,
            address,
            (ctypes.c_uint64 * 2)(columns, rows),
            ctypes.byref(ctypes.c_uint64(columns * array.itemsize)),
            (ctypes.c_uint32 * 2)(*reversed(layout["block_size"])),
            (ctypes.c_uint32 * 2)(1, 1),
            *(0, layout["swizzle"], 0, 0),
        )
        shape = [ctypes.c_int32(rows), ctypes.c_int32(columns)]
        return [tensor_map, *shape, ctypes.c_int64(columns), ctypes.c_int64(1)]

    def launch(self, kernel: Any, grid: tuple[int, int], arguments: list[Any]) -> None:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), kernel.asm["ptx"].encode())
        self.call("cuModuleGetFunction", ctypes.byref(function), module, kernel.name.encode())
        shared = kernel.metadata.shared
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        arguments = [*arguments, ctypes.c_uint64(0), ctypes.c_uint64(0)]  # unused scratch buffers
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        block = (32 * kernel.metadata.num_warps, 1, 1)
        self.call("cuLaunchKernel", function, *grid, 1, *block, shared, None, pointers, None)


def compile_case(case: Case) -> Any:
    m, n, k = case.tile
    result = case.result or case.total
    constants = {"a_transposed": case.a_transposed, "b_transposed": case.b_transposed}
    options: dict[str, Any] = {"tile_m": m, "tile_n": n, "tile_k": k}
    options |= constants | {"sum_type": SUM_TYPES[case.total]}
    if case.tma:
        signature = {
            "a": f"tensordesc<{case.element}{[k, m] if case.a_transposed else [m, k]}>",
            "b": f"tensordesc<{case.element}{[n, k] if case.b_transposed else [k, n]}>",
            "c": f"tensordesc<{result}{[m, n]}>",
            "k": "i32",
        }
    else:
        signature = {"a": f"*{case.element}", "b": f"*{case.element}", "c": f"*{result}"}
        signature |= dict.fromkeys("mnk", "i32")
        options["negate_a"] = case.negate_a
    divisible = range(3 * case.tma, 3 if case.odd else len(signature))
    aligned = {(i,): [["tt.divisibility", 16]] for i in divisible}
    signature |= dict.fromkeys(options, "constexpr")
    return triton.compile(
        ASTSource(descriptor_matmul if case.tma else pointer_matmul, signature, options, aligned),
        target=GPUTarget("cuda", case.arch, 32),
        options={"num_warps": case.warps, "num_stages": 3, "ptx_version": 87},
    )


def stored(values: NDArray[Any], element: str) -> NDArray[Any]:
    if element == "bf16":
        bits = values.astype(np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)  # to nearest even
    return values.astype(STORAGE[element])


def is_right(driver: Driver, case: Case, m: int = M, n: int = N, k: int = K) -> bool:
    random = np.random.default_rng(1)
    a, b = random.integers(-3, 4, (m, k), np.int8), random.integers(-3, 4, (k, n), np.int8)
    arrays = [
        stored(a.T if case.a_transposed else a, case.element),
        stored(b.T if case.b_transposed else b, case.element),
        stored(np.full((m, n), 99), case.result or case.total),
    ]
    addresses = [driver.upload(array) for array in arrays]
    kernel = compile_case(case)
    arguments: list[Any] = [*addresses, ctypes.c_int32(m), ctypes.c_int32(n)]
    if case.tma:
        operands = zip(arrays, addresses, kernel.metadata.tensordesc_meta, strict=True)
        arguments = [part for operand in operands for part in driver.descriptor(*operand)]
    grid = (-(-m // case.tile[0]), -(-n // case.tile[1]))
    driver.launch(kernel, grid, [*arguments, ctypes.c_int32(k)])
    c = arrays[2]
    host = ctypes.c_void_p(c.ctypes.data)
    driver.call("cuMemcpyDtoH_v2", host, addresses[2], ctypes.c_size_t(c.nbytes))
    product = (-a if case.negate_a else a).astype(np.float64) @ b.astype(np.float64)
    return bool(np.array_equal(c, stored(product + 0.0, case.result or case.total)))


def run_one(arch: int, tma: int, tile_m: int, tile_n: int, tile_k: int, *sizes: int) -> str | None:
    warps = 8 if tile_m * tile_n > 128 * 128 else 4
    tile, odd = (tile_m, tile_n, tile_k), any(size % 16 for size in sizes)
    case = Case(arch, "bf16", tile=tile, warps=warps, tma=bool(tma), result="bf16", odd=odd)
    return None if is_right(Driver(), case, *sizes) else "Triton's result is wrong"


def run_all() -> int:
    driver = Driver()
    failures = 0
    for case in cases():
        try:
            right = is_right(driver, case)
        except RuntimeError as error:
            print(error)
            right = False
        print("ok    " if right else "FAILED", "Triton", case, flush=True)
        failures += not right
    return failures


if __name__ == "__main__":
    sys.exit(run_one(*map(int, sys.argv[1:])) if sys.argv[1:] else run_all())
