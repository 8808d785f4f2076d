"""Measures the CPU time of an uncached NVRTC compile of each of the benchmark's kernels."""

import math

import nvrtc
from context import Context, ProgramError, print_table
from problems import Part, distinct_parts, programs

LIMITS = {"matmul": 2.0, "syrk": 2.0, "herk": 2.0, "scan": 0.5, "sort": 0.5}
# Other load on the machine only ever adds time, so a kernel past its limit gets more tries.
TRIES = 3


def measure(context: Context, part: Part, limit: float) -> float:
    source = part.source(context)
    best = math.inf
    for _ in range(TRIES):
        product = nvrtc.own(context).compile(source, part.profile)
        if product.ptx != part.ptx:
            raise ProgramError(f"accy compiles {part.name} with other options than nvrtc.py")
        best = min(best, product.seconds)
        if best <= limit:
            break
    return best


def run(context: Context) -> bool:
    nvrtc.own(context).compile("__global__ void start() {}", "sm_80")  # NVRTC's own start
    rows = []
    times: dict[str, list[float]] = {}
    for part in distinct_parts(programs(context)):
        limit = LIMITS.get(part.problem.family, math.inf)
        seconds = measure(context, part, limit)
        times.setdefault(part.problem.family, []).append(seconds)
        rows.append([*part.cells(), f"{seconds:.2f}", "TOO SLOW" if seconds > limit else ""])
    print_table(["profile", "problem", "candidate", "kernel", "CPU seconds", "faults"], rows)
    summary = [
        [family, len(each), f"{min(each):.2f}", f"{max(each):.2f}", LIMITS.get(family, "none")]
        for family, each in times.items()
    ]
    print_table(["family", "kernels", "fastest, s", "slowest, s", "limit, s"], summary)
    return not any(row[-1] for row in rows)
