"""Runs CUB's, CUTLASS's and Triton's kernels, unmodified, against host references."""

import hashlib
from importlib.metadata import distribution
from pathlib import Path

from context import HERE, Context, python_script

SOURCES = HERE.parents[1] / "tests/gpusim/calibration"


def cutlass_headers() -> str:
    return f"-I{distribution('nvidia-cutlass').locate_file('cutlass_library/source/include')}"


def nvcc_program(context: Context, name: str, profile: str, *options: str) -> Path:
    """Builds NAME.cu, unless the cache has it from the same sources, options and compiler."""
    nvcc = context.toolkit_program("nvcc")
    arch = profile.removeprefix("sm_").replace("90", "90a")
    files = [f"{name}.cu", "calibration.cuh", "runtime_shim.cpp", "compile.sh"]
    inputs = [*((SOURCES / file).read_text() for file in files), *options]
    inputs += [context.must_run([nvcc, "--version"]).stdout, distribution("nvidia-cutlass").version]
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:16]
    program = context.cache / f"{name}_{arch}_{digest}"
    if not program.exists():
        fresh = context.folder / f"{program.name}.new"
        gpusim = context.build / "gpusim"
        context.must_run([SOURCES / "compile.sh", nvcc, name, arch, gpusim, fresh, *options])
        context.must_run(["mv", fresh, program])
    return program


def run_with_nvcc(context: Context, name: str, *options: str) -> bool:
    def check(profile: str) -> bool:
        return context.show([nvcc_program(context, name, profile, *options)], GPUSIM_ARCH=profile)

    return all(context.map(check, context.profiles(["sm_90", "sm_80", "sm_75"])))


def cub(context: Context) -> bool:
    return run_with_nvcc(context, "cub")


def cutlass(context: Context) -> bool:
    return run_with_nvcc(context, "cutlass", cutlass_headers())


def triton(context: Context) -> bool:
    return context.show(python_script("run_triton.py"))
