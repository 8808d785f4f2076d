"""Keys that take the CPU's special paths through argsort and top-k, against NumPy's stable sort."""

import accy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

RNG = np.random.default_rng(5)


@pytest.mark.parametrize("distinct", [2, 40, 3000, 10**6])
@pytest.mark.parametrize("length", [65, 66, 129, 5000, 600_001])
def test_a_falling_row_keeps_its_ties_in_order(distinct, length):
    keys = (RNG.integers(0, distinct, length) - distinct // 2).astype(np.float32)
    keys[:: length // 9] = RNG.choice([0.0, -0.0, np.nan, -np.nan], len(keys[:: length // 9]))
    keys = keys[np.argsort(keys, kind="stable")[::-1]]
    assert_array_equal(accy.argsort(keys), np.argsort(keys, kind="stable"))


# An outlier leaves too few bits to tell the others apart in one round.
@pytest.mark.parametrize("kernel", ["columns", "groups_8"])
@pytest.mark.parametrize(("length", "k"), [(40, 9), (900, 200), (9000, 2000), (70_000, 16_384)])
def test_topk_orders_keys_that_differ_only_in_their_last_bits(kernel, length, k):
    keys = 1 + RNG.integers(0, 3 * length, (3, length)).astype(np.float32) / 2**23
    keys[:, 7] = -np.inf
    values, indices = accy.topk(keys, k, smallest=True, kernel=kernel)
    assert_array_equal(indices, np.argsort(keys, kind="stable")[:, :k])
    assert_array_equal(values, np.sort(keys)[:, :k])
