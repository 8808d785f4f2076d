"""matmul_topk against NumPy's product and stable argsort, on whole numbers, which often tie."""

import accy
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def check(result, scores, k, smallest=False):
    order = np.argsort(scores if smallest else -scores, kind="stable")[..., :k]
    assert_array_equal(result[1], order, strict=True)
    assert_array_equal(result[0], np.take_along_axis(scores, order, -1), strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((20, 8), (8, 90)),
        ((8,), (8, 90)),
        ((90, 8), (8,)),
        ((3, 1, 8), (3, 8, 90)),
        ((20, 0), (0, 90)),
        ((0, 8), (8, 90)),
    ],
)
def test_shapes_are_matmuls(left, right):
    a, b = integers(*left), integers(*right)
    for k in (0, 5, 90):
        check(accy.matmul_topk(a, b, k), a @ b, k)


def test_a_point_is_not_its_own_neighbour_in_any_tile():
    points = integers(2, 700, 8)
    norms = (points * points).sum(-1)[:, None]
    scores = norms - 2 * points @ points.mT + 1000 * np.eye(700, dtype=np.float32)
    scores[1] += 1
    epilogue = "e0 - 2 * x + e1 * (index(-1) == index(-2)) + index(0)"
    for kernel in ("tiles_64k", "fused"):
        options = {"epilogue": epilogue, "extras": [norms, 1000.0], "kernel": kernel}
        check(accy.matmul_topk(points, points.mT, 4, smallest=True, **options), scores, 4, True)


def test_quantised_points():
    codes = integers(300, 32, dtype=np.int8)
    scales = np.full((300, 1), 0.5, np.float16)
    points = accy.quantized(np.hstack([scales.view(np.uint8), codes.view(np.uint8)]), "q8_0")
    queries = integers(40, 32, dtype=np.float16)
    check(accy.matmul_topk(queries, points.T, 3), queries.astype(np.float32) @ codes.T / 2, 3)


def test_errors():
    a = integers(4, 4)
    with pytest.raises(ValueError, match="k must be from 0 to 4"):
        accy.matmul_topk(a, a, 5)
    with pytest.raises(TypeError, match="must be a pair"):
        accy.matmul_topk(a, a, out=a[:, :1].copy())
    with pytest.raises((TypeError, ValueError), match="c64"):
        accy.matmul_topk(a + 1j, a)
