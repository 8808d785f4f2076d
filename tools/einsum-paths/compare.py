"""Compares einsum's path searches with opt_einsum's, on 100 seeded networks.

opt_einsum counts the FLOPs of both sides' paths. Times are CPU times from the equation and shapes
to the path. opt_einsum's results are kept in a file for the next run.
"""

import argparse
import json
import math
import random
import statistics
import string
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import opt_einsum

LABELS = string.ascii_letters + string.digits
MOST_DP_OPERANDS = 12

# The operands that each label joins. A label on one operand alone is in the output.
Edges = list[tuple[int, ...]]
Steps = list[tuple[int, ...]]


@dataclass(frozen=True)
class Network:
    kind: str
    equation: str
    shapes: tuple[tuple[int, ...], ...]

    def line(self) -> str:
        return " ".join([self.equation, *(str(size) for shape in self.shapes for size in shape)])

    def flops(self, path: Steps) -> float:
        _, info = opt_einsum.contract_path(self.equation, *self.shapes, shapes=True, optimize=path)
        return float(info.opt_cost)


@dataclass(frozen=True)
class Result:
    flops: float
    seconds: float


def network_of(kind: str, edges: Edges, size: Callable[[], int]) -> Network:
    assert len(edges) <= len(LABELS)
    sizes = {label: size() for label in LABELS[: len(edges)]}
    labelled = list(zip(sizes, edges, strict=True))
    count = 1 + max(map(max, edges))
    terms = ["".join(label for label, ends in labelled if i in ends) for i in range(count)]
    output = "".join(label for label, ends in labelled if len(ends) == 1)
    shapes = tuple(tuple(sizes[label] for label in term) for term in terms)
    return Network(kind, f"{','.join(terms)}->{output}", shapes)


def chain(count: int) -> Edges:
    return [(0,), *((i, i + 1) for i in range(count - 1)), (count - 1,)]


def grid(rows: int, columns: int) -> Edges:
    cells = range(rows * columns)
    across: Edges = [(i, i + 1) for i in cells if (i + 1) % columns]
    return across + [(i, i + columns) for i in cells if i + columns in cells]


def regular(count: int, degree: int, rng: random.Random) -> Edges:
    while True:
        ends = list(range(count)) * degree
        rng.shuffle(ends)
        edges: Edges = [tuple(sorted(ends[i : i + 2])) for i in range(0, len(ends), 2)]
        if len(set(edges)) == len(edges) and all(a != b for a, b in edges):
            return edges


def seeded_networks(seed: int) -> list[Network]:
    rng = random.Random(seed)
    networks = [
        network_of("chains", chain(4 + 56 * i // 33), lambda: rng.randint(2, 128))
        for i in range(34)
    ]
    grids = [(r, c) for r in range(2, 7) for c in range(r, 22) if 2 * r * c - r - c <= len(LABELS)]
    for rows, columns in rng.sample(grids, 33):
        networks.append(network_of("grids", grid(rows, columns), lambda: rng.randint(2, 8)))
    for i in range(33):
        degree = 3 + i % 2
        count = 2 * rng.randint(degree - 1, len(LABELS) // degree)
        edges = regular(count, degree, rng)
        networks.append(network_of("regular graphs", edges, lambda: rng.randint(2, 6)))
    return networks


def hard_networks(seed: int) -> list[Network]:
    """At the limits, and made to defeat the searches' pruning."""
    rng = random.Random(seed)

    def dense(count: int, share: int) -> Edges:
        return [tuple(rng.sample(range(count), share)) for _ in LABELS[1:]] + [(0, count - 1)]

    return [
        network_of("63 operands, each with all 62 labels", [tuple(range(63))] * 62, lambda: 2),
        network_of("63 operands, each with half the labels", dense(63, 32), lambda: 2),
        network_of("63 operands, four on each label", dense(63, 4), lambda: 3),
        network_of("outer product of 62 vectors", [(i,) for i in range(62)], lambda: 2),
        network_of("31 separate dot products", [(i, i + 31) for i in range(31)], lambda: 1000),
        network_of("star of 62 vectors", [(i, 62) for i in range(62)], lambda: 2),
        network_of("18 operands, each with 40 labels", [tuple(range(18))] * 40, lambda: 2),
        network_of("18 operands, each with half the labels", dense(18, 9), lambda: 2),
        network_of("18 operands, three on each label", dense(18, 3), lambda: 2),
    ]


def run_accy(program: Path, strategy: str, networks: list[Network]) -> list[Result]:
    lines = "".join(network.line() + "\n" for network in networks)
    output = subprocess.run(
        [program, strategy], input=lines, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    results = []
    for network, line in zip(networks, output.splitlines(), strict=True):
        seconds, *places = line.split()
        path: Steps = [(int(a), int(b)) for a, b in zip(places[::2], places[1::2], strict=True)]
        results.append(Result(network.flops(path), float(seconds)))
    return results


def run_peer(saved: Path, optimize: str, networks: list[Network]) -> list[Result]:
    known = json.loads(saved.read_text()) if saved.exists() else {}
    results = []
    for network in networks:
        key = f"{opt_einsum.__version__} {optimize} {network.line()}"
        if key not in known:
            times: list[float] = []
            while sum(times) < 0.02:
                start = time.process_time()
                path, _ = opt_einsum.contract_path(
                    network.equation, *network.shapes, shapes=True, optimize=optimize
                )
                times.append(time.process_time() - start)
            known[key] = [network.flops(path), statistics.median(times)]
            saved.write_text(json.dumps(known))
        results.append(Result(*known[key]))
    return results


def print_row(name: str, pairs: Iterable[tuple[Result, Result]]) -> tuple[list[float], float]:
    """Returns the ratios of FLOPs, and the mean gain in planning time."""
    flops, gains = zip(*((a.flops / b.flops, b.seconds / a.seconds) for a, b in pairs), strict=True)
    mean, gain = statistics.geometric_mean(flops), statistics.geometric_mean(gains)
    print(
        f"| {name} | {len(flops)} | {mean:.3f} | {max(flops):.3f} "
        f"| {gain:.0f}x | {min(gains):.1f}x |"
    )
    return list(flops), gain


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help="accy_einsum_paths")
    parser.add_argument("--saved", type=Path, required=True, help="opt_einsum's results")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    networks = seeded_networks(arguments.seed)
    small = [network for network in networks if len(network.shapes) <= MOST_DP_OPERANDS]
    high_quality = run_peer(arguments.saved, "auto-hq", networks)
    dp = run_peer(arguments.saved, "dp", small)

    def against_high_quality(strategy: str) -> list[tuple[Result, Result]]:
        return list(zip(run_accy(arguments.program, strategy, networks), high_quality, strict=True))

    print(f"accy against opt_einsum {opt_einsum.__version__}; means are geometric\n")
    print("| searches | networks | FLOPs, mean | worst | plans faster, mean | least |")
    print("| --- | --- | --- | --- | --- | --- |")
    automatic = against_high_quality("auto")
    flops, gain = print_row("`auto` / `auto-hq`", automatic)
    for kind in dict.fromkeys(network.kind for network in networks):
        chosen = (p for p, n in zip(automatic, networks, strict=True) if n.kind == kind)
        print_row(f"of those, {kind}", chosen)
    for strategy in ("greedy", "beam", "anytime"):
        print_row(f"`{strategy}` / `auto-hq`", against_high_quality(strategy))
    optimal = run_accy(arguments.program, "optimal", small)
    exact, _ = print_row("`optimal` / `dp`", zip(optimal, dp, strict=True))

    print("\n| network | time of `auto` |\n| --- | --- |")
    slowest = max(ours.seconds for ours, _ in automatic)
    print(f"| the slowest of the {len(networks)} | {slowest * 1e3:.1f} ms |")
    hard = hard_networks(arguments.seed)
    for network, result in zip(hard, run_accy(arguments.program, "auto", hard), strict=True):
        print(f"| {network.kind} | {result.seconds * 1e3:.1f} ms |")
        slowest = max(slowest, result.seconds)

    targets = {
        "auto's paths cost no more than auto-hq's": math.prod(flops) <= 1,
        "auto plans 10 times faster": gain >= 10,
        "optimal is never worse than dp": max(exact) <= 1,
        "auto ends within a second": slowest < 1,
    }
    missed = [target for target, met in targets.items() if not met]
    for target in missed:
        print(f"missed: {target}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
