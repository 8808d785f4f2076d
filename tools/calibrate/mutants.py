"""Removes each barrier, wait and fence from each kernel in turn, and counts what gpusim catches.

gpusim makes and runs the mutants: see tests/gpusim/driver/mutants.cpp.
"""

import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from candidates import FEW_MULTIPROCESSORS, Candidate, list_candidates, selftest
from context import Context, ProgramError, print_table

TARGET = 0.9
PROBLEMS = 4
# A small call leaves much of a kernel unexecuted.
PASS_OVER = 12
LANDMARK = re.compile(
    r"(@\S+ )?(\$L|br|bar|fence|membar|ld|st|atom|red|cp|shfl|mma|wgmma|mbarrier|ret)"
)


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
            mutant.caught_by = outcome.removeprefix("caught ")
    return list(sites.values())


def mutate(context: Context, candidate: Candidate) -> list[Mutant]:
    """A kernel counts as it was first compiled. Further calls are drawn while one survives."""
    folder = context.folder / "mutants" / str(candidate).replace(" ", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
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
        known = {mutant.kernel for mutant in mutants}
        if candidate.family != "copy":  # its copies in and out count under that family
            known |= {log.stem.rpartition("-")[0] for log in folder.glob("accy_copy_*")}
        logs += [log for log in folder.glob("*.log") if log.stem.rpartition("-")[0] not in known]
        mutants = [mutant for log in sorted(logs) for mutant in read_log(log)]
        if all(mutant.caught_by for mutant in mutants):
            break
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
    # Each candidate is mutated once, on the newest profile that lists it.
    newest = {
        (candidate.family, candidate.name): candidate
        for profile in sorted(context.profiles(["sm_75", "sm_90"]))
        for candidate in list_candidates(context, profile)
    }
    candidates = list(newest.values())
    if not candidates:
        raise ProgramError("no candidate passes the filters")
    results = context.map(lambda candidate: mutate(context, candidate), candidates)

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
