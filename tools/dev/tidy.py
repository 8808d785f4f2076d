"""Runs clang-tidy on a build folder's units in parallel, skipping those unchanged since a pass."""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# The first version that skips system headers, which halves its time.
CLANG_TIDY = "clang-tidy-22"
CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
# The checks that are off for the units with this in their path.
EXEMPT = {
    # Tests start programs as users do, and an exception before main only fails them.
    "tests/": ["bugprone-command-processor", "bugprone-throwing-static-initialization"],
    # gpusim defines the functions of cuda.h in our own style. The finding lies in cuda.h, out of
    # reach of NOLINT.
    "/gpusim.dir/": ["readability-inconsistent-declaration-parameter-name"],
}


@dataclass(frozen=True)
class Unit:
    file: str
    command: str
    directory: str

    def inputs(self) -> list[Path]:
        """Every file that the compiler reads, with generated ones that are not there yet."""
        words = shlex.split(self.command)
        output = words.index("-o")
        del words[output : output + 2]
        rule = subprocess.check_output([*words, "-w", "-M", "-MG"], cwd=self.directory, text=True)
        names = re.findall(r"(?:\\ |\S)+", rule.replace("\\\n", " "))[1:]
        return [Path(self.directory, name.replace("\\ ", " ")) for name in names]


def read_units(build: Path, pattern: str) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    units = {e["file"]: Unit(e["file"], e["command"], e["directory"]) for e in entries}
    return [unit for file, unit in units.items() if re.search(pattern, file)]


def fingerprint(tool: bytes, unit: Unit, inputs: list[Path]) -> str:
    digest = hashlib.sha256(tool + unit.command.encode())
    for file in inputs:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def tidy(build: Path, unit: Unit, mark: Path) -> bool:
    command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", "-p", str(build), unit.file]
    path = unit.file.removeprefix(str(build)).removeprefix(str(CONFIG.parent))
    if off := [check for part, checks in EXEMPT.items() if part in path for check in checks]:
        command.append("--checks=" + ",".join(f"-{check}" for check in off))
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(f"{shlex.join(command)}\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a Ninja build folder with compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="a regular expression for the units' paths")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    units = read_units(build, arguments.only)
    if not units:
        parser.error("there is no unit to check")
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    tool = subprocess.check_output([CLANG_TIDY, "--version"]) + CONFIG.read_bytes()

    with ThreadPoolExecutor(arguments.jobs) as pool:
        inputs = dict(zip(units, pool.map(Unit.inputs, units), strict=True))
        missing = {str(file) for files in inputs.values() for file in files if not file.exists()}
        if missing:
            subprocess.run(["ninja", "--quiet", *missing], cwd=build, check=True)
            inputs = dict(zip(units, pool.map(Unit.inputs, units), strict=True))
        marks = {unit: passed / fingerprint(tool, unit, inputs[unit]) for unit in units}
        due = [unit for unit in units if not marks[unit].exists()]
        # The largest go first, so that no job is left running alone at the end.
        due.sort(key=lambda unit: -sum(file.stat().st_size for file in inputs[unit]))
        failures = list(pool.map(lambda unit: tidy(build, unit, marks[unit]), due)).count(False)

    print(f"{len(due) - failures} passed, {failures} failed, {len(units) - len(due)} unchanged")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
