"""Compiles accy's kernels with several releases of NVRTC, and judges the cubins that they make.

A kernel's report is kept under a digest of its source, target and compiler, so a run that is
stopped, or follows a change, compiles only what is new.
"""

import functools
import itertools
import random
import re
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import nvrtc
from calls import CALLS, ONCE_SPILLED, needs_tensor_cores
from candidates import OLDEST_AND_NEWEST, newest_candidates
from context import MOST_SECONDS, Context, ProgramError, digest, print_table, remembered
from machine_code import LOCAL_OPCODES, TENSOR_OPCODES, count, disassemble
from problems import default_candidates

PROFILES = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120"]
# Raise it when a report would come out differently for the same kernel.
REPORT_VERSION = "3"
ANGLE_REDUCTION_BYTES = 40
# A sample takes each call's default kernels, and this many of its others.
OTHERS_SAMPLED = 2
# The families with the most kernels, and the least room in their registers, are drawn more often.
WEIGHTS = {"matmul": 12, "syrk": 3, "sort": 3, "argsort": 2, "scan": 2}
COMPILED_AT_ONCE = 32


@dataclass(frozen=True)
class Use:
    """A kernel as one call's candidate launches it, and the NVRTC that is to compile it."""

    library: Path
    profile: str
    call: str
    candidate: str
    is_default: bool
    name: str
    source: str

    @functools.cached_property
    def key(self) -> str:
        compiler = nvrtc.load(self.library)
        size = str(self.library.stat().st_size)  # NVRTC does not tell its patch level
        return digest(
            REPORT_VERSION, compiler.release, size, *compiler.options, self.profile, self.source
        )


@dataclass(frozen=True)
class Report:
    registers: int = 0
    local_bytes: int = 0  # of spills, and of arrays that did not stay in registers
    local_in_main_loop: int = 0  # instructions
    complaints: list[str] = field(default_factory=list)

    def faults(self, is_default: bool) -> list[str]:
        spills = [f"spills {self.local_bytes} bytes"] * (is_default and self.local_bytes > 0)
        local = [f"{self.local_in_main_loop} accesses to local memory in its main loop"]
        return spills + local * (self.local_in_main_loop > 0) + self.complaints


def overdraws_registers(ptx: str, at_launch: int) -> bool:
    """Whether a setmaxnreg.inc would wait for ever. One warpgroup gives, and the others take."""
    asked = dict(re.findall(r"setmaxnreg\.(inc|dec)\S* (\d+)", ptx))
    if "inc" not in asked:
        return False
    groups = int(re.findall(r"\.maxntid (\d+)", ptx)[0]) // 128
    return int(asked.get("dec", at_launch)) + (groups - 1) * int(asked["inc"]) > groups * at_launch


def missing_opcodes(use: Use, product: nvrtc.Product, folder: Path) -> list[str]:
    """The tensor-core instructions that its products should have become, and have not.

    That depends only on their forms, the target and the compiler, and disassembling is slow.
    """
    forms = sorted(set(re.findall(r"\b(?:wgmma\.mma_async|mma\.sync)[\w.:]*", product.ptx)))
    passed = folder / digest(nvrtc.load(use.library).release, use.profile, *forms)
    if not forms or passed.exists():
        return []
    wanted = {
        ("I" if ".s32" in form else "D" if ".f64" in form else "H")
        + ("GMMA" if form.startswith("wgmma") else "MMA")
        for form in forms
    }
    found = {each.opcode for each in disassemble(product.cubin)[0].code} & TENSOR_OPCODES
    if wanted <= found:
        passed.touch()
    return sorted(wanted - found)


def examine(use: Use, folder: Path) -> Report:
    try:
        product = nvrtc.load(use.library).compile(use.source, use.profile)
    except nvrtc.CompileError as error:
        errors = [line for line in str(error).splitlines() if "error" in line] or [str(error)]
        return Report(complaints=[f"does not compile: {errors[0]}"])

    def figure(pattern: str) -> int:
        return max(map(int, re.findall(pattern, product.log)))

    registers, local_bytes = figure(r"Used (\d+) registers"), figure(r"(\d+) bytes stack frame")
    # For huge angles, CUDA's sine and cosine multiply by the table `i2opi`, into a local array.
    if "i2opi" in product.ptx and figure(r"(\d+) bytes spill stores") == 0:
        local_bytes = max(local_bytes - ANGLE_REDUCTION_BYTES, 0)
    local = 0
    if local_bytes > 0:
        kernel = disassemble(product.cubin)[0]
        # The others do nothing but move their items, whether or not in a loop.
        tiled = re.search("matmul_cuda_(mma|wgmma|tiled)", use.name)
        local = count((kernel.main_loop() if tiled else []) or kernel.code, *LOCAL_OPCODES)
    complaints = [f"has no {opcode}" for opcode in missing_opcodes(use, product, folder)]
    complaints += ["setmaxnreg would hang"] * overdraws_registers(product.ptx, registers)
    complaints += re.findall(r"(?:Performance Loss: |'?setmaxnreg).*", product.log)
    return Report(registers, local_bytes, local, complaints)


def report_on(use: Use, folder: Path) -> Report:
    """Runs in a process of its own, which an NVRTC that crashes or hangs takes with it."""
    signal.alarm(MOST_SECONDS)
    report = Report(**remembered(folder / f"{use.key}.json", lambda: asdict(examine(use, folder))))
    signal.alarm(0)
    return report


def uses_of(context: Context, call: str, profile: str, libraries: list[Path]) -> list[Use]:
    """Every kernel of every candidate that fits the call, for each compiler."""
    words = ["compile", *call.split(), "--arch", profile, "--all", "--emit", "source"]
    answer = context.ask_accy(*words)
    defaults = default_candidates(answer["kernel"], [p["candidate"] for p in answer["parts"]])
    if needs_tensor_cores(call, profile) and not all("mma" in name for name in defaults):
        raise ProgramError(f"on {profile}, {defaults} leave the tensor cores idle for: {call}")
    return [
        Use(library, profile, call, name, name in defaults, part["name"], part["code"])
        for part in answer["parts"]
        if context.kernel in (name := part["candidate"])
        for library in libraries
    ]


def wanted_families(context: Context) -> set[str]:
    """With a filter on names, only those that have such a candidate."""
    if context.kernel:
        return {each.family for each in newest_candidates(context, OLDEST_AND_NEWEST)}
    return set(filter(context.wants, CALLS))


def shuffled_cases(families: set[str], profiles: list[str], seed: int) -> list[tuple[str, str]]:
    """Every call on every profile, in an order whose beginning has all families."""
    generator = random.Random(seed)
    places = {
        (call, profile): generator.random() * len(calls) / WEIGHTS.get(family, 1)
        for family, calls in CALLS.items()
        if family in families
        for call, profile in itertools.product(calls, profiles)
    }
    return sorted(places, key=places.__getitem__)


def all_uses(context: Context, compilers: list[nvrtc.Nvrtc]) -> Iterator[Use]:
    """First what has spilled before. A sample then takes one compiler and few kernels of a call."""
    knowing = {
        profile: libraries
        for profile in context.profiles(PROFILES)
        if (libraries := [each.path for each in compilers if profile in each.profiles])
    }
    families = wanted_families(context)
    for call, profile, candidate in ONCE_SPILLED:
        if profile in knowing and call.split()[0] in families and context.kernel in candidate:
            uses = uses_of(context, call, profile, knowing[profile])
            if not (spilled := [use for use in uses if use.candidate == candidate]):
                raise ProgramError(f"on {profile}, {candidate} no longer fits: {call}")
            yield from spilled
    generator = random.Random(context.seed)
    for call, profile in shuffled_cases(families, list(knowing), context.seed):
        if context.sample is None:
            yield from uses_of(context, call, profile, knowing[profile])
            continue
        uses = uses_of(context, call, profile, [generator.choice(knowing[profile])])
        others = [use for use in uses if not use.is_default]
        yield from (use for use in uses if use.is_default)
        yield from generator.sample(others, min(len(others), OTHERS_SAMPLED))


def distinct(uses: Iterator[Use]) -> Iterator[Use]:
    """A kernel comes a second time only if it turns out to be some call's default."""
    seen: set[tuple[str, bool]] = set()
    for use in uses:
        if seen.isdisjoint({(use.key, True), (use.key, use.is_default)}):
            seen.add((use.key, use.is_default))
            yield use


def run(context: Context) -> bool:
    compilers = [nvrtc.installed(context, each) for each in context.releases or nvrtc.RELEASES]
    for compiler in compilers:
        nvrtc.check_options(context, compiler)
    folder = context.cache / "registers"
    folder.mkdir(exist_ok=True)

    # By NVRTC and profile, then by kernel: whether it is a default, spills, and has a fault.
    verdicts: dict[tuple[str, str], dict[str, tuple[bool, bool, bool]]] = {}
    uses = itertools.islice(distinct(all_uses(context, compilers)), context.sample)
    with ProcessPoolExecutor(context.jobs) as pool:
        while batch := list(itertools.islice(uses, COMPILED_AT_ONCE)):
            reports = pool.map(report_on, batch, itertools.repeat(folder))
            for use, report in zip(batch, reports, strict=True):
                release, faults = nvrtc.load(use.library).release, report.faults(use.is_default)
                verdict = (use.is_default, report.local_bytes > 0, bool(faults))
                verdicts.setdefault((release, use.profile), {})[use.key] = verdict
                if faults or report.local_bytes:
                    what = "; ".join(faults or report.faults(is_default=True))
                    print(
                        f"{'FAULT' if faults else 'note'}: NVRTC {release}, {use.profile},",
                        f"{use.candidate}, {use.name.rpartition('cuda_')[2]},",
                        f"{report.registers} registers: {what}: {use.call}",
                        flush=True,
                    )
    if not verdicts:
        raise ProgramError("no kernel passes the filters")

    rows = [
        [*group, len(kernels), *map(sum, zip(*kernels.values(), strict=True))]
        for group, kernels in sorted(verdicts.items(), key=lambda g: (g[0][0], int(g[0][1][3:])))
    ]
    totals = [sum(column) for column in list(zip(*rows, strict=True))[2:]]
    header = ["NVRTC", "profile", "kernels", "defaults", "that spill", "with faults"]
    print_table(header, [*rows, ["all", "", *totals]])
    return bool(totals[-1] == 0)
