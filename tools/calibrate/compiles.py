"""Measures the CPU time of an uncached NVRTC compile of each of the benchmark's kernels."""

import ctypes
import math
import re
import time
from typing import Any

from context import Context, ProgramError, print_table
from problems import Part, distinct_parts, programs

LIMITS = {"matmul": 2.0, "syrk": 2.0, "scan": 0.5, "sort": 0.5}
# Other load on the machine only ever adds time, so a kernel past its limit gets more tries.
TRIES = 3
# Those of jit/cuda/compiler.cpp. `measure` makes sure that they give accy's PTX.
OPTIONS = ["--std=c++20", "--device-as-default-execution-space", "--modify-stack-limit=false"]
OPTIONS += ["--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=true"]


class Nvrtc:
    def __init__(self, context: Context) -> None:
        path = max(context.cuda.glob("lib*/libnvrtc.so.1[23]"))
        ctypes.CDLL(str(min(path.parent.glob("libnvrtc-builtins.so.*"))))
        self.library = ctypes.CDLL(str(path))
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        recent = (major.value, minor.value) >= (12, 9)
        self.options = OPTIONS + ["--no-cache", "--minimal"] * recent
        self.compile("start", "__global__ void start() {}", "sm_80")  # NVRTC's own start

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self.library, name)(*arguments):
            raise ProgramError(f"{name} returned {code}")

    def compile(self, name: str, source: str, target: str) -> tuple[float, str]:
        """CPU seconds to make both the PTX and the cubin, and the PTX."""
        words = [word.encode() for word in [f"--gpu-architecture={target}", *self.options]]
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        text = [source.encode(), f"{name}.cu".encode()]
        start = time.process_time()
        self.call("nvrtcCreateProgram", ctypes.byref(program), *text, 0, None, None)
        options = (ctypes.c_char_p * len(words))(*words)
        self.call("nvrtcCompileProgram", program, len(words), options)
        seconds = time.process_time() - start
        self.call("nvrtcGetPTXSize", program, ctypes.byref(size))
        ptx = ctypes.create_string_buffer(size.value)
        self.call("nvrtcGetPTX", program, ptx)
        self.call("nvrtcDestroyProgram", ctypes.byref(program))
        return seconds, ptx.value.decode()


def measure(context: Context, nvrtc: Nvrtc, part: Part, limit: float) -> float:
    target = re.findall(r"^\.target (\w+)", part.ptx, re.MULTILINE)[0]
    source = part.source(context)
    best = math.inf
    for _ in range(TRIES):
        seconds, ptx = nvrtc.compile(part.name, source, target)
        if ptx != part.ptx:
            raise ProgramError(f"accy compiles {part.name} with other options than {__file__}")
        best = min(best, seconds)
        if best <= limit:
            break
    return best


def run(context: Context) -> bool:
    nvrtc = Nvrtc(context)
    rows = []
    times: dict[str, list[float]] = {}
    for part in distinct_parts(programs(context)):
        limit = LIMITS.get(part.problem.family, math.inf)
        seconds = measure(context, nvrtc, part, limit)
        times.setdefault(part.problem.family, []).append(seconds)
        rows.append([*part.cells(), f"{seconds:.2f}", "TOO SLOW" if seconds > limit else ""])
    print_table(["profile", "problem", "candidate", "kernel", "CPU seconds", "faults"], rows)
    summary = [
        [family, len(each), f"{min(each):.2f}", f"{max(each):.2f}", LIMITS.get(family, "none")]
        for family, each in times.items()
    ]
    print_table(["family", "kernels", "fastest, s", "slowest, s", "limit, s"], summary)
    return not any(row[-1] for row in rows)
