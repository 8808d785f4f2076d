"""A kernel's SASS, as nvdisasm prints it: its instructions, their stalls, and its loops."""

import itertools
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from tempfile import NamedTemporaryFile

from context import ProgramError

TENSOR_OPCODES = {"HMMA", "IMMA", "DMMA", "HGMMA", "IGMMA"}
FMA_OPCODES = {"FFMA", "DFMA", "IMAD"}
LOCAL_OPCODES = {"LDL", "STL"}
LEAVING = {"BRA", "BRX", "EXIT", "RET"}

# A label, a place in the source, or an instruction with the two halves of its encoding.
ITEM = re.compile(
    r"^(?P<label>\S+):$"
    r'|//## File "[^"]*", line (?P<line>\d+)'
    r"|/\*[0-9a-f]{4,}\*/\s+(?P<guard>@\S+)?\s*(?P<name>[\w.]+)(?P<operands>[^;]*);"
    r"\s*/\* 0x\w+ \*/\s*/\* 0x(?P<high>\w+) \*/",
    re.MULTILINE,
)
# From sm_70 on, bits 105 to 108 hold the cycles that a warp waits before its next instruction.
STALL_SHIFT = 105 - 64


@dataclass(frozen=True)
class Instruction:
    name: str  # with its modifiers
    operands: tuple[str, ...]
    guarded: bool
    stall: int
    line: int  # of the source, if the cubin tells

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    @property
    def targets(self) -> list[str]:
        """The labels that a branch may lead to. Some are calls that never return."""
        branches = self.opcode in ("BRA", "BRX", "CALL")
        return re.findall(r"\.L_x_\d+", " ".join(self.operands)) if branches else []

    @property
    def conditional(self) -> bool:
        return self.guarded or (self.opcode == "BRA" and len(self.operands) > 1)


Code = Sequence[Instruction]


@dataclass(frozen=True)
class Kernel:
    name: str
    code: Code
    labels: dict[str, int]  # the place of the instruction that follows each

    def jumps(self) -> Iterator[tuple[int, int]]:
        """Where each branch is, and where it leads."""
        for place, instruction in enumerate(self.code):
            for label in instruction.targets:
                yield place, self.labels[label]

    def blocks(self) -> list[Code]:
        """The basic blocks, less those for a division's rare operands or a warp that has split."""
        starts = {place + 1 for place, each in enumerate(self.code) if each.opcode in LEAVING}
        starts |= {0, *(head for _, head in self.jumps())}
        usual = self.reachable(diverging=False)
        edges = itertools.pairwise(sorted(starts | {len(self.code)}))
        return [self.code[start:stop] for start, stop in edges if start in usual]

    def loops(self) -> list[range]:
        """Each from its head to the last branch back to it.

        Code that the assembler has moved to the end also branches back, as the retry of a wait
        does. That makes no loop, as long as there is a way to it that avoids where it leads.
        """
        ends = {
            head: place
            for place, head in self.jumps()
            if head < place and place not in self.reachable(avoiding=head)
        }
        return [range(head, end + 1) for head, end in ends.items()]

    def reachable(self, avoiding: int | None = None, diverging: bool = True) -> set[int]:
        """From the kernel's start, without following calls."""
        seen: set[int] = set()
        pending = [0]
        while pending:
            place = pending.pop()
            if place in seen or place in (avoiding, len(self.code)):
                continue
            seen.add(place)
            instruction = self.code[place]
            if diverging or instruction.name != "BRA.DIV":
                pending += [self.labels[label] for label in instruction.targets]
            if instruction.opcode not in LEAVING or instruction.conditional:
                pending.append(place + 1)
        return seen

    def main_loop(self) -> Code:
        """A product's loop over its stages. On the FMA pipes, that may hold one over depths."""
        if count(self.code, *TENSOR_OPCODES) > 0:
            return self.busiest_loop(TENSOR_OPCODES)
        return self.busiest_loop(FMA_OPCODES, "BAR")

    def busiest_loop(self, opcodes: set[str], *needed: str) -> Code:
        """Of the innermost loops with those and any `needed` ones, the one that has most."""
        loops = self.innermost_loops(opcodes, *needed)
        return max(loops, key=lambda code: count(code, *opcodes), default=[])

    def innermost_loops(self, opcodes: set[str], *needed: str) -> list[Code]:
        found = [
            loop
            for loop in self.loops()
            if count(code := self.within(loop), *opcodes)
            and all(count(code, opcode) for opcode in needed)
        ]
        inner = [a for a in found if not any(b != a and b[0] in a and b[-1] in a for b in found)]
        return [self.within(loop) for loop in inner]

    def within(self, places: range) -> Code:
        return self.code[places.start : places.stop]


def count(code: Code, *opcodes: str) -> int:
    return sum(instruction.opcode in opcodes for instruction in code)


def bank_conflicts(code: Code) -> int:
    """The FFMAs that read three registers from one of the two banks, which takes another cycle.

    A register that the instruction before marked `.reuse`, in the same position, is not read.
    """
    conflicts = 0
    kept: set[tuple[int, int]] = set()
    for instruction in code:
        found = (re.search(r"(?<!U)R(\d+)", operand) for operand in instruction.operands[1:])
        sources = {(position, int(match[1])) for position, match in enumerate(found) if match}
        read = {register for _, register in sources - kept}
        if instruction.opcode == "FFMA" and len(read) == 3:
            conflicts += len({register % 2 for register in read}) == 1
        kept = {each for each in sources if ".reuse" in instruction.operands[1 + each[0]]}
    return conflicts


def parse(listing: str) -> list[Kernel]:
    kernels = []
    for section in re.split(r"^\.text\.", listing, flags=re.MULTILINE)[1:]:
        name, _, text = section.partition(":")
        code: list[Instruction] = []
        labels, line = {}, 0
        for item in ITEM.finditer(text):
            if item["label"]:
                labels[item["label"]] = len(code)
            elif item["line"]:
                line = int(item["line"])
            else:
                operands = tuple(operand.strip() for operand in item["operands"].split(","))
                stall = int(item["high"], 16) >> STALL_SHIFT & 0xF
                code.append(Instruction(item["name"], operands, bool(item["guard"]), stall, line))
        kernels.append(Kernel(name, code, labels))
    return kernels


def disassemble(cubin: bytes) -> list[Kernel]:
    nvdisasm = distribution("nvidia-cuda-nvdisasm").locate_file("nvidia/cu13/bin/nvdisasm")
    with NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        flags = ["--print-code", "--print-instruction-encoding", "--print-line-info"]
        result = subprocess.run([str(nvdisasm), *flags, file.name], capture_output=True, text=True)
    if result.returncode != 0 or not (kernels := parse(result.stdout)):
        raise ProgramError(f"nvdisasm found no kernel: {result.stderr}")
    return kernels
