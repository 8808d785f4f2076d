"""Tests gpusim on other people's kernels, and accy's kernels on gpusim under many schedules.

cub, cutlass, triton   run those libraries' kernels unmodified, against host references
schedules              runs `accy selftest` on every profile, with many seeds
forms                  lists the instruction forms of accy's kernels that none of those libraries
                       ran, and fails if one has no unit test; it reads what the other stages left
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMPILE = HERE.parents[1] / "tests/gpusim/calibration/compile.sh"
PROFILES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
THIRD_PARTIES = ["cub", "cutlass", "triton"]
STAGES = [*THIRD_PARTIES, "schedules", "forms"]


class SkippedError(Exception):
    pass


class Calibration:
    def __init__(self, build: Path, cuda: Path, seeds: int, jobs: int) -> None:
        self.build = build
        self.cuda = cuda
        self.seeds = seeds
        self.jobs = jobs
        self.folder = build / "calibrate"
        self.folder.mkdir(exist_ok=True)

    def forms_file(self, stage: str) -> Path:
        return self.folder / f"{stage}.forms"

    def run(self, stage: str, command: Sequence[object], quiet: bool = False, **env: str) -> bool:
        """Runs a program on gpusim, with none of the caller's gpusim or accy settings."""
        libraries = [self.build / "gpusim", self.cuda / "lib64", self.cuda / "lib"]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GPUSIM_", "ACCY_"))}
        result = subprocess.run(
            [str(word) for word in command],
            env=inherited
            | env
            | {
                "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
                "GPUSIM_FORMS": str(self.forms_file(stage)),
                "ACCY_CACHE_DIR": str(self.folder / "accy-cache"),
                "TRITON_CACHE_DIR": str(self.folder / "triton-cache"),
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if result.returncode != 0 or not quiet:
            print(result.stdout, end="", flush=True)
        return result.returncode == 0

    def run_with_nvcc(self, name: str, *options: str) -> bool:
        nvcc = self.cuda / "bin/nvcc"
        if not nvcc.exists():
            raise SkippedError(f"there is no {nvcc}")

        def check(arch: str) -> bool:
            program = self.folder / f"{name}_{arch}"
            command = [COMPILE, nvcc, name, arch, self.build / "gpusim", program, *options]
            profile = f"sm_{arch.removesuffix('a')}"
            return self.run(name, command) and self.run(name, [program], GPUSIM_ARCH=profile)

        with ThreadPoolExecutor(self.jobs) as pool:
            return all(list(pool.map(check, ["90a", "80", "75"])))

    def cub(self) -> bool:
        return self.run_with_nvcc("cub")

    def cutlass(self) -> bool:
        headers = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
        return self.run_with_nvcc("cutlass", f"-I{headers}")

    def triton(self) -> bool:
        return self.run("triton", [sys.executable, "-B", HERE / "run_triton.py"])

    def schedules(self) -> bool:
        def check(profile: str, seed: int) -> bool:
            # Most seeds leave the number of resident blocks to gpusim. These are its extremes.
            resident = {1: 1, 2: 16}.get(seed % 4, 0)
            settings = {"GPUSIM_ARCH": profile, "GPUSIM_SEED": str(seed)}
            settings["GPUSIM_RESIDENT_BLOCKS"] = str(resident)
            # A profile keeps its problems, so that each kernel is compiled once.
            words = ["selftest", "--device", "cuda", "--seed", profile.removeprefix("sm_")]
            passed = self.run("schedules", [self.build / "bin/accy", *words], True, **settings)
            shown = " ".join([*(f"{k}={v}" for k, v in settings.items()), "accy", *words])
            print("ok    " if passed else "FAILED", shown, flush=True)
            return passed

        seeds = range(self.seeds * len(PROFILES))
        with ThreadPoolExecutor(self.jobs) as pool:
            return all(list(pool.map(lambda s: check(PROFILES[s % len(PROFILES)], s), seeds)))

    def read_forms(self, stage: str, only_run: bool = True) -> set[str]:
        if not self.forms_file(stage).exists():
            raise SkippedError(f"the stage {stage} has not run")
        rows = [line.split() for line in self.forms_file(stage).read_text().splitlines()]
        return {form for status, form in rows if status == "ran" or not only_run}

    def forms(self) -> bool:
        ours = self.read_forms("schedules", only_run=False)
        theirs = {form for stage in THIRD_PARTIES for form in self.read_forms(stage)}
        tests = [self.build / "bin/gpusim_test", "--gtest_filter=Instructions.*"]
        passed = self.run("forms", tests, quiet=True)
        tested = self.read_forms("forms")
        alone = sorted(ours - theirs)
        print(f"accy's kernels have {len(ours)} forms; no third-party kernel ran {len(alone)}:")
        for form in alone:
            print(f"  {form:<48}{'unit test' if form in tested else 'NO UNIT TEST'}")
        return passed and tested.issuperset(alone)


def main() -> int:
    parser = argparse.ArgumentParser(
        "tools/dev.sh calibrate",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all")
    parser.add_argument("--seeds", type=int, default=4, help="schedules for each profile")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cuda", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"unknown stage {min(unknown)}; choose from {', '.join(STAGES)}")
    if min(arguments.seeds, arguments.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")

    build = arguments.build.resolve()
    calibration = Calibration(build, arguments.cuda, arguments.seeds, arguments.jobs)
    outcomes = {}
    for stage in (s for s in STAGES if s in (arguments.stages or STAGES)):
        print(f"== {stage}", flush=True)
        calibration.forms_file(stage).unlink(missing_ok=True)
        try:
            outcomes[stage] = "passed" if getattr(calibration, stage)() else "FAILED"
        except SkippedError as reason:
            outcomes[stage] = f"skipped: {reason}"
    for stage, outcome in outcomes.items():
        print(f"{stage}: {outcome}")
    return int("FAILED" in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
