"""Times warm calls on small arrays beside NumPy's. Fails if one costs more than twice as much."""

import statistics
import sys
import timeit

import accy
import numpy as np

LIMIT = 2.0
ROUNDS = 401
CALLS = 50

PAIRS = [
    ("matmul(a, a)", "matmul(a, a)"),
    ("matmul(a, a, out=c)", "matmul(a, a, out=c)"),
    ("matmul(a, wide)", "matmul(a, wide)"),
    ("syrk(a)", "matmul(a, a.T)"),
    ("einsum('ij,jk', a, a)", "einsum('ij,jk', a, a)"),
    ("einsum('ij,jk,kl', a, a, a)", "einsum('ij,jk,kl', a, a, a)"),
    ("tensordot(a, a, 1)", "tensordot(a, a, 1)"),
    ("sort(v)", "sort(v)"),
    ("argsort(v)", "argsort(v)"),
    ("topk(v, 3)", "argpartition(v, -3)"),
    ("cumsum(v)", "cumsum(v)"),
    ("cumsum(a)", "cumsum(a)"),
    ("scan(v, combine='max')", "maximum.accumulate(v)"),
    ("sum(a, axis=1)", "sum(a, axis=1)"),
    ("segment_sum(v, offsets)", "add.reduceat(v, starts)"),
    ("take(v, starts)", "take(v, starts)"),
    ("compact(v, mask)", "compress(mask, v)"),
    ("map('e0 + e1', v, v)", "add(v, v)"),
    ("map('e0 * e1', v, 2.0)", "multiply(v, 2.0)"),
    ("copy(v)", "copy(v)"),
]


def main() -> int:
    random = np.random.default_rng(0)
    a, v = random.random((4, 4), np.float32), random.random(16, np.float32)
    offsets = np.array([0, 3, 9, 16])
    names = {"accy": accy, "np": np, "a": a, "v": v, "c": a.copy(), "wide": a.astype(np.float64)}
    names |= {"offsets": offsets, "starts": offsets[:-1], "mask": v > 0.5}

    print(f"NumPy {np.__version__}; a is 4x4 and v has 16 elements, both float32; wide is float64")
    print(f"{'accy':28} {'ns':>5}   {'NumPy':28} {'ns':>5}  ratio")
    ratios = []
    for ours, theirs in PAIRS:
        timers = [timeit.Timer(call, globals=names) for call in (f"accy.{ours}", f"np.{theirs}")]
        # In turns, so that a drifting clock favours neither. The first round compiles.
        rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS + 1)][1:]
        ours_ns, theirs_ns = (statistics.median(t) / CALLS * 1e9 for t in zip(*rounds, strict=True))
        ratios.append(ours_ns / theirs_ns)
        print(f"{ours:28} {ours_ns:5.0f}   {theirs:28} {theirs_ns:5.0f}  {ratios[-1]:5.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
