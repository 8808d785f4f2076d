"""Tests gpusim on other people's kernels, and accy's CUDA kernels on gpusim and NVIDIA's tools.

cub, cutlass, triton   run those libraries' kernels unmodified, against host references
schedules              tests every candidate on every profile, under many schedules
mutants                removes each barrier, wait and fence in turn; gpusim must notice 90%
registers              compiles with several NVRTCs, and looks for spills, serialized wgmma and
                       missing tensor-core instructions
sass                   compares machine code with CUTLASS's and CUB's, and counts that of gelu
counts                 counts sectors, instructions and bank conflicts beside those libraries
compiles               times uncached compiles
forms                  lists the instruction forms of accy's kernels that none of those libraries
                       ran, and fails if one has no unit test; it reads what the other stages left
"""

import argparse
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path

import compiles
import counts
import forms
import mutants
import nvrtc
import registers
import sass
import schedules
from context import PROFILES, Context, ProgramError, SkippedError
from third_parties import RUN_TRITON, cutlass_headers, run_with_nvcc

STAGES: dict[str, Callable[[Context], bool]] = {
    "cub": lambda context: run_with_nvcc(context, "cub"),
    "cutlass": lambda context: run_with_nvcc(context, "cutlass", cutlass_headers()),
    "triton": lambda context: context.show(RUN_TRITON),
    "schedules": schedules.run,
    "mutants": mutants.run,
    "registers": registers.run,
    "sass": sass.run,
    "counts": counts.run,
    "compiles": compiles.run,
    "forms": forms.run,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/dev.sh calibrate",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    profiles = list(dict.fromkeys(PROFILES + registers.PROFILES))
    add("stages", nargs="*", metavar="STAGE", help="default: all")
    some = functools.partial(add, action="append", default=[])
    some("--family", dest="families", metavar="FAMILY", type=str.lower, help="only these ops")
    add("--kernel", default="", metavar="TEXT", help="only candidates with this in their names")
    some("--profile", dest="chosen_profiles", choices=profiles, help="only these profiles")
    add("--seeds", type=int, default=20, help="schedules for each call (default: 20)")
    add("--problems", type=int, help="calls for each candidate (schedules: 1, mutants: up to 4)")
    some("--nvrtc", dest="releases", choices=nvrtc.RELEASES, help="only these releases")
    add("--sample", type=int, default=300, help="kernels to audit (default: 300; 0 for all)")
    add("--seed", type=int, default=0, help="decides which those are")
    add("--cache", type=Path, help="where compiled kernels and peers are kept")
    add("--jobs", type=int, default=1)
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--cuda", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"unknown stage {min(unknown)}; choose from {', '.join(STAGES)}")
    if any(n is not None and n < 1 for n in [arguments.seeds, arguments.problems, arguments.jobs]):
        parser.error("--seeds, --problems and --jobs must be at least 1")
    if arguments.sample < 0:
        parser.error("--sample must not be negative")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    arguments.build = arguments.build.resolve()
    arguments.cache = (arguments.cache or arguments.build / "calibrate").resolve()
    arguments.sample = arguments.sample or None
    wanted = vars(arguments).pop("stages") or STAGES
    context = Context(**vars(arguments))
    for folder in [context.folder, context.cache]:
        folder.mkdir(parents=True, exist_ok=True)

    outcomes = {}
    for stage in (s for s in STAGES if s in wanted):
        print(f"== {stage}", flush=True)
        context.stage = stage
        context.forms_file(stage).unlink(missing_ok=True)
        start = sum(os.times()[:4])
        try:
            outcome = "passed" if STAGES[stage](context) else "FAILED"
        except SkippedError as reason:
            outcome = f"skipped: {reason}"
        except ProgramError as error:
            print(error)
            outcome = "FAILED"
        outcomes[stage] = outcome
        print(f"== {stage} took {sum(os.times()[:4]) - start:.0f} CPU seconds", flush=True)
    for stage, outcome in outcomes.items():
        print(f"{stage}: {outcome}")
    return int("FAILED" in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
