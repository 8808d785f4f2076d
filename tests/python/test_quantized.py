"""accy.quantized and the ops that take it, on the CPU and on gpusim, with gguf as the reference."""

import os

import accy
import gguf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from producers import GpuArray, NamespacedArray, driver, new_stream

TYPES = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k", "mxfp4"]
FULL = os.environ.get("ACCY_TEST_FULL") == "1"


def kind_of(name):
    return gguf.GGMLQuantizationType[name.upper()]


def any_bytes(name, *rows, blocks=2):
    shape = (*rows, blocks * gguf.GGML_QUANT_SIZES[kind_of(name)][1])
    return np.random.default_rng(16).integers(0, 256, shape, np.uint8)


def decoded(raw, name):
    with np.errstate(all="ignore"):
        return gguf.dequantize(np.ascontiguousarray(raw), kind_of(name))


def finite_bytes(name, rows, blocks):
    """Random blocks, without those whose scales are huge or not finite."""
    pool = any_bytes(name, 8 * rows * blocks, blocks=1)
    return pool[np.abs(decoded(pool, name)).max(1) < 100][: rows * blocks].reshape(rows, -1)


@pytest.fixture
def gpu():
    """Uploads an array, and keeps it: a GpuArray's exports do not outlive it."""
    arrays = []

    def upload(array):
        arrays.append(GpuArray.of(array))
        return arrays[-1]

    driver()
    GpuArray.stream = new_stream()
    yield upload
    GpuArray.stream = None


@pytest.mark.parametrize("name", TYPES)
def test_any_bytes_decode_as_in_gguf(name, gpu):
    raw = any_bytes(name, 100)
    assert_array_equal(accy.copy(accy.quantized(raw, name)), decoded(raw, name), strict=True)
    assert_array_equal(accy.copy(accy.quantized(gpu(raw), name)).numpy(), decoded(raw, name))


@pytest.mark.parametrize("name", TYPES if FULL else ["q5_0", "q6_k"])
def test_gather_looks_rows_up(name, gpu):
    raw = any_bytes(name, 9)
    w, values, ids = accy.quantized(raw, name), decoded(raw, name), [[8, 0], [-2, 0]]
    assert_array_equal(accy.gather(w, ids), values[ids,], strict=True)
    assert_array_equal(accy.gather(w, [33, -1], axis=1), values[:, [33, -1]])
    assert_array_equal(accy.gather(accy.quantized(gpu(raw), name), ids).numpy(), values[ids,])
    out = np.zeros((2, w.shape[1]), np.float32)
    with pytest.raises(IndexError, match="holds 9"):
        accy.gather(w, [0, 9], out=out)
    assert not out.any()


@pytest.mark.parametrize("name", TYPES if FULL else ["q4_k", "mxfp4"])
@pytest.mark.parametrize(
    ("dtype", "kernel"), [("f4", "weights_4x128"), ("f2", "weights_mma_16x128")]
)
def test_a_gpu_multiplies_to_the_accuracy_of_f32(name, dtype, kernel, gpu):
    raw = finite_bytes(name, 20, 3)
    values = decoded(raw, name).astype(np.float64)
    x = np.random.default_rng(1).standard_normal((3, values.shape[1])).astype(dtype)
    y = accy.matmul(gpu(x), accy.quantized(gpu(raw), name).T, dtype="f4", kernel=kernel).numpy()
    scale = np.abs(x) @ np.abs(values.T)
    assert_allclose(y / scale, x @ values.T / scale, rtol=0, atol=1e-6)


def test_views_are_numpys():
    raw = any_bytes("q4_0", 3, 5)
    w, values = accy.quantized(raw, "Q4_0"), decoded(raw, "q4_0")
    assert (w.shape, w.ndim, w.dtype, len(w)) == ((3, 5, 64), 3, "q4_0", 3)
    views = [
        lambda a: a.T,
        lambda a: a.mT,
        lambda a: a[-1],
        lambda a: a[1:, ::-2],
        lambda a: a[..., 32:],
        lambda a: a[2:1],
        lambda a: a.T[:, 1:4, 0],
        lambda a: accy.transpose(a, (1, 0, 2)),
    ]
    for view in views:
        assert_array_equal(accy.copy(view(w)), view(values), strict=True)
    strided = accy.quantized(raw[::-1, 1::2, 18:], "q4_0")
    assert_array_equal(accy.copy(strided), values[::-1, 1::2, 32:])
    with np.errstate(all="ignore"):
        assert_array_equal(accy.copy(w, dtype=np.float16), values.astype(np.float16), strict=True)


def test_a_read_only_mapping_is_used_where_it_lies(tmp_path):
    raw = any_bytes("q8_0", 4)
    (tmp_path / "w").write_bytes(b"odd" + bytes(raw.size))
    w = accy.quantized(np.memmap(tmp_path / "w", np.uint8, "r", 3, raw.shape), "q8_0")[1:]
    np.memmap(tmp_path / "w", np.uint8, "r+", 3, raw.shape)[:] = raw
    assert_array_equal(accy.copy(w), decoded(raw[1:], "q8_0"))


def test_results_belong_to_the_library_of_the_bytes():
    w = accy.quantized(NamespacedArray(any_bytes("q4_0", 2)), "q4_0")
    assert isinstance(accy.copy(w), NamespacedArray)


def test_an_output_may_overlap_the_weights():
    raw = any_bytes("q4_0", 6)
    out = np.zeros((6, 64), np.float32)
    within = out.view(np.uint8).reshape(-1)[100 : 100 + raw.size].reshape(raw.shape)
    within[:] = raw
    assert_array_equal(accy.copy(accy.quantized(within, "q4_0"), out=out), decoded(raw, "q4_0"))


RAW = any_bytes("q4_0", 4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda w: accy.quantized(RAW[:, :35], "q4_0"),
            ValueError,
            "35 bytes.*whole blocks of q4_0",
        ),
        (lambda w: accy.quantized(RAW[:, :34], "q8_0"), ValueError, "steps by 36 bytes"),
        (lambda w: accy.quantized(RAW[:, ::2], "q4_0"), ValueError, "contiguous"),
        (lambda w: accy.quantized(RAW.view(np.int8), "q4_0"), TypeError, "uint8, not int8"),
        (lambda w: accy.quantized(RAW, "q2_k"), ValueError, "q2_k.*q4_0"),
        (lambda w: w[:, 16:], ValueError, "cuts through the blocks"),
        (lambda w: w.T[0], ValueError, "cuts through the blocks"),
        (lambda w: w[4], IndexError, "index 4"),
        (lambda w: w[[0, 1]], TypeError, "accy.gather"),
        (lambda w: np.asarray(w), TypeError, "accy.copy"),
        (lambda w: accy.copy(0.0, out=w), TypeError, "output cannot be quantised"),
        (lambda w: accy.sum(w), ValueError, "reduce.*q4_0"),
        (lambda w: accy.cumsum(w, dtype=np.int32), ValueError, "scan.*q4_0"),
        (lambda w: accy.syrk(w), ValueError, "syrk.*q4_0"),
        (lambda w: accy.map("e0 + e1", w, 1), ValueError, "map.*q4_0"),
        (lambda w: accy.gather(RAW, w), TypeError, "indices.*q4_0"),
    ],
)
def test_bad_input_is_refused_by_name(call, error, words):
    with pytest.raises(error, match=words):
        call(accy.quantized(RAW, "q4_0"))
