"""Counts what accy's kernels and its peers' do on the same small problems. These are not speeds.

accy runs the candidates that are its defaults at full size. Blocks run one at a time and in order,
so that no count includes waiting for another block.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from importlib.metadata import version

from context import HERE, ONE_BY_ONE, Context, ProgramError, digest, print_table, remembered
from problems import chosen_candidates, default_candidates, ranking
from third_parties import RUN_TRITON, cutlass_options, nvcc_program

MOST_SECTORS = 1.05
NOTABLE_INSTRUCTIONS = 1.2
TRACE = re.compile(r"instructions: ([^;]*);.* sectors (\d+);.* bank conflicts (\d+);")
SIDE, DEPTH = 512, 1024  # of the products

# accy's call with its shape left open, the full and the small shape, and count_cub.cu's job.
CUB_PROBLEMS = [
    *((f"scan {t}:{{}} --dtype {t}", "16777216", "1048576", f"scan_{t}") for t in ["i8", "i32"]),
    *((f"scan {t}:{{}} --dtype {t}", "16777216", "524288", f"scan_{t}") for t in ["f32", "i64"]),
    ("sort u32:{}", "16777216", "262144", "sort_u32"),
    ("sort u64:{}", "16777216", "262144", "sort_u64"),
    ("sort u32:{0} u32:{0}", "16777216", "262144", "sort_pairs"),
    ("sort u32:{}", "1048576x32", "2048x32", "sort_rows"),
    ("sort u32:{}", "16384x1024", "64x1024", "sort_rows"),
]

# Products in bf16 as batches, m, n and k: at full size, and as counted. Those that split k stay
# whole, since a smaller one would have shallower slices, and more traffic for their sums. The
# odd one keeps m and n, which decide how often a factor that was copied is read.
IRREGULAR_PRODUCTS = [
    ((1, 16, 4096, 4096), (1, 16, 1024, 4096)),
    ((1, 128, 4096, 4096), (1, 128, 4096, 4096)),
    ((1, 32, 50257, 768), (1, 32, 4177, 768)),
    ((1, 4095, 4097, 4093), (1, 4095, 4097, 509)),
    ((1, 128, 128, 262144), (1, 128, 128, 262144)),
    ((4096, 32, 32, 32), (64, 32, 32, 32)),
]


@dataclass(frozen=True)
class Counts:
    instructions: int
    sectors: int
    conflicts: int


@dataclass(frozen=True)
class Comparison:
    profile: str
    problem: str
    candidate: str
    peer: str
    ours: Counts
    theirs: Counts

    def moves_too_much(self) -> bool:
        return self.ours.sectors > MOST_SECTORS * self.theirs.sectors

    def fails(self) -> bool:
        """Split-K spends traffic on filling the device, which the peer does not attempt."""
        return self.moves_too_much() and not self.candidate.endswith("_split")

    def cells(self) -> list[object]:
        sectors = self.ours.sectors / self.theirs.sectors
        instructions = self.ours.instructions / self.theirs.instructions
        notes = ["TOO MANY SECTORS" if self.fails() else "many sectors"] * self.moves_too_much()
        notes += ["many instructions"] * (instructions > NOTABLE_INSTRUCTIONS)
        return [
            *(self.profile, self.problem, f"`{self.candidate}`", self.peer),
            *(self.ours.sectors, self.theirs.sectors, f"{sectors:.2f}"),
            *(self.ours.instructions, self.theirs.instructions, f"{instructions:.2f}"),
            "; ".join(notes),
        ]


def count(context: Context, profile: str, command: Sequence[object]) -> Counts:
    """The sum over all of a program's launches."""
    settings = ONE_BY_ONE | {"GPUSIM_ARCH": profile, "GPUSIM_TRACE": 1}
    launches = TRACE.findall(context.must_run(command, **settings).stderr)
    if not launches:
        raise ProgramError(f"{command} launched nothing")
    return Counts(
        sum(int(n) for launch in launches for n in re.findall(r"\d+", launch[0])),
        sum(int(launch[1]) for launch in launches),
        sum(int(launch[2]) for launch in launches),
    )


def count_peer(context: Context, profile: str, command: Sequence[object]) -> Counts:
    """Kept in the cache for as long as gpusim and the peer stay the same."""
    files = [context.build / "gpusim/libcuda.so.1", *sorted(HERE.glob("*triton*.py"))]
    words = [str(word).rpartition("/")[2] for word in command]
    inputs = [profile, str(ONE_BY_ONE), version("triton"), *words]
    name = digest(*inputs, *(file.read_text("latin-1") for file in files))
    file = context.cache / f"counts_{name}.json"
    return Counts(*remembered(file, lambda: astuple(count(context, profile, command))))


def count_accy(context: Context, profile: str, call: str, candidate: str) -> Counts:
    return count(context, profile, context.run_command(call, candidate, context.folder))


def beside_cub(context: Context) -> Iterator[Comparison]:
    for profile in context.profiles(["sm_90"]):
        for call, full, small, job in CUB_PROBLEMS:
            family = call.split()[0]
            if not context.wants(family):
                continue
            for candidate in chosen_candidates(context, profile, call.format(full)):
                ours = count_accy(context, profile, call.format(small), candidate)
                program = nvcc_program(context, "count_cub", profile, f"-DJOB={job}")
                theirs = count_peer(context, profile, [program, *small.split("x")])
                problem = " ".join(call.format(small).split("--")[0].split())
                yield Comparison(profile, f"`{problem}`", candidate, "CUB", ours, theirs)


def product(
    dtype: str, side: int, depth: int, a_by_rows: bool = True, b_by_rows: bool = True
) -> str:
    a = f"{dtype}:{side}x{depth}" + ("" if a_by_rows else f"@1,{side}")
    b = f"{dtype}:{depth}x{side}" + ("" if b_by_rows else f"@1,{depth}")
    return f"matmul {a} {b}"


def matmuls(context: Context) -> Iterator[tuple[str, str, str]]:
    """The profile, type and candidate of each."""
    for profile in context.profiles(["sm_80", "sm_90"]) if context.wants("matmul") else []:
        for dtype in ["bf16", "f32"]:
            for candidate in chosen_candidates(context, profile, product(dtype, 4096, 4096)):
                # With a filter, each candidate is counted on the type that it is for.
                if not context.kernel or ("mma" in candidate) == (dtype == "bf16"):
                    yield profile, dtype, candidate


def matmul_peers(
    context: Context, profile: str, dtype: str, candidate: str
) -> Iterator[tuple[str, list[object]]]:
    """The tile decides the traffic, so each peer is given the one in the candidate's name."""
    tile = re.search(r"(\d+)x(\d+)", candidate)
    m, n = (int(tile[1]), int(tile[2])) if tile else (0, 0)
    if not {m, n} <= {64, 128, 256}:
        print(f"no peer is built with the tile of {candidate}")
        return
    hopper = "wgmma" in candidate
    # Only wgmma needs more than sm_80, whose programs run on every later profile.
    target = profile if hopper else min(profile, "sm_80")
    kind = "WARPGROUP" if hopper else "WARP" if dtype == "bf16" else "THREAD"
    options = cutlass_options(kind, m, n, {"WARPGROUP": 64, "WARP": 32, "THREAD": 8}[kind])
    shape = [SIDE, SIDE, DEPTH]
    yield "CUTLASS", [nvcc_program(context, "count_cutlass", target, *options), *shape]
    if dtype == "bf16":
        arguments = [target.removeprefix("sm_"), int(hopper), m, n, 64 if hopper else 32]
        yield "Triton", [*RUN_TRITON, *arguments, *shape]


def beside_matmuls(context: Context) -> Iterator[Comparison]:
    for profile, dtype, candidate in matmuls(context):
        ours = count_accy(context, profile, product(dtype, SIDE, DEPTH), candidate)
        problem = f"{dtype} {SIDE}x{SIDE}x{DEPTH}"
        for peer, command in matmul_peers(context, profile, dtype, candidate):
            theirs = count_peer(context, profile, command)
            yield Comparison(profile, problem, candidate, peer, ours, theirs)


def beside_irregular(context: Context) -> Iterator[Comparison]:
    """Triton has our tile and `mma`, and neither splits k nor copies a factor."""

    def call(batches: int, m: int, n: int, k: int) -> str:
        return f"matmul bf16:{batches}x{m}x{k} bf16:{batches}x{k}x{n}"

    for profile in context.profiles(["sm_90"]) if context.wants("matmul") else []:
        for full, small in IRREGULAR_PRODUCTS:
            batches, *shape = small
            problem = "bf16 " + f"{batches} of " * (batches > 1) + "x".join(map(str, shape))
            for candidate in default_candidates(*ranking(context, profile, call(*full))):
                if context.kernel not in candidate:
                    continue
                if not (tile := re.search(r"mma_(\d+)x(\d+)", candidate)):
                    raise ProgramError(f"Triton has no kernel like {candidate}, for {problem}")
                ours = count_accy(context, profile, call(*small), candidate)
                one = count_peer(context, profile, [*RUN_TRITON, 80, 0, *tile.groups(), 32, *shape])
                theirs = Counts(*(batches * figure for figure in astuple(one)))
                yield Comparison(profile, problem, candidate, "Triton", ours, theirs)


def main_loop_conflicts(context: Context, profile: str, dtype: str, candidate: str) -> list[object]:
    """For each order of the operands, the bank conflicts that doubling k adds."""
    cells: list[object] = []
    for orders in itertools.product([True, False], repeat=2):
        calls = [product(dtype, SIDE // 2, depth, *orders) for depth in [DEPTH // 2, DEPTH]]
        if candidate not in ranking(context, profile, calls[0])[1]:
            cells.append("unfit")
            continue
        short, long = (count_accy(context, profile, call, candidate).conflicts for call in calls)
        cells.append(long - short)
    return cells


def run(context: Context) -> bool:
    context.toolkit_program("nvcc")
    comparisons = [*beside_matmuls(context), *beside_irregular(context), *beside_cub(context)]
    conflicts = {each: main_loop_conflicts(context, *each) for each in matmuls(context)}
    if not comparisons and not conflicts:
        raise ProgramError("no kernel passes the filters")
    header = ["profile", "problem", "candidate", "peer", "our sectors", "theirs", "ratio"]
    header += ["our instructions", "theirs", "ratio", "notes"]
    print_table(header, [comparison.cells() for comparison in comparisons])
    if conflicts:
        print("Bank conflicts in the main loop, with a and b by rows or by columns:\n")
        orders = [", ".join(pair) for pair in itertools.product(["rows", "columns"], repeat=2)]
        rows = [[p, dtype, f"`{name}`", *cells] for (p, dtype, name), cells in conflicts.items()]
        print_table(["profile", "type", "candidate", *orders], rows)
    clean = all(cell in (0, "unfit") for cells in conflicts.values() for cell in cells)
    return clean and not any(comparison.fails() for comparison in comparisons)
