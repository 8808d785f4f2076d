"""Assembles the benchmark's kernels, and looks for spills, serialized wgmma and tensor cores."""

import re
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from context import Context, print_table
from problems import Part, distinct_parts, programs


def expected_opcodes(ptx: str) -> set[str]:
    """What each of its products must become in machine code."""
    opcodes = set()
    for form in set(re.findall(r"\b(?:wgmma\.mma_async|mma\.sync)[\w.:]*", ptx)):
        kind = "I" if ".s32" in form else "D" if ".f64" in form else "H"
        opcodes.add(kind + ("GMMA" if form.startswith("wgmma") else "MMA"))
    return opcodes


def overdraws_registers(ptx: str, at_launch: int) -> bool:
    """Whether a setmaxnreg.inc would wait for ever. One warpgroup gives, and the others take."""
    asked = dict(re.findall(r"setmaxnreg\.(inc|dec)\S* (\d+)", ptx))
    if "inc" not in asked:
        return False
    groups = int(re.findall(r"\.maxntid (\d+)", ptx)[0]) // 128
    return int(asked.get("dec", at_launch)) + (groups - 1) * int(asked["inc"]) > groups * at_launch


def inspect(context: Context, part: Part) -> list[object]:
    """A row of the table. Its last cell holds the faults."""
    nvdisasm = distribution("nvidia-cuda-nvdisasm").locate_file("nvidia/cu13/bin/nvdisasm")
    target = re.findall(r"^\.target (\w+)", part.ptx, re.MULTILINE)[0]
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        ptx.write_text(part.ptx)
        ptxas = context.toolkit_program("ptxas")
        result = context.must_run([ptxas, "-v", f"-arch={target}", ptx, "-o", cubin])
        log = result.stdout + result.stderr
        wanted = expected_opcodes(part.ptx)
        sass = context.must_run([nvdisasm, "-c", cubin]).stdout if wanted else ""

    def figure(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log)))

    spills = figure(r"(\d+) bytes spill")
    registers = figure(r"Used (\d+) registers")
    found = set(re.findall(r"\b[HID]G?MMA\b", sass))
    faults = [f"NO {opcode}" for opcode in sorted(wanted - found)]
    faults += ["SPILLS"] * (spills > 0)
    faults += ["SETMAXNREG WOULD HANG"] * overdraws_registers(part.ptx, registers)
    faults += [
        "WARNING: " + line.partition(":")[2].strip()
        for line in log.splitlines()
        if re.search("serialized|Performance Loss|setmaxnreg", line)
    ]
    figures = [registers, spills, figure(r"(\d+) bytes stack frame")]
    return [*part.cells(), *figures, ", ".join(sorted(found)), "; ".join(faults)]


def run(context: Context) -> bool:
    context.toolkit_program("ptxas")
    groups = programs(context)
    rows = context.map(lambda part: inspect(context, part), distinct_parts(groups))
    header = ["profile", "problem", "candidate", "kernel", "registers", "spilled bytes"]
    print_table([*header, "stack bytes", "tensor cores", "faults"], rows)

    faults = sum(bool(row[-1]) for row in rows)
    for group in groups:
        first = group[0]
        opcodes = " ".join(opcode for part in group for opcode in expected_opcodes(part.ptx))
        # A filter on names also brings in candidates that the model would not choose.
        needed = "MMA" if first.problem.needs_tensor_cores and not context.kernel else ""
        if ("GMMA" if "wgmma" in first.candidate else needed) not in opcodes:
            print("NO TENSOR CORES:", *first.cells()[:3])
            faults += 1
    print(f"{len(rows)} kernels, {faults} with faults")
    return faults == 0
