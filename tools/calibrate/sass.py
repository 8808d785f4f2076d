"""Compares the machine code of accy's default kernels with CUTLASS's, CUB's and Triton's."""

import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import nvrtc
from context import HERE, Context, ProgramError, digest, print_table, remembered
from counts import CUB_PROBLEMS, product
from executed import executed
from machine_code import TENSOR_OPCODES, Code, Kernel, bank_conflicts, count, disassemble
from problems import chosen_candidates
from third_parties import cutlass_options, nvcc_cubin, nvcc_program

MOST_RATIO = 1.1
MOST_CONFLICTS = 0.03
MOST_FUNCTION_INSTRUCTIONS = 35
SIDE = 4096
# The activations, their rows, the weights, a candidate, and the most instructions for a weight. No
# peer has these formats, so each limit is a tenth over what the kernel took when it was written.
LAYERS = [
    ("f32", 1, "q4_0", "weights_1x128", 9.5),
    ("f32", 1, "q4_k", "weights_1x128", 11.5),
    ("f16", 16, "q4_0", "weights_mma_16x128", 8.4),
    ("f16", 512, "q8_0", "weights_mma_64x128", 8.6),
    ("bf16", 512, "q4_k", "weights_mma_64x128", 14.3),
]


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


def our_source(context: Context, profile: str, call: str, *flags: str) -> str:
    words = ["compile", *call.split(), *flags, "--arch", profile, "--emit", "source"]
    (part,) = context.ask_accy(*words)["parts"]
    return str(part["code"])


def constants_in(source: str) -> dict[str, int]:
    return {name: int(n) for name, n in re.findall(r"(k\w+)\{(\d+)\}", source)}


def assembled(context: Context, profile: str, source: str) -> Kernel:
    return disassemble(nvrtc.own(context).compile(source, profile).cubin)[0]


def cutlass_kernel(context: Context, profile: str, candidate: str) -> Kernel | None:
    """With the candidate's tile and the depth of its stages, if CUTLASS can have those."""
    tile = re.fullmatch(r"(\w+)_(64|128)x(64|128|256)(?:x(\d+)|_k(\d+)_s\d+)", candidate)
    if not tile:
        return None
    kind = {"tiled": "THREAD", "mma": "WARP", "wgmma": "WARPGROUP"}[tile[1]]
    depth = int(tile[4] or 16 * int(tile[5]))
    options = cutlass_options(kind, int(tile[2]), int(tile[3]), depth)
    cubin = nvcc_cubin(context, "count_cutlass", profile + "a" * (kind == "WARPGROUP"), *options)
    return disassemble(cubin.read_bytes())[0]


def our_stage(context: Context, profile: str, call: str, candidate: str) -> Code:
    """What a warp runs for each stage: the main loop, with every turn of the loop within it."""
    source = our_source(context, profile, call, "--kernel", candidate)
    kernel = assembled(context, profile, source)
    constants = constants_in(source)
    turns = constants["kDepth"] // constants["kUnrolledDepths"] if "tiled" in candidate else 1
    return [*kernel.main_loop(), *list(kernel.busiest_loop({"FFMA"})) * (turns - 1)]


def per_multiply(loop: Code) -> dict[str, float]:
    multiplies = count(loop, *TENSOR_OPCODES) or count(loop, "FFMA")
    stalls = sum(instruction.stall for instruction in loop)
    return {"instructions": len(loop) / multiplies, "stall cycles": stalls / multiplies}


def matmul_figures(context: Context, profile: str, dtype: str) -> Iterator[Figure]:
    """A c64 product runs f32's tiles, and so has the same peer."""
    call = product(dtype, SIDE, SIDE)
    on_fma = dtype != "bf16"
    for candidate in chosen_candidates(context, profile, call):
        suits = ("mma" in candidate) != on_fma
        theirs = cutlass_kernel(context, profile, candidate) if suits else None
        if theirs is None:
            if context.kernel:
                continue
            raise ProgramError(f"CUTLASS has no kernel like the default for {dtype}, {candidate}")
        subject = f"{dtype} `{candidate}`"
        stages = [
            our_stage(context, profile, product(dtype, SIDE, SIDE, *orders), candidate)
            for orders in itertools.product([True, False] if on_fma else [True], repeat=2)
        ]
        peer = per_multiply(theirs.main_loop())
        for name, ours in per_multiply(stages[0]).items():
            yield beside(profile, subject, f"{name} a multiply", ours, peer[name])
        if on_fma:
            share = max(bank_conflicts(stage) / count(stage, "FFMA") for stage in stages)
            measure = "% of FFMAs with a bank conflict, in the worst order"
            yield Figure(profile, subject, measure, 100 * share, 100 * MOST_CONFLICTS)


def weight_figures(context: Context, profile: str) -> Iterator[Figure]:
    for dtype, rows, weights, candidate, limit in LAYERS:
        if context.kernel not in candidate:
            continue
        call = f"matmul {dtype}:{rows}x{SIDE} {weights}:{SIDE}x{SIDE}@1,{SIDE}"
        source = our_source(context, profile, call, "--kernel", candidate)
        kernel, constants = assembled(context, profile, source), constants_in(source)
        if not any(each.opcode == "LDGSTS" and each.name.endswith(".128") for each in kernel.code):
            raise ProgramError(f"{candidate} does not copy 16 bytes at once for: {call}")
        decoded = 32 * constants["kUnrolledRuns"] * constants["kColumns"] / constants["kThreads"]
        subject = f"{dtype} by {weights} `{candidate}`"
        each_weight = len(kernel.main_loop()) / decoded
        yield Figure(profile, subject, "instructions a weight", each_weight, limit)


def attention_figures(context: Context, features: int) -> Iterator[Figure]:
    """The loops over unmasked keys, with equal tiles. After sm_80, Triton takes to wgmma."""
    call = "attention" + f" f16:32x{SIDE}x{features}" * 3
    for candidate in chosen_candidates(context, "sm_80", call):
        if "mma" not in candidate:
            if context.kernel:
                continue
            raise ProgramError(f"{candidate} leaves the tensor cores idle for: {call}")
        source = our_source(context, "sm_80", call, "--kernel", candidate)
        constants = constants_in(source)
        rows, keys, warps = constants["kRows"], constants["kTileKeys"], constants["kThreads"] // 32
        cubin = context.folder / "attention_peer.cubin"
        peer = [sys.executable, "-B", HERE / "attention_peer.py"]
        context.must_run([*peer, rows, keys, features, warps, cubin])
        loops = [
            min(kernel.innermost_loops(TENSOR_OPCODES), key=len)
            for kernel in [assembled(context, "sm_80", source), disassemble(cubin.read_bytes())[0]]
        ]
        subject = f"f16 attention of {features} features `{candidate}`"
        stalls = (sum(instruction.stall for instruction in loop) for loop in loops)
        yield beside("sm_80", subject, "instructions a tile", *map(len, loops))
        yield beside("sm_80", subject, "stall cycles a tile", *stalls)


def cub_executed(context: Context, profile: str, job: str, items: str) -> dict[str, int]:
    program = nvcc_program(context, "count_cub", profile, f"-DJOB={job}")
    method = [(HERE / name).read_text() for name in ["executed.py", "machine_code.py"]]
    file = context.cache / f"executed_{digest(program.name, items, *method)}.json"
    return dict(remembered(file, lambda: executed(context, profile, [program, items])))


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
        source = our_source(context, profile, f"map f32:{2**24} --expression {expression}")
        return list(itertools.chain(*assembled(context, profile, source).blocks()))

    plain = code_of("e0+1")
    for name in ["gelu", "silu", "exp"]:
        added = (len(code_of(f"{name}(e0+1)")) - len(plain)) / count(plain, "FADD")
        measure = "instructions an element"
        yield Figure(profile, f"f32 `{name}`", measure, added, MOST_FUNCTION_INSTRUCTIONS)


def figures(context: Context) -> Iterator[Figure]:
    for profile in context.profiles(["sm_90", "sm_80"]) if context.wants("matmul") else []:
        for dtype in ["bf16", "f32", "c64"]:
            yield from matmul_figures(context, profile, dtype)
        yield from weight_figures(context, profile)
    if context.wants("attention") and "sm_80" in context.profiles(["sm_80"]):
        for features in [64, 128]:
            yield from attention_figures(context, features)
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
