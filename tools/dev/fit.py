"""Times every CPU candidate on random calls, and refits families/common/cpu_rates.hpp to them."""

import argparse
import json
import math
import os
import random
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

RATES_FILE = Path(__file__).resolve().parents[2] / "families/common/cpu_rates.hpp"
MOST_ELEMENTS = 1 << 24  # of one tensor
MOST_MULTIPLIES = 1 << 27  # so that the slowest candidate ends within a second

draw = random.Random()


def sizes(*limits: int, most: int = MOST_ELEMENTS) -> list[int]:
    """Spread evenly over the magnitudes up to each limit, with a product of at most `most`."""
    while True:
        drawn = [round(limit ** draw.random()) for limit in limits]
        if draw.random() < 0.5:
            drawn = [size if size < 8 else size // 8 * 8 for size in drawn]
        if math.prod(drawn) <= most:
            return drawn


def number_type() -> str:
    return draw.choice(["f32", "f32", "f32", "f64", "f16", "i8", "i32", "i64"])


def matrix(dtype: str, rows: int, columns: int) -> str:
    """Row-major, or now and then column-major."""
    return f"{dtype}:{rows}x{columns}" + (f"@1,{rows}" if draw.random() < 0.3 else "")


def any_matrix() -> str:
    return matrix(number_type(), *sizes(1 << 16, 1 << 22))


def matmul() -> str:
    dtype = number_type()
    if draw.random() < 0.1:
        batch, m, n, k = sizes(4096, 32, 32, 32)
        return f"{dtype}:{batch}x{m}x{k} {dtype}:{batch}x{k}x{n} --prepared"
    n, k = sizes(1 << 16, 1 << 14)
    most_rows = min(1024, MOST_MULTIPLIES // (n * k), MOST_ELEMENTS // n)
    [m] = sizes(1 if draw.random() < 0.25 else most_rows)
    return f"{matrix(dtype, m, k)} {matrix(dtype, k, n)}"


def syrk() -> str:
    return matrix(number_type(), *sizes(512, 8192, most=MOST_MULTIPLIES // 512))


def topk() -> str:
    rows, length = sizes(1024, 1 << 20)
    return f"f32:{rows}x{length} --k {sizes(min(length, 1024))[0]}"


def gather() -> str:
    rows, length = sizes(1 << 16, 1024)
    return f"f32:65536x{length} i64:{rows}"


def compact() -> str:
    rows, length = sizes(1 << 22, 16)
    return f"f32:{rows}x{length} bool:{rows}"


def segment_sum() -> str:
    rows, length = sizes(1 << 22, 256)
    return f"f32:{rows}x{length} i64:{1 + sizes(rows)[0]}"


def scatter() -> str:
    rows, length = sizes(1 << 22, 256)
    out = f"f32:{sizes(1 << 16)[0]}x{length}"
    return f"f32:{rows}x{length} i64:{rows} --out {out} --combine {draw.choice(['sum', 'max'])}"


def search_sorted() -> str:
    return f"i64:{sizes(1 << 22)[0]} i64:{sizes(1 << 20)[0]}"


def map_call() -> str:
    text = draw.choice(["e0*e0+1", "e0*rsqrt(mean(e0*e0))", "p=exp(e0-max(e0));p/sum(p)"])
    return f"{any_matrix()} --expression {text} --axis {draw.randrange(2)}"


def attention() -> str:
    features = draw.choice([64, 128])  # each count costs a compile
    heads, members, queries, keys = sizes(16, 8, 1024, 8192, most=MOST_MULTIPLIES // features)
    cache = f"{draw.choice(['f16', 'f32'])}:{heads}x{keys}x{features}"
    return f"f32:{heads * members}x{queries}x{features} {cache} {cache}"


# For each op, the tensors and flags of a random call.
CALLS: dict[str, Callable[[], str]] = {
    "matmul": matmul,
    "syrk": syrk,
    "copy": any_matrix,
    "map": map_call,
    "scan": lambda: f"{any_matrix()} --axis {draw.randrange(2)}",
    "reduce": lambda: f"{any_matrix()} --axes {draw.randrange(2)}",
    "sort": any_matrix,
    "argsort": any_matrix,
    "topk": topk,
    "gather": gather,
    "compact": compact,
    "segment-sum": segment_sum,
    "scatter": scatter,
    "search-sorted": search_sorted,
    "attention": attention,
}


def measure(accy: Path, ops: list[str], calls: int, times: Path) -> None:
    """Adds to `times`. Every other call has one thread, and the rest have all."""
    for op in ops:
        for number in range(calls):
            call = f"{op} {CALLS[op]()}"
            print(call, file=sys.stderr)
            flags = ["--device", "cpu", "--all", "--seconds", "0.2", "--times", str(times)]
            threads = {"ACCY_THREADS": "1"} if number % 2 == 0 else {}
            subprocess.run(
                [str(accy), "bench", *call.split(), *flags],
                env=os.environ | threads,
                stdout=subprocess.DEVNULL,
                check=True,
            )


def rewritten(text: str, rates: dict[str, float], origin: str) -> str:
    """The file of rates with these values, and a line that says where they came from."""
    text = re.sub(
        r"ACCY_RATE\((\w+), [^)]*\)",
        lambda rate: f"ACCY_RATE({rate[1]}, {rates[rate[1]]:.3g})" if rate[1] in rates else rate[0],
        text,
    )
    if set(re.findall(r"ACCY_RATE\((\w+),", text)) <= rates.keys():
        text = re.sub(r"// Fitted .*\n", "", text)
    return text.replace("#pragma once", f"// Fitted {origin}.\n#pragma once", 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev.sh fit", description=__doc__)
    parser.add_argument("--accy", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("ops", nargs="*", metavar="OP", help="default: all")
    parser.add_argument("--calls", type=int, default=200, help="to time for each op")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--times",
        type=Path,
        help="a file to add to, and to fit all of; default: a new one in build/",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the rates, and change none")
    arguments = parser.parse_args()
    if unknown := set(arguments.ops) - CALLS.keys():
        parser.error(f"no calls of {', '.join(sorted(unknown))}; the ops are {', '.join(CALLS)}")

    times = arguments.times or arguments.accy.parent.parent / "cpu-times.csv"
    if not arguments.times:
        times.unlink(missing_ok=True)
    draw.seed(arguments.seed)
    measure(arguments.accy, arguments.ops or list(CALLS), arguments.calls, times)

    report = json.loads(subprocess.check_output([arguments.accy, "fit", times, "--json"]))
    fitted = next((fit for fit in report["architectures"] if fit["architecture"] == "cpu"), None)
    if fitted is None:
        sys.exit(f"{times} has no times of a CPU")
    for name, value in fitted["rates"].items():
        print(f"{name} {value:.3g}")
    for when in ("before", "after"):
        error, choice = fitted[when]["error"], fitted[when]["choice"]
        print(f"{when}: predictions {error:.1%} off, choices at {choice:.1%} of the best")
    if not arguments.dry_run:
        machines = sorted({re.sub(r", \d+ threads?", "", name) for name in fitted["devices"]})
        ops = ", ".join(arguments.ops) or "all ops"
        origin = f"for {ops}, to {fitted['times']} times on {' and '.join(machines)}"
        RATES_FILE.write_text(rewritten(RATES_FILE.read_text(), fitted["rates"], origin))


if __name__ == "__main__":
    main()
