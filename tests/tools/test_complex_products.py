"""Complex products from the command, and the grids that syrk and herk are tuned on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

A = np.array([[1 + 2j, 1j], [3, 1 - 1j]])


@pytest.mark.parametrize("alpha", ["1+2j", "-0.5j", "-1e+1-2e-0J", "(3+4j)"])
def test_a_scale_is_written_as_in_python(accy, alpha):
    result = accy.compute("matmul", A, A, "--alpha", alpha, "--conj-b")
    assert_array_equal(result, complex(alpha) * (A @ A.conj()), strict=True)


@pytest.mark.parametrize("alpha", ["1+j2", "1+2i", "1+-2j", "1+2+3j", "(1+2j"])
def test_other_spellings_are_refused(accy, alpha):
    assert "not a number" in accy.fails("explain", "matmul", "c64:2", "c64:2", "--alpha", alpha)


def test_a_recorded_call_keeps_its_complex_scale(accy):
    accy.compute("matmul", A, A, "--alpha", "1-2j", "--conj-b", env={"ACCY_RECORD": "calls.txt"})
    assert "--alpha 1-2j" in (accy.folder / "calls.txt").read_text()
    accy.call("compile", "--workload", "calls.txt")


def test_herk(each):
    assert_array_equal(each.compute("herk", A), np.tril(A @ A.conj().T), strict=True)


@pytest.mark.parametrize("op", ["syrk", "herk"])
def test_a_grid_of_two_sizes_tunes_both_ways_of_transposing(accy, op):
    problems = accy.json("tune", op, "--grid", "N=16,K=16", "--device", "cpu")["problems"]
    assert ["--trans" in problem["line"] for problem in problems] == [False, True]
