"""Compares the machine code of accy's default kernels with CUTLASS's and CUB's."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import nvrtc
from context import HERE, Context, ProgramError, digest, print_table, replacing
from counts import CUB_PROBLEMS, product
from executed import executed
from machine_code import TENSOR_OPCODES, Code, Kernel, bank_conflicts, count, disassemble
from problems import chosen_candidates
from third_parties import cutlass_options, nvcc_cubin, nvcc_program

MOST_RATIO = 1.1
MOST_CONFLICTS = 0.03
MOST_FUNCTION_INSTRUCTIONS = 35
SIDE = 4096


@dataclass(frozen=True)
class Figure:
    profile: str
    subject: str
    measure: str
    ours: float
    limit: float
    peer: float | None = None

    def cells(self) -> list[str]:
        beside = [f"{self.peer:.2f}", f"{self.ours / self.peer:.2f}"] if self.peer else ["", ""]
        verdict = [f"{self.limit:.2f}", "MISSED" * (self.ours > self.limit)]
        return [self.profile, self.subject, self.measure, f"{self.ours:.2f}", *beside, *verdict]


def beside(profile: str, subject: str, measure: str, ours: float, peer: float) -> Figure:
    return Figure(profile, subject, measure, ours, MOST_RATIO * peer, peer)


def our_kernel(context: Context, profile: str, call: str, *flags: str) -> Kernel:
    words = ["compile", *call.split(), *flags, "--arch", profile, "--emit", "source"]
    (part,) = context.ask_accy(*words)["parts"]
    return disassemble(nvrtc.own(context).compile(part["code"], profile).cubin)[0]


def cutlass_loop(context: Context, profile: str, candidate: str) -> Code | None:
    """With the candidate's tile and the depth of its stages, if CUTLASS can have those."""
    tile = re.fullmatch(r"(\w+)_(64|128)x(64|128|256)(?:x(\d+)|_k(\d+)_s\d+)", candidate)
    if not tile:
        return None
    kind = {"tiled": "THREAD", "mma": "WARP", "wgmma": "WARPGROUP"}[tile[1]]
    depth = int(tile[4] or 16 * int(tile[5]))
    options = cutlass_options(kind, int(tile[2]), int(tile[3]), depth)
    cubin = nvcc_cubin(context, "count_cutlass", profile + "a" * (kind == "WARPGROUP"), *options)
    return disassemble(cubin.read_bytes())[0].main_loop()


def per_multiply(loop: Code) -> dict[str, float]:
    multiplies = count(loop, *TENSOR_OPCODES) or count(loop, "FFMA")
    stalls = sum(instruction.stall for instruction in loop)
    return {"instructions": len(loop) / multiplies, "stall cycles": stalls / multiplies}


def matmul_figures(context: Context, profile: str, dtype: str) -> Iterator[Figure]:
    call = product(dtype, SIDE, SIDE)
    for candidate in chosen_candidates(context, profile, call):
        if ("mma" in candidate) != (dtype == "bf16") or not re.search("mma|tiled", candidate):
            continue
        subject = f"{dtype} `{candidate}`"
        if theirs := cutlass_loop(context, profile, candidate):
            ours = our_kernel(context, profile, call, "--kernel", candidate).main_loop()
            for name, figure in per_multiply(ours).items():
                peer = per_multiply(theirs)[name]
                yield beside(profile, subject, f"{name} a multiply", figure, peer)
        elif not context.kernel:
            raise ProgramError(f"CUTLASS has no kernel like the default, {candidate}")
        if dtype == "f32" and not candidate.endswith("_split"):
            shares = []
            for orders in itertools.product([True, False], repeat=2):
                ordered = product(dtype, SIDE, SIDE, *orders)
                loop = our_kernel(context, profile, ordered, "--kernel", candidate).main_loop()
                shares.append(bank_conflicts(loop) / count(loop, "FFMA"))
            measure = "% of FFMAs with a bank conflict, in the worst order"
            yield Figure(profile, subject, measure, 100 * max(shares), 100 * MOST_CONFLICTS)


def cub_executed(context: Context, profile: str, job: str, items: str) -> dict[str, int]:
    program = nvcc_program(context, "count_cub", profile, f"-DJOB={job}")
    method = [(HERE / name).read_text() for name in ["executed.py", "machine_code.py"]]
    file = context.cache / f"executed_{digest(program.name, items, *method)}.json"
    if not file.exists():
        with replacing(file) as fresh:
            fresh.write_text(json.dumps(executed(context, profile, [program, items])))
    return dict(json.loads(file.read_text()))


def cub_figures(context: Context, profile: str) -> Iterator[Figure]:
    """A sort is judged by its passes, without the histogram."""
    for call, full, small, job in CUB_PROBLEMS:
        family = call.split()[0]
        if not context.wants(family) or "x" in small:
            continue
        for candidate in chosen_candidates(context, profile, call.format(full)):
            command = context.run_command(call.format(small), candidate, context.folder)
            both = executed(context, profile, command), cub_executed(context, profile, job, small)
            wanted = "onesweep" if family == "sort" else "scan"
            ours, theirs = (
                32 * sum(n for name, n in each.items() if wanted in name.lower()) / int(small)
                for each in both
            )
            if ours == 0:
                raise ProgramError(f"{candidate} launches no {wanted} kernel")
            subject = f"{job.replace('_', ' ')} `{candidate}`"
            yield beside(profile, subject, "instructions an item", ours, theirs)


def function_figures(context: Context, profile: str) -> Iterator[Figure]:
    """What each adds to a kernel, over all its branches, for each element in the kernel's text."""

    def code_of(expression: str) -> Code:
        kernel = our_kernel(context, profile, f"map f32:{2**24} --expression {expression}")
        return [instruction for block in kernel.blocks() for instruction in block]

    plain = code_of("e0+1")
    for name in ["gelu", "silu", "exp"]:
        added = (len(code_of(f"{name}(e0+1)")) - len(plain)) / count(plain, "FADD")
        measure = "instructions an element"
        yield Figure(profile, f"f32 `{name}`", measure, added, MOST_FUNCTION_INSTRUCTIONS)


def figures(context: Context) -> Iterator[Figure]:
    for profile in context.profiles(["sm_90", "sm_80"]) if context.wants("matmul") else []:
        for dtype in ["bf16", "f32"]:
            yield from matmul_figures(context, profile, dtype)
    for profile in context.profiles(["sm_90"]):
        yield from cub_figures(context, profile)
        if context.wants("map") and not context.kernel:
            yield from function_figures(context, profile)


def run(context: Context) -> bool:
    context.toolkit_program("nvcc")
    found = list(figures(context))
    if not found:
        raise ProgramError("no kernel passes the filters")
    header = ["profile", "kernel", "measure", "ours", "peer's", "ratio", "limit", ""]
    print_table(header, [figure.cells() for figure in found])
    return all(figure.ours <= figure.limit for figure in found)
