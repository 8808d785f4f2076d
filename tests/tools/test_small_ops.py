"""The ops with few flags, against NumPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(1).integers(-9, 10, (4, 5, 6)).astype(np.int16)


def test_map_broadcasts_and_promotes(each):
    scale = np.linspace(0, 1, 6, dtype=np.float32)
    result = each.compute("map", X, scale, "--expression", "tanh(e0 * e1)")
    assert result.dtype == np.float32
    assert_allclose(result, np.tanh(X * scale), rtol=1e-6)


def test_map_with_names_casts_and_positions(each):
    text = "d = f32(e0) / 2; index(0) < 2 ? d * d : 0"
    result = each.compute("map", np.array([1, 255, 9], np.uint8), "--expression", text)
    assert_array_equal(result, np.array([0.25, 127.5**2, 0], np.float32), strict=True)


def test_reduce(each):
    assert_array_equal(each.compute("reduce", X, "--axes", "-1,0"), X.sum((0, 2)), strict=True)
    assert_array_equal(each.compute("reduce", X, "--combine", "min"), X.min(), strict=True)


def test_gather(each):
    indices = np.array([[4, -5], [0, -1]], np.int32)
    result = each.compute("gather", X, indices, "--axis", "1")
    assert_array_equal(result, X.take(indices, 1), strict=True)


def test_segment_sum(each):
    result = each.compute("segment-sum", X, np.array([0, 3, 3, 4]))
    assert_array_equal(result, np.stack([X[:3].sum(0), X[:0].sum(0), X[3:].sum(0)]), strict=True)


def test_scatter_takes_its_initial_out(each):
    initial, indices = each.save("out.npy", X[0, 0]), np.array([5, 0, 5])
    expected = X[0, 0].copy()
    np.add.at(expected, indices, X[1, 0, :3])
    result = each.compute("scatter", X[1, 0, :3], indices, "--out", initial, "--combine", "sum")
    assert_array_equal(result, expected, strict=True)
    call = "--device", each.device, "run", "scatter", "in0.npy", "in1.npy", "-o", "y.npy"
    assert "needs --out" in each.fails(*call)
    assert "axis 0 of out has size 5" in each.fails(*call, "--out", "i16:5")


def test_compact_pads_with_zeros(each):
    mask = np.array([False, True, False, True])
    out, count = each.compute("compact", X, mask, outputs=2)
    assert_array_equal(count, np.int64(2), strict=True)
    assert_array_equal(out, np.concatenate([X[mask], 0 * X[:2]]), strict=True)


def test_bad_indices_and_offsets_are_bad_input(each):
    x = each.save("x.npy", X)
    indices = each.save("i.npy", np.array([[0, 1], [9, 2]], np.int32))
    offsets = each.save("o.npy", np.array([0, 3, 2]))
    for command, *flags in [("run", "-o", "y.npy"), ("bench",)]:
        start = "--device", each.device, command
        assert "9 at position 2" in each.fails(*start, "gather", x, indices, "--axis", "1", *flags)
        assert "2 at position 2" in each.fails(*start, "segment-sum", x, offsets, *flags)


def test_specs_of_indices_and_offsets_are_valid(accy):
    x = np.arange(10, 15, dtype=np.int16)
    assert set(accy.compute("gather", x, "i32:200")) == set(x)
    sums = accy.compute("segment-sum", np.ones(100, np.int16), "i64:4")
    assert sums.min() >= 0
    assert 0 < sums.sum() <= 100


def test_attention_and_its_optional_scale(each):
    q, k, v = np.float32([[2, 0, 0, 0]]), np.eye(3, 4, dtype="f"), np.float32([[1], [0], [np.nan]])
    inputs = q, k, v, np.array(2), "--lengths"
    for flags, score in [((), 1), (("--scale", "none"), 1), (("--scale", "-1.5"), -3)]:
        result = each.compute("attention", *inputs, *flags)
        assert_allclose(result, [[1 / (1 + np.exp(-score))]], rtol=1e-6)
    call = "--device", each.device, "run", "attention", "in0.npy", "in1.npy", "in2.npy"
    assert "lengths holds 4" in each.fails(*call, each.save("n.npy", 4), "--lengths", "-o", "y.npy")


def test_an_optional_field_is_recorded_only_if_given(accy):
    call = "run", "attention", "f32:1x4", "f32:3x4", "f32:3x1", "-o", "y.npy"
    for flags in [(), ("--scale", "0.25")]:
        accy(*call, *flags, env={"ACCY_RECORD": "calls.txt"})
    lines = [
        line for line in (accy.folder / "calls.txt").read_text().splitlines() if line[0] != "#"
    ]
    assert [line.count("--scale") for line in lines] == [0, 1]
    assert "--scale 0.25" in lines[1]


def test_made_up_queries_lie_among_the_keys(accy):
    # 2,000 uniform draws hit about 865 of 1,000 places, and equal keys merge a few of those.
    assert len(set(accy.compute("search-sorted", "i64:1000", "i64:2000"))) > 500
