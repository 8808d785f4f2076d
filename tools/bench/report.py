"""Makes tables and a chart from the benchmark's CSV files, which results.hpp describes."""

import argparse
import csv
import html
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import TypeVar

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
# The text between <!-- KIND FILE WORD... --> and <!-- end --> is made from FILE.
REGION = re.compile(r"(<!-- (ratios|times|versions) (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)

Row = dict[str, str]
Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Ratio:
    """accy's speed-up on one problem: over its fastest peer, or over one that stands apart."""

    title: str  # of its row in a table: the group, the kind, and a peer that stands apart
    problem: str
    threads: int
    peer: str
    value: float


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def read(file: Path) -> list[Row]:
    with file.open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    if not rows or "speed_up" not in rows[0]:
        raise SystemExit(f"{file} holds no benchmark results")
    for row in rows:
        if row["note"].startswith("FAILED"):
            raise SystemExit(f"{file}: {row['group']} {row['problem']} {row['note']}")
    return [row for row in rows if row["median"]]


def key_of(row: Row) -> tuple[str, str, str]:
    return row["group"], row["problem"], row["threads"]


def title_of(row: Row) -> str:
    apart = f", beside {row['contender']}" if row["role"] == "apart" else ""
    return f"{row['group']}: {row['kind']}{apart}"


def ratios_of(rows: list[Row]) -> list[Ratio]:
    peers = (row for row in rows if row["role"] != "accy")
    ratios = []
    for (title, (_, problem, threads)), rivals in grouped(
        peers, lambda row: (title_of(row), key_of(row))
    ).items():
        value, peer = min((float(row["speed_up"]), row["contender"]) for row in rivals)
        ratios.append(Ratio(title, problem, int(threads), peer, value))
    return ratios


def figure(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def duration(ns: float) -> str:
    scale, unit = (1, "ns") if ns < 1e3 else (1e3, "us") if ns < 1e6 else (1e6, "ms")
    return f"{figure(ns / scale)} {unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def ratios_table(ratios: list[Ratio]) -> str:
    counts = sorted({ratio.threads for ratio in ratios})
    rows = []
    for title, alike in grouped(ratios, lambda ratio: ratio.title).items():
        values = [[ratio.value for ratio in alike if ratio.threads == count] for count in counts]
        means = [figure(geometric_mean(each)) if each else "" for each in values]
        rows.append([title, *means, figure(min(ratio.value for ratio in alike))])
    threads = [f"{count} thread{'s' * (count > 1)}" for count in counts]
    return table(["problems", *threads, "worst"], rows)


def times_table(rows: list[Row], groups: Sequence[str]) -> str:
    ours = (row for row in rows if row["role"] == "accy" and row["group"] in groups)
    cells = []
    for title, alike in grouped(ours, title_of).items():
        times = sorted(float(row["median"]) for row in alike)
        cells.append([title, " to ".join(dict.fromkeys(map(duration, (times[0], times[-1]))))])
    return table(["calls", "time"], cells)


def versions(rows: list[Row]) -> str:
    found = {f"{row['contender'].split()[0]} {row['version']}" for row in rows if row["version"]}
    return f"Versions: {', '.join(sorted(found, key=str.lower))}.\n"


def worst_table(ratios: list[Ratio], count: int) -> str:
    worst = sorted(ratios, key=lambda ratio: ratio.value)[:count]
    rows = ([r.title, r.problem, str(r.threads), figure(r.value), r.peer] for r in worst)
    return table(["problems", "problem", "threads", "speed-up", "peer"], rows)


def changes_table(old: list[Row], new: list[Row]) -> str:
    """accy's own speed in `new` over that in `old`, on the problems that both have."""
    before = {key_of(row): float(row["median"]) for row in old if row["role"] == "accy"}
    ours = (row for row in new if row["role"] == "accy" and key_of(row) in before)
    gains = ((row, before[key_of(row)] / float(row["median"])) for row in ours)
    return ratios_table([Ratio(title_of(r), "", int(r["threads"]), "", gain) for r, gain in gains])


def chart(ratios: list[Ratio]) -> str:
    """A line for each row of the table, with a dot for each problem, on a logarithmic axis."""
    width, left, top, height, least, most = 920, 330, 40, 22, -3, 5
    lines = grouped(ratios, lambda ratio: ratio.title)
    bottom = top + height * len(lines)
    colours = {True: "#0072b2", False: "#d55e00"}

    def place(value: float) -> float:
        octave = min(max(math.log2(value), least), most)
        return round(left + (octave - least) * (width - left - 24) / (most - least), 1)

    def text(x: float, y: float, words: str, anchor: str = "end", colour: str = "#222") -> str:
        words = html.escape(words)
        return f"<text x='{x}' y='{y}' text-anchor='{anchor}' fill='{colour}'>{words}</text>"

    def upright(value: float, start: float, end: float, colour: str, stroke: int = 1) -> str:
        return (
            f"<path d='M{place(value)} {start}V{end}' stroke='{colour}' stroke-width='{stroke}'/>"
        )

    parts = [
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {bottom + 28}' "
        "font-family='sans-serif' font-size='12'>",
        "<rect width='100%' height='100%' fill='#fff'/>",
        text(
            width - 12, 15, "Speed-up over the fastest peer. Dots are problems, bars their means."
        ),
        text(width - 100, 31, "one thread", colour=colours[True]),
        text(width - 12, 31, "all threads", colour=colours[False]),
    ]
    for octave in range(least, most + 1):
        label = f"{2**octave}x{'+' * (octave == most)}"
        parts.append(upright(2**octave, top, bottom, "#e8e8e8" if octave else "#888"))
        parts.append(text(place(2**octave), bottom + 16, label, "middle"))
    for number, (title, alike) in enumerate(lines.items()):
        middle = top + height * (number + 0.5)
        parts.append(text(left - 12, middle + 4, title))
        for alone, some in grouped(alike, lambda ratio: ratio.threads == 1).items():
            y = middle + (-4 if alone else 4)
            dots = "".join(f"<circle cx='{place(r.value)}' cy='{y}' r='3'/>" for r in some)
            parts.append(f"<g fill='{colours[alone]}' fill-opacity='.45'>{dots}</g>")
            mean = geometric_mean(ratio.value for ratio in some)
            parts.append(upright(mean, y - 4, y + 4, colours[alone], 3))
    return "\n".join([*parts, "</svg>\n"])


def made_for(page: Path) -> dict[Path, str]:
    """The page with its regions made afresh, and the charts that its `ratios` regions name."""
    files = {}

    def remake(region: re.Match[str]) -> str:
        file, *words = region[3].split()
        rows = read(page.parent / file)
        if region[2] == "ratios":
            files.update({page.parent / name: chart(ratios_of(rows)) for name in words})
            text = ratios_table(ratios_of(rows))
        else:
            text = times_table(rows, words) if region[2] == "times" else versions(rows)
        return f"{region[1]}\n{text}\n{region[4]}"

    files[page] = REGION.sub(remake, page.read_text("utf-8"))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "csv", type=Path, nargs="?", help="summarise this; without one, remake docs/performance.*"
    )
    parser.add_argument("--worst", type=int, default=10, help="how many problems to list (10)")
    parser.add_argument("--since", type=Path, help="instead, show accy's speed over that in this")
    arguments = parser.parse_args()
    if arguments.csv is None:
        for file, text in made_for(PAGE).items():
            file.write_text(text, "utf-8")
    elif arguments.since:
        print(changes_table(read(arguments.since), read(arguments.csv)))
    else:
        ratios = ratios_of(read(arguments.csv))
        print(ratios_table(ratios), worst_table(ratios, arguments.worst), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        raise SystemExit(str(error)) from None
