"""Runs CUB's, CUTLASS's and Triton's kernels, unmodified, against host references."""

import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

from context import HERE, Context, digest, replacing

SOURCES = HERE.parents[1] / "tests/gpusim/calibration"
RUN_TRITON = [sys.executable, "-B", HERE / "run_triton.py"]


def cutlass_headers() -> str:
    return f"-I{distribution('nvidia-cutlass').locate_file('cutlass_library/source/include')}"


def built(
    context: Context, name: str, inputs: list[str], command: Callable[[Path, Path], list[object]]
) -> Path:
    """What `command(nvcc, output)` makes of NAME.cu, unless the cache has it from these inputs."""
    nvcc = context.toolkit_program("nvcc")
    files = [f"{name}.cu", "calibration.cuh", "runtime_shim.cpp", "compile.sh"]
    inputs = [*inputs, *((SOURCES / file).read_text() for file in files)]
    inputs += [context.must_run([nvcc, "--version"]).stdout, distribution("nvidia-cutlass").version]
    product = context.cache / f"{name}_{digest(*inputs)}"
    if not product.exists():
        with replacing(product) as fresh:
            context.must_run(command(nvcc, fresh))
    return product


def nvcc_program(context: Context, name: str, profile: str, *options: str) -> Path:
    """A program for gpusim."""
    arch = profile.removeprefix("sm_").replace("90", "90a")
    script, gpusim = SOURCES / "compile.sh", context.build / "gpusim"
    return built(
        context,
        name,
        [arch, *options],
        lambda nvcc, output: [script, nvcc, name, arch, gpusim, output, *options],
    )


def nvcc_cubin(context: Context, name: str, target: str, *options: str) -> Path:
    """The machine code of that program's kernels."""
    words = ["-cubin", f"-arch={target}", "-std=c++17", "-w", "-DNDEBUG", *options]
    words += ["--expt-relaxed-constexpr"]
    source = [f"-I{HERE.parents[1]}", SOURCES / f"{name}.cu"]
    return built(context, name, words, lambda nvcc, output: [nvcc, *words, *source, "-o", output])


def cutlass_options(kind: str, m: int, n: int, k: int) -> list[str]:
    """For count_cutlass.cu. `kind` is who multiplies: THREAD, WARP or WARPGROUP."""
    return [cutlass_headers(), f"-DTILE_M={m}", f"-DTILE_N={n}", f"-DTILE_K={k}", f"-DBY_{kind}"]


def run_with_nvcc(context: Context, name: str, *options: str) -> bool:
    def check(profile: str) -> bool:
        return context.show([nvcc_program(context, name, profile, *options)], GPUSIM_ARCH=profile)

    return all(context.map(check, context.profiles(["sm_90", "sm_80", "sm_75"])))
