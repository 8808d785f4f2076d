"""Scores what tuned grids choose for the sizes between their points, beside the model alone.

It tunes the grids, and times every candidate of calls drawn at random from their ranges. Then it
asks `accy explain` for each call's choice, and prints that kernel's speed as a share of the
fastest. What was measured stays in a folder, so a run resumes, and a new rule of choice is scored
on the same times.
"""

import argparse
import json
import math
import os
import random
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
# Seconds for one call. A stall can spoil so brief a timing, so a poor score gets a second look.
TUNING, TIMING, SECOND_LOOK = 0.01, 0.04, 0.4
POOR = 0.85


def drawn_call(line: str, draw: random.Random) -> str:
    """Applications favour round sizes, so half are multiples of 16."""
    call, grid = line.split(" --grid ")
    ranges = {
        name: (int(low), int(high)) for name, low, high in re.findall(r"(\w+)=(\d+)..(\d+)", grid)
    }

    def size(low: int, high: int) -> int:
        drawn: int = round(low * (high / low) ** draw.random())
        return (drawn + 8) // 16 * 16 if drawn >= 16 and draw.random() < 0.5 else drawn

    while True:
        sizes = {name: size(*limits) for name, limits in ranges.items() if len(name) == 1}
        if all(
            low <= math.prod(sizes[letter] for letter in name) <= high
            for name, (low, high) in ranges.items()
        ):
            return "".join(str(sizes.get(character, character)) for character in call)


@dataclass(frozen=True)
class Machine:
    """This CPU with one count of threads."""

    accy: Path
    folder: Path
    threads: int

    @property
    def table(self) -> Path:
        return self.folder / f"grids-{self.threads}.aqt"

    @property
    def cache(self) -> dict[str, str]:
        return {"ACCY_CACHE_DIR": str(self.folder / "cache")}

    def run(self, *words: str | Path, **settings: str) -> Any:
        inherited = {name: text for name, text in os.environ.items() if "ACCY_" not in name}
        settings = {"ACCY_THREADS": str(self.threads), "ACCY_CACHE_DIR": "off"} | settings
        command = [self.accy, *words, "--device", "cpu", "--json"]
        return json.loads(subprocess.check_output(command, env=inherited | settings))

    def tune(self, grids: Path) -> None:
        words: list[str | Path] = ["tune", "--workload", grids, "-o", self.table]
        self.run(*words, ACCY_TUNE_BUDGET=str(TUNING), **self.cache)

    def shares(self, call: str, seconds: float) -> dict[str, float]:
        """Each candidate's speed over the fastest one's."""
        file = self.folder / f"{call}, {self.threads} threads, {seconds} s.json"
        if not file.exists():
            words = ["bench", *call.split(), "--all", "--seconds", str(seconds)]
            file.write_text(json.dumps(self.run(*words, **self.cache)["candidates"]))
        times = {each["name"]: each["median_ns"] for each in json.loads(file.read_text())}
        return {name: min(times.values()) / time for name, time in times.items()}


def print_scores(machine: Machine, others: list[Machine], calls: list[str]) -> None:
    sources = {"model": {}, "table": {"ACCY_TABLE": str(machine.table)}, "results": machine.cache}
    for other in others:
        sources[f"table of {other.threads}"] = {"ACCY_TABLE": str(other.table)}
    shares: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for call in calls:
        plans = {name: machine.run("explain", *call.split(), **sources[name]) for name in sources}
        if plans["table"]["selected_by"] == "table":
            continue  # a point of the grid
        timed = machine.shares(call, TIMING)
        if any(timed[plan["kernel"]] < POOR for plan in plans.values()):
            timed = machine.shares(call, SECOND_LOOK)
        for name, plan in plans.items():
            for group in call.split()[0], "all":
                shares[group][name].append(timed[plan["kernel"]])

    print(f"\nThreads: {machine.threads}. The geometric mean and the worst.\n")
    print(f"| op | calls | {' | '.join(sources)} |\n|{' --- |' * (2 + len(sources))}")
    for group in sorted(shares, key=lambda group: group == "all"):
        cells = [f"{geometric_mean(each):.1%}, {min(each):.0%}" for each in shares[group].values()]
        print(f"| {group} | {len(shares[group]['model'])} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accy", type=Path, default=BUILD / "bin/accy")
    parser.add_argument("--folder", type=Path, default=BUILD / "near-rows")
    parser.add_argument("--grids", type=Path, default=HERE / "planning/near_rows.txt")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--draws", type=int, default=36, help="calls from each grid")
    # The default is kept for published figures, so fit nothing to its calls.
    parser.add_argument("--seed", type=int, default=3)
    arguments = parser.parse_args()

    lines = [line for line in arguments.grids.read_text().splitlines() if " --grid " in line]
    draw = random.Random(arguments.seed)
    calls = [drawn_call(line, draw) for _ in range(arguments.draws) for line in lines]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    machines = [Machine(arguments.accy, arguments.folder, count) for count in arguments.threads]
    for machine in machines:
        machine.tune(arguments.grids)
    for machine in machines:
        print_scores(machine, [other for other in machines if other != machine], calls)


if __name__ == "__main__":
    main()
