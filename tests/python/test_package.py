"""The package as a whole: its command, its types, its threads, and its neighbours."""

import ctypes
import importlib.util
import inspect
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import accy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

PACKAGE = Path(accy.__file__).parent


def test_the_command_has_the_same_version_and_every_op_has_a_function(python):
    assert accy.__version__ in python("-m", "accy", "--version")
    refusal = python("-m", "accy", "selftest", "no-such-op", status=2)
    ops = re.search(r"(\w[\w-]*, )+[\w-]+", refusal)[0].replace("-", "_").split(", ")
    assert "matmul" in ops
    assert {op.replace("search_sorted", "searchsorted") for op in ops} <= set(accy.__all__)


def test_the_module_exports_only_its_entry_point():
    symbols = ["nm", "-D", "--defined-only", "--format=just-symbols", accy._native.__file__]
    assert subprocess.check_output(symbols, text=True).split() == ["PyInit__native"]


def test_it_shares_the_runtime_of_cpp_code_in_the_process():
    library = ctypes.CDLL(accy._native.__file__)  # which finds the symbols of its libaccy too
    default_runtime = library._ZN4accy6detail15default_runtimeEv
    default_runtime.restype = ctypes.c_void_p

    class Stats(ctypes.Structure):
        _fields_ = [(name, ctypes.c_uint64) for name in accy.stats()]

    stats = library._ZNK4accy7Runtime5statsEv
    stats.restype = Stats
    accy.cumsum(np.ones(12345, np.float32))
    assert stats(ctypes.c_void_p(default_runtime())).planned == accy.stats()["planned"] > 0


def test_warm_up_gets_the_kernels_of_a_workload(tmp_path):
    def kernels():
        return accy.stats()["compiled"] + accy.stats()["cache_hits"]

    calls = tmp_path / "calls.txt"
    calls.write_text("map i16:5 --expression 'e0 * 41' --device cpu\n")
    before = kernels()
    accy.warm_up(calls)
    assert kernels() == before + 1
    assert_array_equal(accy.map("e0 * 41", np.arange(5, dtype=np.int16)), np.arange(5) * 41)
    assert kernels() == before + 1
    with pytest.raises(OSError, match=r"none\.txt"):
        accy.warm_up(str(tmp_path / "none.txt"))


def test_signatures_and_help_have_the_ops_fields():
    parameters = inspect.signature(accy.einsum).parameters
    assert parameters["strategy"].default == "auto"
    assert parameters["beam_width"].default == 64
    assert "equation" not in parameters
    assert str(inspect.signature(accy.cumsum)).startswith("(a, axis=None, dtype=None, out=None, *")
    assert "descending: Greatest key first" in accy.argsort.__doc__


def test_functions_can_be_sent_to_other_processes():
    for function in (accy.matmul, accy.sort):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_type_checker_knows_the_fields(python, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import accy, numpy as np\n"
        "values, indices = accy.topk(np.ones(3), 2, smallest=True)\n"
        "accy.syrk([[1.0]], uplo='full', dtype=np.float32, out=np.ones((1, 1)))\n"
        "accy.syrk([[1.0]], uplo='left')\n"
        "accy.sort([1], decreasing=True)\n"
    )
    report = python("-m", "mypy", "--strict", "user.py", status=1)
    assert re.findall(r"(\S+): error", report) == ["user.py:4", "user.py:5"]


def test_other_threads_run_during_a_call():
    x = np.ones(1 << 22, np.float32)
    accy.cumsum(x)
    gate, opened = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: opened.append(gate.acquire()))
    thread.start()
    # From here only a released GIL lets the other thread on.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        gate.release()
        for _ in range(1000):
            if not opened:
                accy.cumsum(x, out=x)
        assert opened
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_many_threads_get_their_own_results():
    def work(seed):
        for size in range(1, 60):
            x = np.random.default_rng(seed).integers(0, 9, size).astype(np.float32)
            assert_array_equal(accy.cumsum(x), np.cumsum(x))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


DAEMONS = """
import accy, numpy as np, sys, threading, time

class Slow:
    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **options):
        time.sleep(0.001)
        return x.__dlpack__(**options)

class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # so that each thread asks for the GIL during finalisation

def work(call, started):
    while True:
        eval(f"accy.{call}")
        started.set()

x = np.ones(1 << 16, np.float32)
swapped = x.astype(">f4")
for call in ("cumsum(x)", "cumsum(Slow())", "cumsum(swapped, out=swapped)", "wait_for_tuning()"):
    started = threading.Event()
    threading.Thread(target=work, args=(call, started), daemon=True).start()
    started.wait()
sys.lingering = Lingering()
"""


def test_the_interpreter_exits_while_daemon_threads_are_in_calls(python):
    python("-c", DAEMONS)


def test_calls_keep_no_references():
    x, out = np.ones(4, np.float32), np.ones(4, ">f4")
    before = sys.getrefcount(x), sys.getrefcount(out), sys.getrefcount(x.dtype)
    for _ in range(3):
        accy.cumsum(x, out=out, dtype=x.dtype)
        with pytest.raises(ValueError, match="shape"):
            accy.cumsum(x[1:], out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out), sys.getrefcount(x.dtype)) == before
    assert sys.getrefcount(accy.cumsum(x)) == sys.getrefcount(np.cumsum(x))


def test_a_bad_setting_is_an_error_of_the_first_call(python):
    message = python("-c", "import accy; accy.sort([2, 1])", status=1, ACCY_TUNE="sometimes")
    assert re.search("ValueError: .*ACCY_TUNE", message)


# Each makes its library compile or compute, since each has an LLVM or a thread pool of its own.
USES = {
    "accy": "import accy; assert accy.matmul([[1.0, 2]], [3.0, 4]) == 11",
    "torch": "import torch; assert (torch.ones(300, 300) @ torch.ones(300, 300))[0, 0] == 300",
    "numba": """
import numba, numpy
assert numba.njit(parallel=True)(lambda x: (x + 1).sum())(numpy.ones(50)) == 100
""",
    "triton": """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def fill(x):
    tl.store(x + tl.arange(0, 32), 1.0)
source = triton.compiler.ASTSource(fill, {"x": "*fp32"})
assert "st.global" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]
""",
}


@pytest.mark.parametrize("neighbour", ["torch", "triton", "numba"])
@pytest.mark.parametrize("accy_first", [True, False])
def test_it_works_beside_another_compiler_in_either_order(python, tmp_path, neighbour, accy_first):
    if not importlib.util.find_spec(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    order = ["accy", neighbour] if accy_first else [neighbour, "accy"]
    again = "assert accy.sort([2, 1]).tolist() == [1, 2] and accy.stats()['compiled'] >= 2"
    (tmp_path / "both.py").write_text("\n".join([*(USES[name] for name in order), again]))
    # Triton warns until its fusion is chosen, and anything on standard error fails the test.
    triton = {"TRITON_CACHE_DIR": str(tmp_path), "TRITON_DEFAULT_FP_FUSION": "1"}
    python("both.py", ACCY_CACHE_DIR="off", **triton)
