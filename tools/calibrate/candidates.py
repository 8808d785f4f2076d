"""accy's CUDA candidates, and `accy selftest` on one of them at a time."""

import json
import shlex
from dataclasses import dataclass

from context import Context, ProgramError

# So few that a small problem fills the device, and a persistent block takes several tiles.
FEW_MULTIPROCESSORS = 3
# Between them, these list every candidate.
OLDEST_AND_NEWEST = ["sm_75", "sm_90"]


@dataclass(frozen=True)
class Candidate:
    profile: str
    family: str
    name: str

    def __str__(self) -> str:
        return f"{self.profile} {self.family} {self.name}"


@dataclass(frozen=True)
class Outcome:
    status: str  # passed, failed or skipped
    reason: str


def list_candidates(context: Context, profile: str) -> list[Candidate]:
    words = ["selftest", *context.families, "--device", "cuda", "--list"]
    results = context.ask_accy(*words, GPUSIM_ARCH=profile)["results"]
    found = [Candidate(profile, result["family"], result["kernel"]) for result in results]
    return [candidate for candidate in found if context.kernel in candidate.name]


def newest_candidates(context: Context, profiles: list[str]) -> list[Candidate]:
    """Each once, on the newest of those profiles that lists it."""
    newest = {
        (candidate.family, candidate.name): candidate
        for profile in sorted(profiles)
        for candidate in list_candidates(context, profile)
    }
    if not newest:
        raise ProgramError("no candidate passes the filters")
    return list(newest.values())


def selftest(
    context: Context,
    candidate: Candidate,
    problem: int,
    schedules: int,
    pass_over: int,
    **env: object,
) -> Outcome:
    """Runs one random call. The reason for a failure ends with the command that repeats it."""
    seed = 1000 * problem + int(candidate.profile.removeprefix("sm_"))
    words = ["selftest", candidate.family, "--device", "cuda", "--kernel", candidate.name]
    words += ["--exact", "--runs", "1", "--repeats", str(schedules), "--seed", str(seed)]
    words += ["--pass-over", str(pass_over)]
    env = {"GPUSIM_ARCH": candidate.profile, "GPUSIM_SEED": seed, "GPUSIM_RESEED": 1} | env
    result = context.run([context.accy, *words, "--json"], **env)
    verdict = json.loads(result.stdout)["results"][0] if result.stdout else {}
    reason = verdict.get("reason") or ""
    if result.returncode == 0:
        return Outcome(verdict["outcome"], reason)
    command = shlex.join([*(f"{name}={value}" for name, value in env.items()), "accy", *words])
    return Outcome("failed", f"{reason}\n{result.stderr}status {result.returncode} from: {command}")
