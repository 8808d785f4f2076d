"""Quantised files and specs, with gguf as the reference."""

import gguf
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

Q8_0 = gguf.GGMLQuantizationType.Q8_0
RAW = gguf.quantize(np.random.default_rng(16).standard_normal((5, 64), np.float32), Q8_0)
VALUES = gguf.dequantize(RAW, Q8_0)


def test_files_of_either_order_are_decoded_gathered_and_multiplied(each):
    each.save("w.npy", RAW)
    each.save("f.npy", np.asfortranarray(RAW))
    assert_array_equal(each.compute("copy", "w.npy:q8_0"), VALUES, strict=True)
    assert_array_equal(each.compute("gather", "f.npy:Q8_0", np.array([4, 1])), VALUES[[4, 1]])
    x = np.linspace(-1, 1, 64, dtype=np.float32)
    assert_allclose(each.compute("matmul", "w.npy:q8_0", x), VALUES @ x, atol=1e-5)


def test_a_transposed_spec_has_the_same_seeded_weights(accy):
    rows = accy.compute("copy", "q8_0:5x64")
    assert 0.5 < np.abs(rows).max() <= 1
    assert_array_equal(accy.compute("copy", "q8_0:64x5@1,64"), rows.T)


def test_recorded_calls_can_be_tuned_with_grids(accy):
    accy.compute("copy", "q8_0:64x5@1,64", env={"ACCY_RECORD": "calls.txt"})
    assert (accy.folder / "calls.txt").read_text() == "copy q8_0:64x5@1,64 --device cpu\n"
    # Sizes that are not whole blocks are left out.
    report = accy.json("tune", "copy", "q8_0:Kx5@1,K", "--grid", "K=16..32")
    assert [problem["line"] for problem in report["problems"]] == [
        "copy q8_0:32x5@1,32 --device cpu"
    ]


def test_a_bundle_multiplies_with_no_compiler(each):
    x = np.linspace(-1, 1, 64, dtype=np.float32)
    call = ["matmul", each.save("w.npy", RAW) + ":q8_0", x]
    each.compute(*call, env={"ACCY_RECORD": "calls.txt"})
    each("compile", "--workload", "calls.txt", "--bundle", "app.bundle", "--given-sizes")
    shipped = {"ACCY_BUNDLE": "app.bundle", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "/dev/null/no"}
    assert_allclose(each.compute(*call, env=shipped), VALUES @ x, atol=1e-5)


def test_bad_input_is_refused_by_name(accy):
    accy.save("w.npy", RAW)
    accy.save("x.npy", VALUES)
    for arguments, words in [
        (["copy", "w.npy:q4_0"], "68 bytes are not whole blocks of q4_0"),
        (["copy", "x.npy:q8_0"], "needs u8"),
        (["copy", "q4_k:2x576"], "whole blocks of 256"),
        (["copy", "x.npy", "--dtype", "q8_0"], "cannot be quantised"),
        (["matmul", "f32:5x2", "f32:2x64", "--c", "w.npy:q8_0"], "cannot be quantised"),
        (["sort", "w.npy:q8_0"], "q8_0[5, 64]"),
    ]:
        assert words in accy.fails("run", *arguments, "-o", "out.npy")
