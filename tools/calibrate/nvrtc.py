"""NVRTC in several releases, called as accy calls it."""

import ctypes
import functools
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from context import Context, ProgramError, replacing

# PyPI's packages: the oldest release that accy takes, two that are common, and the newest.
RELEASES = {
    "12.0": "nvidia-cuda-nvrtc-cu12==12.0.140",
    "12.4": "nvidia-cuda-nvrtc-cu12==12.4.127",
    "13.0": "nvidia-cuda-nvrtc==13.0.88",
    "13.5": "nvidia-cuda-nvrtc==13.5.79",
}
# Those of jit/cuda/compiler.cpp. `check_options` makes sure that they give accy's machine code.
OPTIONS = ["--std=c++20", "--device-as-default-execution-space", "--modify-stack-limit=false"]
OPTIONS += ["--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=true"]


class CompileError(ProgramError):
    pass


@dataclass(frozen=True)
class Product:
    ptx: str
    cubin: bytes
    log: str  # with the assembler's report
    seconds: float  # of CPU time


class Nvrtc:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.library = ctypes.CDLL(str(path))
        major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        self.call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        self.release = f"{major.value}.{minor.value}"
        ctypes.CDLL(str(path.with_name(f"libnvrtc-builtins.so.{self.release}")))
        recent = (major.value, minor.value) >= (12, 9)
        self.options = OPTIONS + ["--no-cache", "--minimal"] * recent
        self.call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
        capabilities = (ctypes.c_int * count.value)()
        self.call("nvrtcGetSupportedArchs", capabilities)
        self.profiles = {f"sm_{capability}" for capability in capabilities}

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self.library, name)(*arguments):
            raise ProgramError(f"{name} returned {code}")

    def read(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self.call(f"nvrtcGet{what}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self.call(f"nvrtcGet{what}", program, buffer)
        return buffer.raw

    def compile(self, source: str, profile: str, reports: bool = True) -> Product:
        target = profile + "a" * ("wgmma.mma_async" in source)
        name = re.findall(r"(?:ACCY_ENTRY|void) (\w+)", source)[0]
        flags = [f"--gpu-architecture={target}", *self.options] + ["--ptxas-options=-v"] * reports
        words = [flag.encode() for flag in flags]
        program = ctypes.c_void_p()
        texts = [source.encode(), f"{name}.cu".encode()]
        start = time.process_time()
        self.call("nvrtcCreateProgram", ctypes.byref(program), *texts, 0, None, None)
        try:
            options = (ctypes.c_char_p * len(words))(*words)
            failed = self.library.nvrtcCompileProgram(program, len(words), options)
            seconds = time.process_time() - start
            log = self.read(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            if failed:
                raise CompileError(log)
            ptx = self.read(program, "PTX").rstrip(b"\0").decode()
            return Product(ptx, self.read(program, "CUBIN"), log, seconds)
        finally:
            self.call("nvrtcDestroyProgram", ctypes.byref(program))


load = functools.cache(Nvrtc)


def own(context: Context) -> Nvrtc:
    """The one that accy was built with."""
    return load(max(context.cuda.glob("lib*/libnvrtc.so.1[23]")))


def installed(context: Context, release: str) -> Nvrtc:
    """That release, from PyPI unless it is accy's own or in the cache."""
    if own(context).release == release:
        return own(context)
    folder = context.cache / RELEASES[release].replace("==", "-")
    if not folder.exists():
        print(f"Installing {RELEASES[release]}", flush=True)
        with replacing(folder) as fresh:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            context.must_run([*pip, "--target", fresh, RELEASES[release]])
    return load(max(folder.glob("nvidia/*/lib/libnvrtc.so.1[23]")))


def check_options(context: Context, nvrtc: Nvrtc) -> None:
    """That accy works with this NVRTC, and gets the very cubin from it that `compile` does."""
    words = ["compile", "map", "f32:4096", "--expression", "sqrt(e0 * e0 + 1) / e0"]
    words += ["--arch", "sm_80", "--emit"]
    source = context.ask_accy(*words, "source")["parts"][0]["code"]
    with tempfile.NamedTemporaryFile() as file:
        redirected = ["sh", "-c", '"$@" >"$0"', file.name, context.accy, *words, "cubin"]
        context.must_run(redirected, CUDA_HOME=nvrtc.path.parents[1])
        cubin = file.read()
    # A cubin has a note of the assembler's flags.
    if cubin != nvrtc.compile(source, "sm_80", reports=False).cubin:
        raise ProgramError(f"accy calls NVRTC {nvrtc.release} with other options than {__file__}")
