"""Checks that every #include keeps to the layers. Usage: check_layers.py ROOT"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include from those of its own level and below.
LEVELS = {
    "include": 0,
    "support": 1,
    "cache": 2,
    "jit": 3,
    "runtime": 4,
    "families": 5,
    "tools": 6,
    "tests": 6,
}
# The floors of runtime/, lowest first. Each is a folder, or a header with its source.
FLOORS = (
    "family",
    "base",
    "call",
    "workload",
    "tables",
    "compile",
    "context",
    "plan",
    "tuning",
    "dispatch",
    "deployment",
    "api",
)
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh", ".inc"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
FAMILY_INTERFACE = Path("runtime/family.hpp")
GPUSIM = Path("tests/gpusim")


def is_kernel(file: Path) -> bool:
    return file.parts[0] == "families" and "kernels" in file.parts[:-1]


def floor(file: Path) -> str:
    """The floor of a file of runtime/."""
    return Path(file.parts[1]).stem


def family(file: Path) -> str | None:
    """The family that a file belongs to, if any. What families share is in families/common/."""
    folder = file.parts[1] if file.parts[0] == "families" and len(file.parts) > 2 else None
    return None if folder == "common" else folder


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that `source` gets by including `name`, or None for an outside header."""
    for folder in (source.parent, Path(), Path("include")):
        file = (root / folder / name).resolve()
        if file.is_file() and file.is_relative_to(root):
            return file.relative_to(root)
    return None


def objection(source: Path, name: str, header: Path | None) -> str | None:
    """The rule that this include breaks, if any."""
    layer = source.parts[0]
    if layer == "runtime" and floor(source) not in FLOORS:
        return f"runtime/{floor(source)} is not one of the floors"
    if layer == "families" and header and family(header) not in (None, family(source)):
        return f"only {family(header)} includes its own files; share through families/common/"
    if is_kernel(source):
        return None if header and is_kernel(header) else "kernels include only other kernel files"
    if header is None:
        if layer == "include" and not re.fullmatch(r"[a-z_]+|std[a-z]+\.h", name):
            return "public headers use only the standard library"
        return None
    used = header.parts[0]
    if source.is_relative_to(GPUSIM) and not header.is_relative_to(GPUSIM):
        return "gpusim shares no code with the product"
    if used not in LEVELS or LEVELS[used] > LEVELS[layer]:
        return f"{used}/ is not below {layer}/"
    if (
        layer == used == "runtime"
        and floor(header) not in FLOORS[: FLOORS.index(floor(source)) + 1]
    ):
        return f"runtime/{floor(header)} is not below runtime/{floor(source)}"
    if layer == "families" and used not in (layer, "include") and header != FAMILY_INTERFACE:
        return f"families see the lower layers only through {FAMILY_INTERFACE}"
    return None


def sources(root: Path) -> list[Path]:
    files = (file for layer in LEVELS for file in (root / layer).rglob("*"))
    return sorted(file.relative_to(root) for file in files if file.suffix in SUFFIXES)


def violations(root: Path, source: Path) -> Iterator[str]:
    for number, line in enumerate((root / source).read_text("utf-8").splitlines(), start=1):
        if match := INCLUDE.match(line):
            name = match[1]
            if rule := objection(source, name, resolve(root, source, name)):
                yield f"{source}:{number}: includes {name}, but {rule}"


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    root = Path(sys.argv[1]).resolve()
    files = sources(root)
    if not files:
        sys.exit(f"{root} has no sources")
    found = [violation for source in files for violation in violations(root, source)]
    print(*found, f"{len(files)} files, {len(found)} includes against the layers", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
