"""Matrix products for Triton to compile. It chooses every layout, fence and barrier."""

# Triton reads the annotations, and gives meaning to constexpr alone.
# mypy: ignore-errors
import triton
import triton.language as tl


@triton.jit
def pointer_matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    a_transposed: tl.constexpr,
    b_transposed: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    sum_type: tl.constexpr,
    negate_a: tl.constexpr,
):
    rows = tl.program_id(0) * tile_m + tl.arange(0, tile_m)[:, None]
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)[None, :]
    total = tl.zeros((tile_m, tile_n), sum_type)
    for start in range(0, k, tile_k):
        across = start + tl.arange(0, tile_k)[None, :]
        down = start + tl.arange(0, tile_k)[:, None]
        a_at = across * m + rows if a_transposed else rows * k + across
        b_at = columns * k + down if b_transposed else down * n + columns
        left = tl.load(a + a_at, mask=(rows < m) & (across < k), other=0)
        right = tl.load(b + b_at, mask=(columns < n) & (down < k), other=0)
        if negate_a:  # makes wgmma take its left operand from registers
            left = -left
        total = tl.dot(left, right, total, out_dtype=sum_type)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def descriptor_matmul(
    a,
    b,
    c,
    k,
    a_transposed: tl.constexpr,
    b_transposed: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    sum_type: tl.constexpr,
):
    row = tl.program_id(0) * tile_m
    column = tl.program_id(1) * tile_n
    total = tl.zeros((tile_m, tile_n), sum_type)
    for start in range(0, k, tile_k):
        left = a.load([start, row]).T if a_transposed else a.load([row, start])
        right = b.load([column, start]).T if b_transposed else b.load([start, column])
        total = tl.dot(left, right, total, out_dtype=sum_type)
    c.store([row, column], total)
