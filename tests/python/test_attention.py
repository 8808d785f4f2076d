"""accy.attention against the definition, in NumPy's f64."""

import os
import random

import accy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SEEDS = range(200 if os.environ.get("ACCY_TEST_FULL") else 2)


def definition(q, k, v, lengths, causal, bias=0.0):
    """For [batch, heads, rows, features]."""
    k, v = (np.repeat(x.astype(float), q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q.astype(float) @ k.mT / np.sqrt(q.shape[3]) + bias
    later_queries = np.arange(q.shape[2])[::-1, None]
    visible = np.arange(k.shape[2]) < np.reshape(lengths, (-1, 1, 1, 1)) - causal * later_queries
    weights = np.exp(scores) * visible
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def in_any_order(generator, shape, dtype):
    order = generator.permutation(4) if generator.random() < 0.3 else np.arange(4)
    return generator.normal(size=np.take(shape, order)).astype(dtype).transpose(order.argsort())


@pytest.mark.parametrize("seed", SEEDS)
def test_any_shape_and_layout(seed):
    choose, generator = random.Random(seed).choice, np.random.default_rng(seed)
    batch, key_heads, members = choose([1, 3]), choose([1, 2]), choose([1, 2, 3, 5])
    queries, keys = choose([1, 1, 2, 23, 200]), choose([1, 7, 65, 300, 1100, 4200])
    features, value_features = choose([(64, 64), (64, 64), (13, 40)])
    dtype, cache, tolerance = choose([("f", "f", 3e-6), ("f", "e", 3e-6), ("d", "d", 1e-13)])
    q = in_any_order(generator, (batch, key_heads * members, queries, features), dtype)
    k = in_any_order(generator, (batch, key_heads, keys, features), cache)
    v = in_any_order(generator, (batch, key_heads, keys, value_features), cache)
    lengths, causal = generator.integers(0, keys + 1, batch), choose([False, True])
    bias = generator.normal(size=(queries, keys)).astype(dtype) if choose(range(4)) == 0 else None

    score = {} if bias is None else {"score": "x + e0", "extras": [bias]}
    ours = accy.attention(q, k, v, causal=causal, lengths=lengths, **score)
    assert ours.dtype == dtype
    expected = definition(q, k, v, lengths, causal, 0 if bias is None else bias)
    assert_allclose(ours, expected, tolerance, tolerance)


def test_a_query_at_a_time_agrees_with_all_at_once():
    generator = np.random.default_rng(1)
    q = generator.normal(size=(70, 9, 64)).astype("f").swapaxes(0, 1)[None]
    k, v = generator.normal(size=(2, 1, 3, 100, 64)).astype("e")
    expected = definition(q, k, v, 70, causal=True)
    length = np.zeros(1, np.int32)
    for position in range(70):
        length += 1
        ours = accy.attention(q[:, :, position, None], k, v, lengths=length)
        assert_allclose(ours[:, :, 0], expected[:, :, position], atol=3e-6)
    whole = accy.attention(q, k, v, causal=True, lengths=length)
    assert_allclose(whole, expected, atol=3e-6)
    assert_array_equal(accy.attention(q, k, v, causal=True, lengths=length, out=q), whole)


def test_lengths_are_counts_and_no_flag():
    x = np.ones((3, 4), np.float32)
    for flag in (True, False, [True]):
        with pytest.raises(TypeError, match="counts of keys in use, not bool"):
            accy.attention(x, x, x, lengths=flag)
