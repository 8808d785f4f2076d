"""Estimates how many machine instructions a program's kernels execute, though gpusim runs PTX.

gpusim tells how often warps ran each line of the PTX, and the assembler which line each machine
instruction came from. A basic block of machine code runs as often as its lines did.
"""

import functools
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from context import ONE_BY_ONE, Context, ProgramError
from machine_code import Code, Kernel, disassemble

# The assembler moves arithmetic from one block to another, but not these.
ANCHORS = re.compile(r"LD[GS]?|ST[GS]?|LDGSTS|ATOM[GS]?|REDG?|BAR|SHFL|VOTEU?|MATCH|REDUX")
STATEMENT = re.compile(r"\s*(?:@!?\S+\s+)?[a-z][\w.:]*(?:\s.*)?;")


@functools.cache
def assemble(ptxas: Path, ptx: str, name: str) -> Kernel:
    """With each statement's own line as its place in the source."""
    lines = [
        f".loc 1 {number} 0\n{line}" if STATEMENT.match(line) else line
        for number, line in enumerate(ptx.split("\n"), start=1)
    ]
    target = re.findall(r"^\.target (\w+)", ptx, re.MULTILINE)[0]
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text("\n".join([*lines, '.file 1 "ptx"\n']))
        flags = [f"--gpu-name={target}", f"--entry={name}", "--generate-line-info"]
        subprocess.run([ptxas, *flags, source, "-o", cubin], check=True)
        return disassemble(cubin.read_bytes())[0]


def runs_of(block: Code, executions: dict[int, int]) -> int:
    known = [each for each in block if not each.guarded and each.line in executions]
    anchors = [each for each in known if ANCHORS.fullmatch(each.opcode)]
    return statistics.median_low([executions[each.line] for each in anchors or known] or [0])


def executed(context: Context, profile: str, command: Sequence[object]) -> dict[str, int]:
    """The instructions of all warps, for each kernel that the program launches."""
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        context.must_run(command, GPUSIM_ARCH=profile, GPUSIM_EXECUTIONS=folder, **ONE_BY_ONE)
        for file in Path(folder).iterdir():
            name, pairs, ptx = file.read_text().split("\n", 2)
            executions = {int(line): int(n) for line, n in re.findall(r"(\d+):(\d+)", pairs)}
            for block in assemble(context.toolkit_program("ptxas"), ptx, name).blocks():
                totals[name] += len(block) * runs_of(block, executions)
    if not totals.total():
        raise ProgramError(f"{command} launched nothing")
    return totals
