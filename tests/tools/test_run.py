"""accy run: flags reach the op, and results reach their files."""

import fcntl
import json
import os
import resource
import stat
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def integers(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


A = integers((5, 7), seed=1)
B = integers((7, 3), seed=2)
C = integers((5, 3), seed=3)


def test_matmul_with_every_field(each):
    bias = integers(3)
    flags = ["--alpha", "-2", "--beta", "0.5", "--c", C, "--epilogue", "relu(x + e0)"]
    result = each.compute("matmul", A, B, bias, *flags)
    assert_array_equal(result, np.maximum(-2 * A @ B + 0.5 * C + bias, 0), strict=True)


@pytest.mark.parametrize(("dtype", "alpha"), [(np.int64, -(2**62) - 1), (np.uint64, 2**64 - 3)])
def test_a_64_bit_alpha_is_exact(accy, dtype, alpha):
    one = np.ones((1, 1), dtype)
    assert accy.compute("matmul", one, one, "--alpha", alpha).tolist() == [[alpha]]


def test_an_initial_value_in_fortran_order(each):
    result = each.compute("matmul", A, B, "--beta", "1", "--c", np.asfortranarray(C))
    assert_array_equal(result, A @ B + C, strict=True)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float64])
def test_an_initial_value_of_another_type_promotes_as_in_numpy(accy, dtype):
    c = C.astype(dtype)
    assert_array_equal(accy.compute("matmul", A, B, "--beta=1", "--c", c), A @ B + c, strict=True)


def test_promotion_is_numpys_for_every_pair_of_kinds(accy):
    names = {"?": "bool", "i1": "i8", "i4": "i32", "u1": "u8", "u8": "u64", "f2": "f16"}
    for product in ["i1", "i4", "u1", "u8", "f2"]:
        for initial, name in names.items():
            spec = f"{names[product]}:2x2"
            call = accy.json("explain", "matmul", spec, spec, "--c", f"{name}:2x2")["call"]
            expected = np.result_type(product, initial)
            assert f"c: {expected.kind}{8 * expected.itemsize}[" in call, (product, initial)


def test_without_an_initial_value_it_is_zeros_and_that_is_said(accy):
    a, b = accy.save("a.npy", A), accy.save("b.npy", B)
    assert "--c" in accy("run", "matmul", a, b, "--beta", "3", "-o", "c.npy").stderr
    assert_array_equal(accy.load("c.npy"), A @ B)


def test_sort_with_values_has_two_outputs(each):
    values = np.arange(A.size, dtype=np.int16).reshape(A.shape)
    keys, moved = each.compute("sort", A, values, "--axis", "-2", "--descending", outputs=2)
    order = np.argsort(-A, axis=0, kind="stable")
    assert_array_equal(keys, np.take_along_axis(A, order, 0), strict=True)
    assert_array_equal(moved, np.take_along_axis(values, order, 0), strict=True)


def test_argsort(each):
    assert_array_equal(each.compute("argsort", A), np.argsort(A, kind="stable"), strict=True)


def test_matmul_topk(each):
    flags = ["--k", "2", "--smallest", "--epilogue", "e0 - 2 * x"]
    values, indices = each.compute("matmul-topk", A, B, C, *flags, outputs=2)
    assert_array_equal(indices, np.argsort(C - 2 * A @ B, kind="stable")[:, :2], strict=True)
    assert_array_equal(values, np.sort(C - 2 * A @ B)[:, :2], strict=True)


def test_topk_has_two_outputs(each):
    values, indices = each.compute("topk", A, "--k", "3", outputs=2)
    order = np.argsort(-A, kind="stable")[:, :3]
    assert_array_equal(indices, order, strict=True)
    assert_array_equal(values, np.take_along_axis(A, order, 1), strict=True)
    _, indices = each.compute("topk", A, "--k", "2", "--axis", "0", "--smallest", outputs=2)
    assert_array_equal(indices, np.argsort(A, axis=0, kind="stable")[:2], strict=True)


def test_scan_with_an_expression_and_a_negative_identity(each):
    flags = ["--combine", "a > b ? a : b", "--exclusive", "--identity", "-inf", "--axis", "-1"]
    result = each.compute("scan", np.array([1, 3, 2, 5], np.float32), *flags)
    assert result.tolist() == [-np.inf, 1, 3, 3]


def test_the_type_is_numpys_unless_it_is_set(accy):
    ones = np.ones(300, np.uint8)
    assert_array_equal(accy.compute("scan", ones), np.cumsum(ones), strict=True)
    result = accy.compute("scan", ones, "--dtype", "i32")
    assert_array_equal(result, np.cumsum(ones, dtype=np.int32), strict=True)


def test_a_spec_is_seeded_random_data(each):
    x = each.compute("copy", "f32:40x25")
    assert (x.dtype, x.shape) == (np.float32, (40, 25))
    assert -1 <= x.min() < -0.9 < 0.9 < x.max() <= 1
    assert_array_equal(each.compute("copy", "F32:40X25"), x)
    assert not np.array_equal(each.compute("copy", "f32:40x25", "--seed", "2"), x)


def test_a_specs_strides_view_the_same_data(each):
    flat = each.compute("copy", "f32:12")
    assert_array_equal(each.compute("copy", "f32:3x4@1,3"), flat.reshape(4, 3).T)
    assert_array_equal(each.compute("copy", "f32:12@-1"), flat[::-1])
    assert_array_equal(each.compute("copy", "f32:2x12@0,1"), [flat, flat])
    assert_array_equal(each.compute("copy", "f32:"), flat[0], strict=True)


def test_two_specs_differ(accy):
    keys, values = accy.compute("sort", "f32:1", "f32:1", outputs=2)
    assert keys != values


def test_the_default_device_is_the_first_gpu_else_the_cpu(each):
    gpus = len(json.loads(each.call("devices", "--json").stdout)["devices"]) - 1
    report = json.loads(each.call("explain", "copy", "f32:4", "--json").stdout)
    assert report["device"] == ("cuda:0" if gpus else "cpu")
    assert gpus or each.device == "cpu"


@pytest.mark.parametrize(
    "line",
    [
        "--json --device cpu run copy x.npy -o y.npy",
        "run --json -o y.npy copy --device=CPU x.npy",
        "RUN Copy --output y.npy x.npy --device cpu --json",
    ],
)
def test_flags_go_anywhere(accy, line):
    accy.save("x.npy", A)
    assert json.loads(accy.call(*line.split()).stdout)["device"] == "cpu"
    assert_array_equal(accy.load("y.npy"), A)


@pytest.mark.parametrize("name", ["sort", "run", "f32:3.npy", "12:30", "two words, one comma.npy"])
def test_a_file_may_have_any_name(accy, name):
    accy.save("x.npy", A)
    accy("run", "copy", "x.npy", "-o", name)
    assert_array_equal(accy.compute("copy", name), A)


def test_an_output_may_replace_its_input_and_keeps_its_mode(accy):
    name = accy.save("x.npy", A)
    (accy.folder / name).chmod(0o600)
    accy("run", "sort", name, name, "-o", name, "-o", "values.npy")
    assert_array_equal(accy.load(name), np.sort(A))
    assert stat.S_IMODE((accy.folder / name).stat().st_mode) == 0o600
    assert set(accy.files()) == {name, "values.npy"}


def test_links_and_pipes_are_written_through(accy):
    (accy.folder / "link.npy").symlink_to("target.npy")
    os.mkfifo(accy.folder / "pipe")
    reader = os.open(accy.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    accy("run", "sort", accy.save("x.npy", A), "x.npy", "-o", "link.npy", "-o", "pipe")
    assert (accy.folder / "link.npy").is_symlink()
    assert_array_equal(accy.load("target.npy"), np.sort(A))
    assert os.read(reader, 1 << 16) == accy.files()["target.npy"]
    os.close(reader)


@pytest.mark.parametrize("second", ["missing/values.npy", ".", "keys.npy/x", "x" * 300])
def test_if_one_output_cannot_be_written_the_other_is_not(accy, second):
    accy.write("keys.npy", b"old")
    line = ["run", "sort", "f32:9", "f32:9", "-o", "keys.npy", "-o", second]
    assert "cannot write" in accy.fails(*line, status=1)


def test_running_out_of_room_in_the_second_output_leaves_both_as_they_were(accy):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    line = ["run", "sort", "u8:100000", "f64:100000", "--device", "cpu"]
    line += ["-o", accy.write("keys.npy", b"old keys"), "-o", accy.write("values.npy", b"old")]
    assert "values.npy" in accy.fails(*line, status=1, preexec_fn=limit_file_size)


@pytest.mark.parametrize("before", [{}, {"keys.npy": b"old"}], ids=["new", "replaced"])
def test_if_the_second_rename_fails_the_first_is_undone(accy, before):
    for name, contents in before.items():
        accy.write(name, contents)
    # A full pipe holds the command at its report, between writing the files and renaming them.
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    line = ["run", "sort", "f32:9", "f32:9", "-o", "keys.npy", "-o", "values.npy"]
    with accy.start(*line, stdout=writer) as process, os.fdopen(reader, "rb") as report:
        os.close(writer)
        while len(list(accy.folder.glob(".*.tmp"))) < 2 and process.poll() is None:
            time.sleep(0.01)
        (accy.folder / "values.npy").mkdir()
        assert b"keys.npy" in report.read()
    assert process.returncode == 1
    assert accy.files() == before


@pytest.mark.parametrize("line", ["run copy f32:4 -o y.npy", "--help", "--version", "devices"])
def test_failing_to_print_is_a_failure(accy, line):
    reader, writer = os.pipe()
    os.close(reader)
    assert "standard output" in accy.fails(*line.split(), status=1, stdout=writer)
    os.close(writer)
