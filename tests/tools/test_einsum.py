"""accy run and accy explain of einsum."""

import numpy as np
from numpy.testing import assert_array_equal


def test_an_explained_path_is_one_that_numpy_takes(accy):
    equation, shapes = "ij,jk,kl,lm->mi", [(30, 2), (2, 30), (30, 9), (9, 4)]
    specs = ["f32:{}x{}".format(*shape) for shape in shapes]
    report = accy.json("explain", "einsum", *specs, "--equation", equation, "--strategy", "optimal")
    best, _ = np.einsum_path(equation, *map(np.ones, shapes), optimize=("optimal", 10**6))
    assert report["path"] == [list(pair) for pair in best[1:]]
    assert report["flops"] == 2 * (2 * 30 * 9 + 2 * 9 * 4 + 30 * 2 * 4)
    assert report["peak_bytes"] >= 4 * (2 * 9 + 2 * 4)
    assert [step.split()[0] for step in report["steps"]] == ["matmul"] * 3


def test_explain_shows_the_slices(accy):
    specs = ["f32:100000x256"] * 3
    report = accy.json("explain", "einsum", *specs, "--equation", "ri,rj,rk->ijk")
    assert report["workspace_bytes"] < 4 * (3 * 100000 * 256 + 256**3)
    assert report["slice_shapes"] != [[100000, 256]] * 3 + [[256, 256, 256]]
    assert any(step.startswith("repeat") for step in report["steps"])


def test_the_result_has_the_operands_type(accy):
    x = np.arange(100, 118, dtype=np.int8).reshape(3, 3, 2)
    result = accy.compute("einsum", x, "--equation", "ii...")
    assert_array_equal(result, np.einsum("ii...", x), strict=True)


def test_strategies_may_be_spelled_as_in_cpp(accy):
    call = ["explain", "einsum", "f32:9x2", "f32:2x9", "f32:9x2", "--equation", "ij,jk,kl"]
    assert accy.json(*call, "--strategy", "automatic")["path"][0] == [1, 2]
    assert accy.json(*call, "--strategy", "left_to_right")["path"][0] == [0, 1]


def test_limits_are_refused(accy):
    call = ["run", "einsum", *["f32:8x8"] * 3, "--equation", "ij,jk,kl", "-o", "out.npy"]
    assert "memory_limit" in accy.fails(*call, "--memory-limit", "3")
    assert "exact_state_limit" in accy.fails(*call, "--strategy=optimal", "--exact-state-limit=7")
    assert "left-to-right" in accy.fails(*call, "--strategy", "best")
