"""Removes each barrier, wait and fence from each kernel in turn, and counts what gpusim catches.

gpusim makes and runs the mutants: see tests/gpusim/driver/mutants.cpp.
"""

import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from candidates import (
    FEW_MULTIPROCESSORS,
    OLDEST_AND_NEWEST,
    Candidate,
    newest_candidates,
    selftest,
)
from context import Context, ProgramError, print_table

TARGET = 0.9
PROBLEMS = 4
# A small call leaves much of a kernel unexecuted.
PASS_OVER = 12
LANDMARK = re.compile(
    r"(@\S+ )?(\$L|br|bar|fence|membar|ld|st|atom|red|cp|shfl|mma|wgmma|mbarrier|ret)"
)

# Few random calls fill a whole tile or a buffer, or go on to a second tile, aligned or not. These
# do, on a device of one multiprocessor. The patterns are of a family and a candidate's name.
# An mma kernel's k ends with the ring at its start, so warps read ahead where the strips will be.
DEEP_CALLS = {
    "matmul wgmma.*split": ["bf16:128x512 bf16:512x128"],
    "matmul wgmma_64": [
        "bf16:128x320@1024,1 bf16:320x512",
        "bf16:128x576 bf16:576x64@128,1 --epilogue relu(x)",
    ],
    "matmul wgmma": [
        "bf16:256x192@512,1 bf16:192x256@512,1",
        "bf16:144x256@512,1 bf16:256x144@512,1 --epilogue relu(x)",
    ],
    "matmul mma.*loaders": ["bf16:144x320 bf16:320x128"],
    "matmul mma_128x256": ["bf16:128x192 bf16:192x256"],
    "matmul mma_64x64_k4_s4$": ["bf16:64x768 bf16:768x64"],
    "matmul mma_16x32_k8_s6$": ["bf16:16x1536 bf16:1536x32"],
    "syrk triangular_wgmma": ["bf16:144x256@512,1"],
    "syrk gram_mma_32": ["bf16:32x760"],
    "syrk .*mma_64": ["bf16:64x512"],
    "syrk triangular_mma_128": ["bf16:128x640"],
    "syrk gram_mma_128": ["bf16:128x768"],
    "scan block": ["i32:2x8197"],
    "scan two_pass": ["i64:512x4101"],
    "sort block_256": ["u32:2048", "u32:2048 u32:2048 --in-place values_out"],
    "sort block_512": ["u32:8192", "u32:8192 u32:8192 --in-place values_out"],
    "argsort block_256": ["u32:2048"],
    "argsort block_512": ["u32:8192"],
    "topk filter_64": ["f32:4000 --k 3", "f32:4000 --k 128"],
    "topk filter_256": ["f32:10000 --k 3", "f32:10000 --k 256"],
    "topk filter_512": ["f32:20000 --k 3", "f32:20000 --k 1024"],
    "topk sort": ["f32:2048 --k 3"],
}


def deep_calls(candidate: Candidate) -> list[str]:
    name = f"{candidate.family} {candidate.name}"
    found = next((calls for start, calls in DEEP_CALLS.items() if re.match(start, name)), [])
    return [f"{candidate.family} {call}" for call in found]


@dataclass
class Mutant:
    ptx: Path
    line: int
    caught_by: str = ""
    schedules: int = 0  # that it survived

    @property
    def kernel(self) -> str:
        return self.ptx.stem.rpartition("-")[0]


def read_log(log: Path) -> list[Mutant]:
    sites: dict[str, Mutant] = {}
    for entry in log.read_text().splitlines():
        site, line, outcome = entry.split(" ", 2)
        mutant = sites.setdefault(site, Mutant(log.with_suffix(".ptx"), int(line)))
        mutant.schedules += outcome == "survived"
        if outcome.startswith("caught "):
            mutant.caught_by = outcome.removeprefix("caught ").partition(" at shared offset")[0]
    return list(sites.values())


def new_logs(folder: Path, candidate: Candidate, known: set[str]) -> list[Path]:
    if candidate.family != "copy":  # its copies in and out count under that family
        known = known | {log.stem.rpartition("-")[0] for log in folder.glob("accy_copy_*")}
    return [log for log in folder.glob("*.log") if log.stem.rpartition("-")[0] not in known]


def mutate_on_deep_calls(context: Context, candidate: Candidate, folder: Path) -> list[Mutant]:
    """Every kernel that they compile counts."""
    settings = {"GPUSIM_ARCH": candidate.profile, "GPUSIM_MULTIPROCESSORS": 1}
    for call in deep_calls(candidate):
        plan = context.ask_accy("explain", *call.split(), "--device", "cuda", **settings)
        if any(entry["name"] == candidate.name for entry in plan["candidates"]):
            command = context.run_command(call, candidate.name, folder)
            context.must_run(command, GPUSIM_MUTANTS=folder, GPUSIM_RESEED=1, **settings)
    return [m for log in sorted(new_logs(folder, candidate, set())) for m in read_log(log)]


def mutate_on_random_calls(context: Context, candidate: Candidate, folder: Path) -> list[Mutant]:
    """A kernel counts as it was first compiled. Further calls are drawn while one survives."""
    logs: list[Path] = []
    mutants: list[Mutant] = []
    for problem in range(context.problems or PROBLEMS):
        for multiprocessors in [FEW_MULTIPROCESSORS, 0]:
            settings = {"GPUSIM_MUTANTS": folder, "GPUSIM_MULTIPROCESSORS": multiprocessors}
            outcome = selftest(context, candidate, problem, 1, PASS_OVER, **settings)
            if outcome.status != "skipped":
                break
        if outcome.status == "failed":
            raise ProgramError(f"{candidate} fails unchanged: {outcome.reason}")
        if outcome.status == "skipped" and problem == 0:
            print(f"not run  {candidate}: {outcome.reason}", flush=True)
            return []
        logs += new_logs(folder, candidate, {mutant.kernel for mutant in mutants})
        mutants = [mutant for log in sorted(logs) for mutant in read_log(log)]
        if all(mutant.caught_by for mutant in mutants):
            break
    return mutants


def mutate(context: Context, candidate: Candidate) -> list[Mutant]:
    folder = context.folder / "mutants" / str(candidate).replace(" ", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    mutants = mutate_on_deep_calls(context, candidate, folder)
    mutants = mutants or mutate_on_random_calls(context, candidate, folder)
    print(f"{caught(mutants):3} /{len(mutants):3} {candidate}", flush=True)
    return mutants


def caught(mutants: list[Mutant]) -> int:
    return sum(bool(mutant.caught_by) for mutant in mutants)


def print_survivor(candidate: Candidate, mutant: Mutant) -> None:
    """With the nearest lines on each side that branch, synchronize or touch memory."""
    fate = f"survived {mutant.schedules} schedules" if mutant.schedules else "never executed"
    print(f"{candidate}: {fate}\n  {os.path.relpath(mutant.ptx)}:{mutant.line}")
    lines = [(n, " ".join(s.split())) for n, s in enumerate(mutant.ptx.read_text().split("\n"), 1)]
    marks = [(n, s) for n, s in lines if LANDMARK.match(s)]
    before = [mark for mark in marks if mark[0] < mutant.line][-3:]
    after = [mark for mark in marks if mark[0] > mutant.line][:3]
    for number, text in [*before, lines[mutant.line - 1], *after]:
        print(f"  {'>' if number == mutant.line else ' '}{number:6} {text[:88]}")


def run(context: Context) -> bool:
    candidates = newest_candidates(context, context.profiles(OLDEST_AND_NEWEST))
    results = context.map(lambda candidate: mutate(context, candidate), candidates)
    if not any(results):
        raise ProgramError("no kernel that ran has a barrier, wait or fence to remove")

    print()
    by_family: dict[str, list[Mutant]] = {}
    for candidate, mutants in zip(candidates, results, strict=True):
        by_family.setdefault(candidate.family, []).extend(mutants)
        for mutant in mutants:
            if not mutant.caught_by:
                print_survivor(candidate, mutant)
    everything = by_family["all"] = [mutant for mutants in results for mutant in mutants]
    rows = []
    for family, mutants in by_family.items():
        survived = sum(not mutant.caught_by and mutant.schedules > 0 for mutant in mutants)
        unexecuted = len(mutants) - caught(mutants) - survived
        rate = f"{caught(mutants) / len(mutants):.1%}" if mutants else ""
        rows.append([family, len(mutants), caught(mutants), survived, unexecuted, rate])
    print()
    print_table(["family", "mutants", "caught", "survived", "never executed", "rate"], rows)
    causes = Counter(mutant.caught_by for mutant in everything if mutant.caught_by)
    print_table(["caught by", "mutants"], causes.most_common())
    return caught(everything) >= TARGET * len(everything)
