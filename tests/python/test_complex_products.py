"""Complex matmul, syrk, herk and einsum beside NumPy's."""

import accy
import numpy as np
import opt_einsum
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opt_einsum.testing import rand_equation


def numbers(*shape, dtype=np.complex64):
    """With small whole parts, which every order of adding gives exactly."""
    real, imag = np.random.default_rng(shape).integers(-4, 5, (2, *shape))
    return (real + 1j * imag).astype(dtype)


def same(ours, theirs):
    assert_array_equal(ours, theirs, strict=True)


A, B = numbers(3, 4), numbers(4, 5)


def test_matmul_takes_conjugates_and_complex_scales():
    out = numbers(3, 5)
    expected = (1 + 2j) * (A.conj() @ B) + 1j * out
    same(accy.matmul(A, B, out, conj_a=True, alpha=1 + 2j, beta=np.complex64(1j)), expected)
    with pytest.raises(ValueError, match="no out"):
        accy.matmul(A, B, beta=1j)


def test_a_real_factor_or_product_becomes_complex():
    same(accy.matmul(A.real, B), A.real @ B)
    same(accy.matmul(A.real, B.real, alpha=1j), 1j * (A.real @ B.real))


def test_an_epilogue_may_give_a_real_result():
    ours = accy.matmul(A, B, epilogue="abs(x + e0)", extras=[1j], dtype=np.float32)
    assert_allclose(ours, abs(A @ B + 1j), rtol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_a_real_dtype_is_refused_by_the_op_that_was_called(dtype):
    with pytest.raises(ValueError, match=r"accy matmul: .* imaginary"):
        accy.matmul(A, B, dtype=dtype)
    with pytest.raises(ValueError, match=r"accy reduce: .* imaginary"):
        accy.sum(A, dtype=dtype)


def test_syrk_transposes_and_herk_conjugates_too():
    same(accy.syrk(A), np.tril(A @ A.T))
    same(accy.herk(A), np.tril(A @ A.conj().T))
    same(accy.herk(A, trans=True, uplo="full"), A.conj().T @ A)
    with pytest.raises(ValueError, match="alpha is complex"):
        accy.herk(A, alpha=1j)


def test_einsum_multiplies_by_a_transpose_without_conjugating():
    x = numbers(20, 40)
    same(accy.einsum("ik,jk", x, x, kernel="symmetric"), x @ x.T)


def test_einsum_adds_complex_slices():
    x = numbers(300, 6)
    same(accy.einsum("ri,rj,rk", x, x, x, memory_limit=20000), np.einsum("ri,rj,rk", x, x, x))


@pytest.mark.parametrize("call", [(",,->", 5, 5.0, 2.0j), ("ab,->", [[5, 5], [2.0, 1]], 2.0j)])
def test_opt_einsum_takes_python_numbers(call):
    assert_allclose(opt_einsum.contract(*call, backend="accy"), np.einsum(*call))


def test_a_network_of_many_operands():
    equation, shapes = rand_equation(20, 3, n_out=1, d_max=2, seed=1)
    operands = [numbers(*shape, dtype=np.complex128) + i for i, shape in enumerate(shapes)]
    expected = opt_einsum.contract(equation, *operands)
    assert_allclose(accy.einsum(equation, *operands), expected, rtol=1e-10)
    assert_allclose(opt_einsum.contract(equation, *operands, backend="accy"), expected, rtol=1e-10)
