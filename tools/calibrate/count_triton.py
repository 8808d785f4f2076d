"""Runs one bf16 product of Triton's, for counts.py. Arguments: ARCH TMA, the tile, then M N K."""

import sys

from run_triton import Case, Driver, is_right

if __name__ == "__main__":
    arch, tma, tile_m, tile_n, tile_k, m, n, k = map(int, sys.argv[1:])
    warps = 8 if tile_m * tile_n > 128 * 128 else 4
    tile = (tile_m, tile_n, tile_k)
    odd = any(size % 16 for size in (m, n, k))
    case = Case(arch, "bf16", tile=tile, warps=warps, tma=bool(tma), result="bf16", odd=odd)
    sys.exit(0 if is_right(Driver(), case, m, n, k) else "Triton's result is wrong")
