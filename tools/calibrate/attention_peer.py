"""Attention for Triton to compile, for sass.py. Arguments: ROWS KEYS FEATURES WARPS FILE.

It checks the kernel on gpusim, and writes its cubin for sm_80 to the file. The kernel is the usual
one, with a running peak and total, and has nothing that the loop over unmasked keys does not need.
"""

# Triton reads the annotations, and gives meaning to constexpr alone.
# mypy: ignore-errors
import ctypes
import sys
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from run_triton import Driver
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def attention(
    q, k, v, out, keys, scale, rows: tl.constexpr, tile: tl.constexpr, features: tl.constexpr
):
    across = tl.arange(0, features)[None, :]
    own = (tl.program_id(0) * rows + tl.arange(0, rows))[:, None] * features + across
    queries = tl.load(q + own)
    peak = tl.full((rows,), -float("inf"), tl.float32)
    total = tl.zeros((rows,), tl.float32)
    sums = tl.zeros((rows, features), tl.float32)
    for first in range(0, keys, tile):
        at = (first + tl.arange(0, tile))[:, None] * features + across
        dots = tl.dot(queries, tl.trans(tl.load(k + at)))
        top = tl.maximum(peak, tl.max(dots, 1) * scale)
        weights = tl.exp2(dots * scale - top[:, None])
        decay = tl.exp2(peak - top)
        total = total * decay + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + at), sums * decay[:, None])
        peak = top
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def is_right(kernel, rows, keys, features):
    random = np.random.default_rng(1)
    q, k, v, out = (random.normal(size=(n, features)).astype("e") for n in [rows, keys, keys, rows])
    driver = Driver()
    addresses = [driver.upload(array) for array in (q, k, v, out)]
    driver.launch(kernel, (1, 1), [*addresses, ctypes.c_int32(keys), ctypes.c_float(0.25)])
    host = ctypes.c_void_p(out.ctypes.data)
    driver.call("cuMemcpyDtoH_v2", host, addresses[3], ctypes.c_size_t(out.nbytes))
    weights = np.exp2(q.astype(float) @ k.astype(float).T / 4)
    return np.allclose(out, weights @ v / weights.sum(1, keepdims=True), rtol=0, atol=4e-3)


if __name__ == "__main__":
    rows, tile, features, warps = map(int, sys.argv[1:5])
    constants = {"rows": rows, "tile": tile, "features": features}
    signature = dict.fromkeys(["q", "k", "v", "out"], "*fp16") | {"keys": "i32", "scale": "fp32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(5)}
    kernel = triton.compile(
        ASTSource(attention, signature | dict.fromkeys(constants, "constexpr"), constants, aligned),
        target=GPUTarget("cuda", 80, 32),
        options={"num_warps": warps, "num_stages": 2, "ptx_version": 87},
    )
    if not is_right(kernel, rows, 3 * tile, features):
        sys.exit("Triton's result is wrong")
    Path(sys.argv[5]).write_bytes(kernel.asm["cubin"])
