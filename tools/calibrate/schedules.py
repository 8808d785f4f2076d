"""Tests each candidate, with all of gpusim's checks, on each profile and under many schedules."""

import re
import time

from candidates import FEW_MULTIPROCESSORS, Candidate, Outcome, list_candidates, selftest
from context import PROFILES, Context, ProgramError, print_table

# Most random calls are too small to race.
PASS_OVER = 2
# The most blocks that gpusim runs at once. A larger device would only make the calls longer.
RESIDENT = 16
# The words with which a candidate blames the device and not the call.
BLAMES_DEVICE = re.compile(r"sm_\d|shared memory|capability|Hopper|Ampere|newer")


def check_problem(context: Context, candidate: Candidate, problem: int) -> Outcome:
    """Half of the schedules are on a tiny device, if the candidate fits one."""
    left = context.seeds
    if half := left // 2:
        few = {"GPUSIM_MULTIPROCESSORS": FEW_MULTIPROCESSORS, "GPUSIM_SEED": 10**6 + 1000 * problem}
        outcome = selftest(context, candidate, problem, half, PASS_OVER, **few)
        if outcome.status == "failed":
            return outcome
        left -= half * (outcome.status == "passed")
    return selftest(context, candidate, problem, left, PASS_OVER, GPUSIM_MULTIPROCESSORS=RESIDENT)


def check(context: Context, candidate: Candidate) -> str:
    start = time.monotonic()
    for problem in range(context.problems or 1):
        outcome = check_problem(context, candidate, problem)
        if outcome.status != "passed":
            break
    status = {"passed": "passed", "failed": "FAILED"}.get(outcome.status, "NEVER RAN")
    if outcome.status == "skipped" and BLAMES_DEVICE.search(outcome.reason):
        status = "not admitted"
    seconds = time.monotonic() - start
    print(f"{status:<13}{seconds:5.1f} s  {candidate}  {outcome.reason}".rstrip(), flush=True)
    return status


def run(context: Context) -> bool:
    profiles = context.profiles(PROFILES)
    candidates = [each for profile in profiles for each in list_candidates(context, profile)]
    if not candidates:
        raise ProgramError("no candidate passes the filters")
    statuses = context.map(lambda candidate: check(context, candidate), candidates)
    results = list(zip(candidates, statuses, strict=True))

    kinds = ["passed", "not admitted", "NEVER RAN", "FAILED"]
    rows = [
        [profile, *(sum(c.profile == profile and s == kind for c, s in results) for kind in kinds)]
        for profile in profiles
    ]
    print(f"\nCandidates, with {context.seeds} schedules for each call:\n")
    print_table(["profile", *(kind.lower() for kind in kinds)], rows)

    ran = {(c.family, c.name) for c, status in results if status != "not admitted"}
    nowhere = {(c.family, c.name) for c in candidates} - ran if profiles == PROFILES else set()
    for family, name in sorted(nowhere):
        print(f"NEVER RAN on any profile: {family} {name}")
    return not nowhere and {"passed", "not admitted"}.issuperset(statuses)
