"""Products of two types, and with quantised weights. Expected weights are the gguf package's."""

import tracemalloc

import accy
import gguf
import numpy as np
import pytest

# Where each type's f16 scales lie in a block.
SCALES = {"q4_0": [0], "q4_1": [0, 2], "q5_0": [0], "q5_1": [0, 2], "q8_0": [0]}
SCALES |= {"q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208], "mxfp4": []}


def random_weights(kind, shape, rng, tame=True):
    """Read-only bytes at an odd address, and what they decode to."""
    code = gguf.GGMLQuantizationType[kind.upper()]
    weights, size = gguf.GGML_QUANT_SIZES[code]
    blocks = rng.integers(0, 256, np.prod(shape) // weights * size + 1, np.uint8)[1:]
    blocks = blocks.reshape(-1, size)
    for at in SCALES[kind] if tame else []:
        blocks[:, at : at + 2] = rng.normal(0, 0.01, (len(blocks), 1)).astype("<f2").view(np.uint8)
    if tame and kind == "mxfp4":
        blocks[:, 0] = rng.integers(120, 126, len(blocks))
    raw = blocks.reshape(*shape[:-1], -1)
    raw.flags.writeable = False
    with np.errstate(all="ignore"):
        return accy.quantized(raw, kind), gguf.dequantize(raw, code).astype(np.float64)


def assert_product(result, a, b, share=2e-6):
    assert np.all(np.abs(result - a @ b) <= share * (np.abs(a) @ np.abs(b)))


@pytest.mark.parametrize("kind", SCALES)
def test_a_row_times_each_type_is_the_product_with_the_decoded_weights(kind):
    rng = np.random.default_rng(1)
    w, decoded = random_weights(kind, (37, 1280), rng)
    x = rng.standard_normal((1, 1280), np.float32)
    assert_product(accy.matmul(x, w.T), x, decoded.T)


def test_weights_are_either_factor_with_batches_and_an_epilogue():
    rng = np.random.default_rng(2)
    w, decoded = random_weights("q5_0", (2, 70, 96), rng)
    x = rng.standard_normal((96, 50), np.float32)
    bias = rng.standard_normal((70, 1), np.float32)
    result = accy.matmul(w, x, epilogue="relu(x + e0)", extras=[bias])
    np.testing.assert_allclose(result, np.maximum(decoded @ x + bias, 0), atol=1e-5)


def test_an_integer_dtype_truncates_the_result_and_neither_factor():
    w, decoded = random_weights("q8_0", (37, 64), np.random.default_rng(8))
    x = np.full((1, 64), 0.75, np.float32)
    np.testing.assert_array_equal(accy.matmul(x, w.T, dtype="i4"), np.trunc(x @ decoded.T))


@pytest.mark.parametrize(("kind", "rows"), [("q4_0", 1), ("q6_k", 1), ("q4_k", 11), ("q8_0", 11)])
def test_round_to_i8_moves_a_value_by_half_a_step_of_its_block(kind, rows):
    rng = np.random.default_rng(3)
    w, decoded = random_weights(kind, (37, 512), rng)
    x = rng.standard_normal((rows, 512), np.float32)
    blocks = x.reshape(-1, 32)
    steps = np.abs(blocks).max(axis=1, keepdims=True) / np.float32(127)
    rounded = (np.rint(blocks / steps) * steps.astype(np.float64)).reshape(x.shape)
    kernel = "rounded_1" if rows == 1 else "rounded_32"
    assert_product(accy.matmul(x, w.T, round_to_i8=True, kernel=kernel), rounded, decoded.T)


@pytest.mark.parametrize("kind", ["q4_0", "q4_k", "q6_k"])
def test_a_huge_value_that_meets_zeros_does_not_hide_its_neighbours(kind):
    rng = np.random.default_rng(4)
    w, decoded = random_weights(kind, (300, 256), rng)
    x = rng.standard_normal((1, 256), np.float32)
    x[0, 5] = 1e9
    assert_product(accy.matmul(x, w.T), x, decoded.T, share=256 * 2.0**-23)


@pytest.mark.parametrize("kind", ["q4_0", "q6_k", "mxfp4"])
def test_any_bytes_give_nan_and_infinity_where_the_decoded_weights_do(kind):
    rng = np.random.default_rng(5)
    w, decoded = random_weights(kind, (300, 256), rng, tame=False)
    x = rng.standard_normal((1, 256), np.float32) * np.float32(2.0**-20)
    result = accy.matmul(x, w.T)[0]
    finite = np.isfinite(decoded).all(axis=1)
    assert 0 < finite.sum() < 300
    assert_product(result[finite], x[0], decoded[finite].T, share=256 * 2.0**-23)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(result[~finite], (decoded[~finite] * x).sum(axis=1))


@pytest.mark.parametrize(("left", "right", "out"), [("f4", "f2", "f4"), ("u1", "i1", "i4")])
def test_factors_of_two_types_are_not_copied(left, right, out):
    rng = np.random.default_rng(6)
    a = rng.integers(0, 256, (1, 256)).astype(left)
    b = rng.integers(-128, 128, (1024, 256)).astype(right).T
    expected = a.astype(np.int64) @ b.astype(np.int64)
    for multiply in accy.matmul, lambda a, b, **keywords: accy.einsum("ij,jk", a, b, **keywords):
        multiply(a, b, dtype=out)
        tracemalloc.start()
        result = multiply(a, b, dtype=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < b.nbytes / 4
        assert result.dtype == out
        np.testing.assert_array_equal(result, expected)


def test_einsum_refuses_quantised_weights():
    w, _ = random_weights("q4_0", (4, 32), np.random.default_rng(7))
    with pytest.raises((TypeError, ValueError), match="q4_0"):
        accy.einsum("ik,jk", np.ones((1, 32), np.float32), w)
