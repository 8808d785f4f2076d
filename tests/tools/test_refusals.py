"""Wrong calls and bad input: exit status 2, a message that names the cause, and nothing written."""

import os
import resource
import shlex

import pytest

WRONG_CALLS = [
    ("", "run, explain"),
    ("fly", '"fly"'),
    ("run", "matmul"),
    ("run frobnicate f32:4 -o y.npy", '"frobnicate"'),
    ("run sort f32:4 --combine max -o y.npy", "--combine"),
    ("run sort f32:4 --axis", "--axis"),
    ("run sort f32:4 --axis 0.5 -o y.npy", '"0.5"'),
    ("run sort f32:4 --axis 99999999999999999999 -o y.npy", "--axis"),
    ("run sort f32:4 --axis 0 --axis 1 -o y.npy", "--axis"),
    ("run sort f32:4 --axis 1 -o y.npy", "axis 1"),
    ("run sort f32:4", "-o FILE"),
    ("run sort f32:4 -o ''", "empty"),
    ("run sort f32:4 f32:4 -o y.npy", "-o FILE"),
    ("run sort f32:4 -o y.npy -o z.npy", "-o FILE"),
    ("run sort f32:4 f32:4 -o y.npy -o ./y.npy", "two outputs"),
    ("run sort -o y.npy", "input"),
    ("run matmul f32:2x3 f32:4x2 -o y.npy", "f32[4, 2]"),
    ("run matmul bool:2x2 bool:2x2 -o y.npy", "bool"),
    ("run matmul f32:2x2 f32:2x2 --alpha two -o y.npy", "--alpha"),
    ("run matmul f32:2x2 f32:2x2 --alpha 1e999 -o y.npy", "--alpha"),
    ("run matmul f32:2x2 f32:2x2 --c f32:2x3 -o y.npy", "--c"),
    ("run matmul f32:2x2 f32:2x2 --c f32:2x2@0,1 -o y.npy", "overlaps itself"),
    ("run matmul f32:2x2 f32:2x2 --epilogue 'launch(x)' -o y.npy", "launch"),
    ("run scan f32:4 --combine 'a +' -o y.npy", "a +"),
    ("run scan f32:4 --combine 'a + b' --exclusive -o y.npy", "identity"),
    ("run copy missing.npy -o y.npy", "missing.npy"),
    ("run copy . -o y.npy", "directory"),
    ("run copy f33:4 -o y.npy", '"f33"'),
    ("run copy f32:4x -o y.npy", '"f32:4x"'),
    ("run copy f32:4,4 -o y.npy", '"f32:4,4"'),
    ("run copy f32:2.5 -o y.npy", "f32:2.5"),
    ("run copy f32:-4 -o y.npy", "negative"),
    ("run copy f32:4x4@1 -o y.npy", "strides"),
    ("run copy f32:4294967296x4294967296 -o y.npy", "4294967296"),
    ("run syrk f32:3000000000x2 -o y.npy", "accy syrk: f32[3000000000, 3000000000] is past"),
    ("run copy f32:4 --dtype float -o y.npy", "--dtype"),
    ("run copy f32:4 --device tpu -o y.npy", '"tpu"'),
    ("run copy f32:4 --device cuda:-1 -o y.npy", '"cuda:-1"'),
    ("run copy f32:4 --kernel nonesuch -o y.npy", "these fit"),
    ("bench copy f32:4 --seconds 0", "--seconds"),
    ("bench copy f32:4 --seconds 1+2j", "--seconds"),
    ("tune copy f32:0 -o t.aqt", "empty"),
    ("tune copy f32:4 -o y.npy", "not a valid tuning table"),
    ("compile copy f32:4 --arch sm_11", "sm_90"),
    ("compile copy f32:4 --arch sm_90 --device cpu", "--arch"),
    ("compile copy f32:4 --arch x86-64-v3 --emit ptx", "source, object"),
    ("compile copy f32:4 --arch sm_90 --emit cubin --json", "--json"),
    ("compile copy f32:4 --emit source --part 2", "--part"),
    ("table", "show, merge, export"),
    ("table show missing.aqt", "missing.aqt"),
    ("table show y.npy", "not a valid tuning table"),
    ("table export", "--output"),
    ("table export -o y.npy", "not a valid tuning table"),
    ("cache purge", '"purge"'),
    ("selftest frobnicate", '"frobnicate"'),
    ("selftest copy --kernel nonesuch", '"nonesuch"'),
    ("selftest --runs 0", "--runs"),
]


@pytest.mark.parametrize(("line", "cause"), WRONG_CALLS)
def test_a_wrong_call(accy, line, cause):
    accy.write("y.npy", b"an earlier result")
    assert cause in accy.fails(*shlex.split(line))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ACCY_CACHE_MAX", "lots"),
        ("ACCY_PIN", "frobnicate=general"),
        ("ACCY_TABLE", "missing.aqt"),
        ("ACCY_THREADS", "0"),
        ("ACCY_TUNE", "sometimes"),
    ],
)
def test_a_bad_setting(accy, variable, value):
    assert variable in accy.fails("run", "copy", "f32:4", "-o", "y.npy", env={variable: value})


GIB = 1 << 30
NPY_HEADER = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,), }\n"
# A command; the start and size of its file, the rest of which is a hole; the cause.
PAST_A_LIMIT = {
    "header": (
        "run copy big.npy -o y.npy",
        b"\x93NUMPY\2\0" + GIB.to_bytes(4, "little"),
        2 * GIB,
        "64 KiB",
    ),
    "data": (
        "run copy big.npy -o y.npy",
        b"\x93NUMPY\1\0%c\0" % len(NPY_HEADER) + NPY_HEADER,
        200,
        "cut short",
    ),
    "table": ("table show big.npy", b"2TQA\1\0\0\0", (256 << 20) + 1, "limit of 268435456"),
    "records": ("table show big.npy", b"2TQA\1\0\0\0\xff\xff\xff\xff", 200, "not a valid"),
    "bundle": ("table show big.npy", b"ACCYBNDL", 2 * GIB + 1, "limit of 2147483648"),
    "workload": ("compile --workload big.npy", b"copy f32:4\n", GIB, "limit of 67108864"),
}


@pytest.mark.parametrize(
    ("line", "start", "size", "cause"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(accy, line, start, size, cause):
    os.truncate(accy.folder / accy.write("big.npy", start), size)

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20))

    assert cause in accy.call(*line.split(), status=2, preexec_fn=cap_memory).stderr


@pytest.mark.parametrize("each", ["cuda"], indirect=True)
def test_a_gpu_that_the_driver_lacks(each):
    assert "cuda:9" in each.fails("run", "copy", "f32:4", "--device", "cuda:9", "-o", "y.npy")


def test_other_failures_have_status_1(each):
    line = ["run", "copy", "--device", each.device, "-o", "y.npy"]
    assert "40000000000000000 bytes" in each.fails(*line, "f32:100000000x100000000", status=1)
    each.use_empty_cache()
    each.fails(*line, "f32:4", status=1, env={"ACCY_JIT": "off"})


def test_help_describes_each_op_and_its_fields(accy):
    assert b"argsort" in accy.call("run", "--help").stdout
    text = accy.call("bench", "matmul", "--help").stdout.decode()
    assert all(flag in text for flag in ["--alpha", "--tf32", "--c ", "--all", "--device"])
    assert accy.call("--version").stdout.startswith(b"accy 0.")
