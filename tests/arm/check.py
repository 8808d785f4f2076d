"""Runs accy's Arm build under QEMU. `tools/dev.sh arm` builds what this needs, and starts it.

Emulated Clang is too slow to compile every candidate. So most checks run copies of the programs
beside forwarding_compiler.cpp, which has the native Clang compile the same source with the same
options. `own_compiler` runs the build as it is, and shows that both give the same objects.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

PLUGIN = "libaccy_cpu_compiler.so"
# GoogleTest programs, which tools/dev.sh builds, each with its filter.
SUITES = {
    "api_test": "*FloatingPointMode",
    "common_kernels_test": "*",
    "jit_cpu_test": "*",
    "matmul_test": "-*Selftest*",
}


@dataclass(frozen=True)
class Processor:
    name: str
    qemu_options: str
    target: str  # what accy must detect


PLAIN = Processor("cortex-a72", "-cpu cortex-a72", "aarch64")
DOTPROD = Processor("neoverse-n1", "-cpu neoverse-n1", "aarch64,+lse,+fullfp16,+dotprod")
# These two have the kernels of the last, which are cached. Grace has both traits, but QEMU 7.2
# does not: it takes the end of the loader's last large page for unmapped, if SVE reads it.
SVE = Processor("sve", "-cpu max,sve128=on,pauth-impdef=on", DOTPROD.target)
LARGE_PAGES = Processor("large-pages", "-cpu neoverse-n1 -p 65536", DOTPROD.target)
PROCESSORS = (PLAIN, DOTPROD, SVE, LARGE_PAGES)

# The only candidates that may be left unrun, as no Arm processor can use them.
X86_ONLY = {("matmul-topk", "screened")}

# For Arm's own Clang: inline assembly, and each of the two pipelines of passes.
OWN_COMPILER_SAMPLE = (("matmul", "rounded_1"), ("sort", "quick"), ("scan", "rows"))

# Calls whose results are exact. Each is packed with the first extent for N, and run with both.
BUNDLED_EXTENTS = (48, 131)
BUNDLED_CALLS = (
    "matmul i8:Nx64 i8:64x80 --dtype i32",
    "sort f32:N",
    "scan i32:N",
    "map f32:N i64:N --expression '(e0 > 0) + e1' --dtype i64",
)


class CheckError(Exception):
    pass


def output_of(command: list[Any], **settings: Any) -> str:
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("ACCY_")}
    environment = inherited | {name: str(value) for name, value in settings.items()}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=3600)
    if result.returncode != 0:
        words = " ".join(map(str, command))
        raise CheckError(f"{words} exited with {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout


def objects_in(cache: Path) -> set[bytes]:
    """An entry is a line of text and then the object."""
    return {entry.read_bytes().partition(b"\n")[2] for entry in cache.rglob("*.kernel")}


class Checks:
    def __init__(self, native: Path, arm: Path, runs: int, seed: int) -> None:
        self.native, self.arm, self.runs, self.seed = native, arm, runs, seed
        # A program looks for its plugins beside itself, and then in ../lib.
        self.forwarding = arm / "forwarding"
        self.forwarding.mkdir(exist_ok=True)
        shutil.copy(arm / "lib/libforwarding_compiler.so", self.forwarding / PLUGIN)
        shutil.copy(arm / "bin/accy", self.forwarding)
        # accy tells compilers apart by their plugin, which here says nothing of the real one.
        compiler = hashlib.sha256((native / "lib" / PLUGIN).read_bytes())
        self.cache = arm / "cache" / compiler.hexdigest()[:16]
        # By family. The native build lists them, so that selftest does not vouch for itself.
        self.candidates: dict[str, set[str]] = {}
        for line in output_of([native / "bin/print_plans", "aarch64", "candidates"]).splitlines():
            family, kernel = line.split()
            self.candidates.setdefault(family, set()).add(kernel)
        self.passed: list[Processor] = []  # once for each candidate that has passed there

    def emulate(self, cpu: Processor, program: Path, *words: Any, **settings: Any) -> str:
        qemu = ["qemu-aarch64", "-L", self.arm / "sysroot", *cpu.qemu_options.split()]
        usual = {
            "ACCY_CACHE_DIR": self.cache,
            "ACCY_TEST_NATIVE_COMPILER": self.native / "bin/native_compiler",
            "ACCY_TEST_DEVICE": "cpu",
        }
        return output_of([*qemu, program, *map(str, words)], **usual | settings)

    def detection(self, cpu: Processor) -> str:
        report = self.emulate(cpu, self.forwarding / "accy", "devices", "--device", "cpu", "--json")
        target: str = json.loads(report)["devices"][0]["target"]
        if target != cpu.target:
            raise CheckError(f"the target is {target}, and not {cpu.target}")
        return target

    def selftest(self, cpu: Processor, family: str) -> str:
        # Each target has kernels of its own to compile, so it may as well have other calls.
        seed = self.seed + (cpu.target != PLAIN.target)
        words = ["selftest", family, "--device", "cpu", "--runs", self.runs, "--seed", seed]
        report = json.loads(self.emulate(cpu, self.forwarding / "accy", *words, "--json"))
        if unlike := self.candidates[family] ^ {result["kernel"] for result in report["results"]}:
            raise CheckError(f"selftest and the native build disagree on having {sorted(unlike)}")
        skipped = []
        for result in report["results"]:
            if (family, result["kernel"]) in X86_ONLY and result["outcome"] == "skipped":
                skipped.append(f", {result['kernel']} skipped as it needs x86")
            elif result["runs"] != self.runs:
                raise CheckError(f"a candidate has not had its {self.runs} runs: {result}")
        self.passed += [cpu] * report["passed"]
        return f"{report['passed']} of {len(report['results'])} candidates passed{''.join(skipped)}"

    def suite(self, cpu: Processor, program: str) -> str:
        copy = Path(shutil.copy(self.arm / "bin" / program, self.forwarding))
        log = self.emulate(cpu, copy, f"--gtest_filter={SUITES[program]}", "--gtest_brief=1")
        counts = re.findall(r"^\[ +(PASSED|SKIPPED) +\] (\d+) test", log, re.MULTILINE)
        if not counts or counts[0] == ("PASSED", "0"):
            raise CheckError(f"no test ran\n{log}")
        return ", ".join(f"{count} {outcome.lower()}" for outcome, count in counts)

    def own_compiler(self, family: str, kernel: str) -> str:
        words = ["selftest", family, "--device", "cpu", "--kernel", kernel, "--exact", "--runs", 1]
        with tempfile.TemporaryDirectory() as folder:
            own, forwarded = Path(folder, "own"), Path(folder, "forwarded")
            self.emulate(DOTPROD, self.arm / "bin/accy", *words, ACCY_CACHE_DIR=own)
            self.emulate(DOTPROD, self.forwarding / "accy", *words, ACCY_CACHE_DIR=forwarded)
            objects = objects_in(own)
            if not objects or objects != objects_in(forwarded):
                raise CheckError("Arm's Clang and the native one do not give the same objects")
        return f"passed, and its {len(objects)} objects equal the native compiler's"

    def same_plans(self, architecture: str) -> str:
        """A bundle is often made on x86, for an Arm host or for the GPU beside it."""
        command = [self.native / "bin/print_plans", architecture]
        calls = output_of([*command, "calls"])
        calls += Path(__file__).with_name("expressions.txt").read_text()
        with tempfile.TemporaryDirectory() as folder:
            workload = Path(folder, "calls.txt")
            workload.write_text(calls)
            here = output_of([*command, workload]).splitlines()
            there = self.emulate(PLAIN, self.arm / "bin/print_plans", architecture, workload)
        pairs = zip(here, there.splitlines(), strict=True)
        if unlike := [f"native {one}\nArm    {other}" for one, other in pairs if one != other]:
            raise CheckError("\n".join([f"{len(unlike)} of {len(here)} calls differ", *unlike]))
        return f"{len(here)} calls have the native build's keys, choices and sources"

    def bundle(self, call: str) -> str:
        """Packed natively, and run on Arm with no compiler and nothing in the cache."""

        def words(extent: int) -> list[str]:
            return [*shlex.split(call.replace("N", str(extent))), "--device", "cpu"]

        def natively(*arguments: Any) -> None:
            output_of([self.native / "bin/accy", *arguments], ACCY_CACHE_DIR=self.cache)

        with tempfile.TemporaryDirectory() as folder:
            bundle, right, result = (Path(folder, name) for name in ("bundle", "a.npy", "b.npy"))
            natively("compile", *words(BUNDLED_EXTENTS[0]), "--arch", "aarch64", "--bundle", bundle)
            alone = {"ACCY_BUNDLE": bundle, "ACCY_JIT": "off", "ACCY_CACHE_DIR": Path(folder, "c")}
            for extent in BUNDLED_EXTENTS:
                natively("run", *words(extent), "-o", right)
                for cpu in PROCESSORS:
                    result.unlink(missing_ok=True)
                    self.emulate(
                        cpu, self.arm / "bin/accy", "run", *words(extent), "-o", result, **alone
                    )
                    if result.read_bytes() != right.read_bytes():
                        raise CheckError(f"with N = {extent}, {cpu.name} gives another result")
        return f"gives the native result on each processor, with N in {BUNDLED_EXTENTS}"

    def by_name(self) -> dict[str, Callable[[], str]]:
        checks: dict[str, Callable[[], str]] = {}
        for cpu in PROCESSORS:
            checks[f"detection {cpu.name}"] = partial(self.detection, cpu)
            for family in self.candidates:
                checks[f"selftest {cpu.name} {family}"] = partial(self.selftest, cpu, family)
        for program in SUITES:
            checks[f"suite {program}"] = partial(self.suite, DOTPROD, program)
        for family, kernel in OWN_COMPILER_SAMPLE:
            checks[f"own_compiler {family} {kernel}"] = partial(self.own_compiler, family, kernel)
        for architecture in ("aarch64", "sm_90"):
            checks[f"same_plans {architecture}"] = partial(self.same_plans, architecture)
        for call in BUNDLED_CALLS:
            checks[f"bundle {call.split()[0]}"] = partial(self.bundle, call)
        return checks


def passes(name: str, check: Callable[[], str]) -> bool:
    start = time.monotonic()
    try:
        summary, passed = check(), True
    except (CheckError, subprocess.TimeoutExpired) as error:
        summary, passed = f"FAILED: {error}", False
    print(f"{name} ({time.monotonic() - start:.0f} s): {summary}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev.sh arm", description=__doc__)
    parser.add_argument("--native", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--arm", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="calls for each candidate")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="a regular expression for the checks' names")
    given = parser.parse_args()
    checks = Checks(given.native.resolve(), given.arm.resolve(), given.runs, given.seed)
    chosen = {name: run for name, run in checks.by_name().items() if re.search(given.only, name)}
    if not chosen:
        parser.error(f"no check matches {given.only}")
    with ThreadPoolExecutor(given.jobs) as pool:
        failures = list(pool.map(passes, chosen, chosen.values())).count(False)
    offered = sum(map(len, checks.candidates.values()))
    for cpu, count in Counter(checks.passed).items():
        print(f"{cpu.name}: {count} of {offered} candidates passed; {len(X86_ONLY)} needs x86")
    print(f"{len(chosen) - failures} checks passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
