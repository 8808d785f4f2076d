"""The benchmark's CUDA problems at full size, and the kernels that they compile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from context import Context, ProgramError

PROFILES = ["sm_90", "sm_80"]


@dataclass(frozen=True)
class Problem:
    call: str  # as `accy explain` takes it

    @property
    def family(self) -> str:
        return self.call.split()[0]


@dataclass(frozen=True)
class Part:
    """One kernel of a candidate."""

    profile: str
    problem: Problem
    candidate: str
    number: int
    name: str
    ptx: str

    def cells(self) -> list[str]:
        kernel = self.name.rpartition("cuda_")[2]
        return [self.profile, f"`{self.problem.call}`", f"`{self.candidate}`", kernel]

    def source(self, context: Context) -> str:
        parts = compiled(context, self.profile, self.problem, self.candidate, "source")
        return str(parts[self.number]["code"])


def problems() -> Iterator[Problem]:
    for n in [2048, 4096, 8192]:
        yield Problem(f"matmul bf16:{n}x{n} bf16:{n}x{n}")
        yield Problem(f"matmul f32:{n}x{n} f32:{n}x{n}")
    for m in [1, 16, 128]:
        yield Problem(f"matmul bf16:{m}x4096 bf16:4096x4096")
    yield Problem("matmul bf16:32x768 bf16:768x50257")
    yield Problem("matmul bf16:32x768 bf16:768x50257@1,768")
    yield Problem("matmul bf16:4095x4093 bf16:4093x4097")
    yield Problem("matmul bf16:128x262144 bf16:262144x128")
    yield Problem("matmul bf16:4096x32x32 bf16:4096x32x32")
    # One for each other kind of tensor-core instruction.
    yield Problem("matmul i8:4096x4096 i8:4096x4096@1,4096 --dtype i32")
    yield Problem("matmul f32:4096x4096 f32:4096x4096@1,4096 --tf32")
    yield Problem("matmul f64:4096x4096 f64:4096x4096")
    for dtype in ["i8", "f16", "i32", "f32", "i64"]:
        for power in [20, 24, 28]:
            yield Problem(f"scan {dtype}:{2**power} --dtype {dtype}")
    for axis in [0, 1]:
        yield Problem(f"scan f32:4096x4096 --axis {axis}")
    yield Problem(f"scan f32:{2**24} --combine prod")
    for power in [16, 20, 24, 28]:
        for dtype in ["u32", "f32", "u64"]:
            yield Problem(f"sort {dtype}:{2**power}")
        yield Problem(f"sort u32:{2**power} u32:{2**power}")
    yield Problem(f"sort u32:{2**20}x32")
    yield Problem(f"sort u32:{2**14}x1024")
    yield Problem("topk f32:64x50257 --k 50")
    yield Problem(f"topk f32:{2**24} --k 10")
    for dtype in ["f32", "bf16"]:
        for n in [32, 64, 128]:
            yield Problem(f"syrk {dtype}:4096x{n}x256")
        yield Problem(f"syrk {dtype}:4096x4096")
    for dtype in ["c64", "c128"]:
        yield Problem(f"matmul {dtype}:2048x2048 {dtype}:2048x2048")
    yield Problem("matmul c64:1x4096 c64:4096x4096")
    yield Problem("herk c64:4096x32x256")
    yield Problem("herk c64:2048x2048")


def default_candidates(chosen: str, ranked: list[str]) -> list[str]:
    """The choice and the best. Where a wgmma kernel fails its check, the next best runs."""
    fallback = next(name for name in ranked if "wgmma" not in name)
    return list(dict.fromkeys([chosen, ranked[0], fallback]))


def ranking(context: Context, profile: str, call: str) -> tuple[str, list[str]]:
    """The choice, and all that fit, with the best first."""
    plan = context.ask_accy("explain", *call.split(), "--arch", profile)
    return plan["kernel"], [candidate["name"] for candidate in plan["candidates"]]


def chosen_candidates(context: Context, profile: str, call: str) -> list[str]:
    """The defaults, or else all that fit and pass the filter on names."""
    chosen, ranked = ranking(context, profile, call)
    if context.kernel:
        return [name for name in ranked if context.kernel in name]
    return default_candidates(chosen, ranked)


def compiled(context: Context, profile: str, problem: Problem, candidate: str, form: str) -> Any:
    words = ["compile", *problem.call.split(), "--arch", profile, "--kernel", candidate]
    return context.ask_accy(*words, "--emit", form)["parts"]


def uses(context: Context, profile: str) -> Iterator[tuple[Problem, str]]:
    """The defaults for each problem, and each wgmma candidate on the first that it fits.

    With a filter on names, every candidate that passes it is treated like a wgmma one.
    """
    wanted = context.kernel or "wgmma"
    listed: set[tuple[str, str]] = set()
    used: set[tuple[str, str]] = set()
    for problem in problems():
        if not context.wants(problem.family):
            continue
        plan = context.ask_accy("explain", *problem.call.split(), "--arch", profile)
        fit = [candidate["name"] for candidate in plan["candidates"]]
        unfit = [candidate["name"] for candidate in plan["unfit"]]
        listed |= {(problem.family, name) for name in unfit if "wgmma" in name and wanted in name}
        for name in fit:
            first = name in default_candidates(plan["kernel"], fit) and context.kernel in name
            if first or (wanted in name and (problem.family, name) not in used):
                used.add((problem.family, name))
                yield problem, name
    if profile == "sm_90" and listed - used:
        raise ProgramError(f"no problem fits {sorted(listed - used)}: add one to {__file__}")


def programs(context: Context) -> list[list[Part]]:
    """The kernels of each use."""

    def compile_use(use: tuple[str, Problem, str]) -> list[Part]:
        found = enumerate(compiled(context, *use, "ptx"))
        return [Part(*use, number, part["name"], part["code"]) for number, part in found]

    every_use = [(p, *use) for p in context.profiles(PROFILES) for use in uses(context, p)]
    if not every_use:
        raise ProgramError("no kernel passes the filters")
    return context.map(compile_use, every_use)


def distinct_parts(groups: list[list[Part]]) -> list[Part]:
    """Each once, with the first problem that uses it."""
    distinct: dict[str, Part] = {}
    for group in groups:
        for part in group:
            distinct.setdefault(part.ptx, part)
    return list(distinct.values())
