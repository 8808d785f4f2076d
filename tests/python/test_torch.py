"""PyTorch's tensors, on the CPU."""

import accy
import numpy as np
import opt_einsum
import pytest

torch = pytest.importorskip("torch")


def numbers(*shape, dtype=torch.float32):
    return torch.randint(0, 5, shape, generator=torch.Generator().manual_seed(0)).to(dtype)


def same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.int64])
def test_results_are_tensors_of_the_same_type(dtype):
    a, b = numbers(3, 4, dtype=dtype), numbers(5, 4, dtype=dtype).T
    same(accy.matmul(a, b), a @ b)
    same(accy.cumsum(a, 1), a.cumsum(1))
    same(accy.sum(a), a.sum())
    same(accy.map("e0 * e1", a, 3), a * 3)
    same(accy.compact(a, a[:, 0] > 2), a[a[:, 0] > 2])
    values, indices = a.sort(descending=True, stable=True)
    same(accy.topk(a, 2), (values[:, :2], indices[:, :2]))


def test_dtype_in_any_spelling():
    a = numbers(3, 3, dtype=torch.bfloat16)
    for dtype in (torch.float32, np.float32, "float32"):
        same(accy.matmul(a, a, dtype=dtype), a.float() @ a.float())
    same(accy.copy(a.float(), dtype=torch.bfloat16), a)
    same(accy.matmul(a, a.half()), a.float() @ a.float())


def test_out_is_written_in_place():
    a = numbers(4, 6)
    expected = a.clone()
    expected[:, ::2] = a[:, ::2].sort().values
    columns = a[:, ::2]
    assert accy.sort(columns, out=columns) is columns
    same(a, expected)


def test_a_tensor_that_needs_a_gradient_is_refused():
    with pytest.raises(BufferError, match="detach"):
        accy.sort(torch.ones(3, requires_grad=True))


def test_autograd_learns_that_out_was_overwritten():
    x = numbers(4)
    product = torch.ones(4, requires_grad=True) * x
    accy.cumsum(x)
    same(product.grad_fn._saved_other, x)
    accy.cumsum(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        same(product.grad_fn._saved_other, x)


def test_a_tensor_with_no_memory_is_refused():
    with pytest.raises(ValueError, match="null"):
        accy.cumsum(torch._efficientzerotensor(3))


def test_lazily_conjugated_and_negated_views():
    z = torch.complex(numbers(6), numbers(6).flip(0))
    for lazy in (z, z.conj(), z.conj().imag):
        expected = lazy.cumsum(0)
        same(accy.cumsum(lazy), expected)
        assert accy.cumsum(lazy, out=lazy) is lazy
        same(lazy, expected)


def test_opt_einsum_runs_on_it():
    operands = ("ij,jk,kl->li", numbers(2, 3), numbers(3, 4), numbers(4, 5))
    same(opt_einsum.contract(*operands, backend="accy"), torch.einsum(*operands))
