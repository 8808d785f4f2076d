"""accy.attention against the formula, in NumPy's f64."""

import accy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(1)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def formula(q, k, v, scale=None, causal=False, lengths=None, score=lambda x: x):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    if k.ndim > 2:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    x = score(q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale))
    queries, keys = x.shape[-2:]
    visible = keys if lengths is None else np.reshape(lengths, (*np.shape(lengths), 1, 1, 1))
    if causal:
        visible = visible - np.arange(queries)[::-1, None]
    x = np.where(np.arange(keys) < visible, x, -np.inf)
    weights = np.exp(x - x.max(-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def close(ours, theirs):
    assert ours.shape == theirs.shape
    assert_allclose(ours, theirs, rtol=0, atol=3e-6)


@pytest.mark.parametrize("queries", [1, 5, 150])
@pytest.mark.parametrize("causal", [False, True])
def test_grouped_heads_and_a_narrower_cache(queries, causal):
    q = normal(3, queries, 6, 32).swapaxes(1, 2)
    k, v = (normal(3, 700, 2, 32, dtype=np.float16).swapaxes(1, 2) for _ in "kv")
    lengths = [700, 0, 131]
    ours = accy.attention(q, k, v, causal=causal, lengths=lengths)
    assert ours.dtype == np.float32
    close(ours, formula(q, k, v, causal=causal, lengths=lengths))


def test_matrices_scales_and_f64():
    q, k, v = (normal(*shape, dtype=np.float64) for shape in [(40, 7), (90, 7), (90, 3)])
    for scale in [None, 0, 1, -0.3, 2, None]:
        assert_allclose(accy.attention(q, k, v, scale=scale), formula(q, k, v, scale), atol=1e-14)
    out = np.empty((3, 40)).T
    assert accy.attention(q, k, v, out=out) is out
    assert_allclose(out, formula(q, k, v), atol=1e-14)


@pytest.mark.parametrize("queries", [2, 60])
def test_a_score_reads_extras_and_positions(queries):
    q, k, v = normal(2, 4, queries, 16), normal(1, 2, 70, 16), normal(2, 2, 70, 16)
    mask, slopes = normal(2, 1, queries, 70) > -1, normal(4, 1, 1) / 20
    mask[1, 0, 1] = False
    distance = np.arange(70) - np.arange(queries)[:, None]
    score = "e0 ? e2 * tanh(x / e2) + e1 * (index(-1) - index(-2)) : -inf"
    ours = accy.attention(q, k, v, score=score, extras=(mask, slopes, 2.5))

    def plain(x):
        return np.where(mask, 2.5 * np.tanh(x / 2.5) + slopes * distance, -np.inf)

    close(ours, formula(q, k, v, score=plain))
    assert_array_equal(ours[1, :, 1], 0)


def test_a_growing_cache_compiles_nothing():
    q, k, v = normal(6, 1, 32), normal(2, 900, 32, dtype=np.float16), normal(2, 900, 32, dtype="e")
    accy.attention(q, k, v, lengths=1)
    accy.attention(q, k[:, :1], v[:, :1])
    before = accy.stats()
    for length in range(2, 900, 61):
        expected = formula(q, k[:, :length], v[:, :length])
        close(accy.attention(q, k, v, lengths=length), expected)
        close(accy.attention(q, k[:, :length], v[:, :length]), expected)
    assert all(accy.stats()[name] == before[name] for name in ["compiled", "cache_hits"])


def test_errors():
    q = normal(2, 3, 8)
    with pytest.raises(IndexError, match=r"lengths holds 4 .* 3 keys"):
        accy.attention(q, q, q, lengths=4)
    with pytest.raises(TypeError, match="lengths must be integers"):
        accy.attention(q, q, q, lengths=1.0)
    with pytest.raises(TypeError, match="scale must be a number"):
        accy.attention(q, q, q, scale="1")
    with pytest.raises(ValueError, match="extras need a score"):
        accy.attention(q, q, q, extras=[q])
