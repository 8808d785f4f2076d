"""accy on PyTorch's CUDA tensors, streams and graphs, against PyTorch's own results."""

import sys
import traceback
from typing import Any

import accy
import torch

BUSY_CYCLES = 2_000_000_000  # about a second


def numbers(*shape: int, dtype: Any = torch.float32) -> Any:
    """Small whole numbers, whose sums are exact in any order."""
    return torch.randint(-2, 3, shape, device="cuda").to(dtype)


def same(ours: Any, theirs: Any) -> None:
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def results_agree() -> None:
    a, b = numbers(1024, 512, dtype=torch.bfloat16), numbers(512, 768, dtype=torch.bfloat16)
    same(accy.matmul(a, b), (a.double() @ b.double()).to(a.dtype))
    x = numbers(64, 5000)
    same(accy.cumsum(x, 1), x.cumsum(1))
    same(accy.sort(x), x.sort().values)
    rows = torch.tensor([5, -1, 0], device="cuda")
    same(accy.gather(x, rows), x[rows])
    keys, terms = numbers(1 << 20, dtype=torch.int64) + 2, numbers(1 << 20)
    sums = torch.zeros(5, device="cuda")
    same(accy.scatter(sums.clone(), keys, terms, combine="sum"), sums.index_add(0, keys, terms))
    same(accy.unique(keys, False, True, True), torch.unique(keys, True, True, True))
    queries, points = numbers(300, 64), numbers(64, 50_000)
    same(accy.matmul_topk(queries, points, 10)[0], (queries @ points).topk(10).values)
    q, k, v = (numbers(2, 8, 700, 64, dtype=torch.float16) for _ in range(3))
    attended = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(accy.attention(q, k, v, causal=True), attended, rtol=0, atol=1e-2)


def a_call_follows_the_current_stream_and_does_not_wait() -> None:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(1 << 20, device="cuda")
        # Loading a kernel may wait, so each has run before.
        accy.cumsum(x.fill_(0))
        torch.cuda._sleep(BUSY_CYCLES)
        sums = accy.cumsum(x.fill_(1))
        assert not stream.query(), "the call waited"
        # The allocator hands out x's memory again, to work that comes after the call.
        del x
        torch.full((1 << 20,), 7.0, device="cuda")
        same(sums, torch.arange(1, (1 << 20) + 1, device="cuda", dtype=torch.float32))


def a_graph_replays_on_new_data() -> None:
    x = numbers(1 << 18)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = accy.sort(accy.cumsum(x))
    for _ in range(3):
        x.copy_(numbers(1 << 18))
        graph.replay()
        same(result, x.cumsum(0).sort().values)


def a_bad_index_is_raised_by_the_next_call() -> None:
    x = numbers(3)
    accy.gather(x, torch.tensor([0, 3], device="cuda"))
    torch.cuda.synchronize()
    message = "nothing was raised"
    try:
        accy.cumsum(x)
    except IndexError as error:
        message = str(error)
    assert "gather" in message, message
    same(accy.cumsum(x), x.cumsum(0))


def main() -> int:
    print("PyTorch", torch.__version__)
    failed = 0
    for check in (
        results_agree,
        a_call_follows_the_current_stream_and_does_not_wait,
        a_graph_replays_on_new_data,
        a_bad_index_is_raised_by_the_next_call,
    ):
        print("running ", check.__name__)
        try:
            check()
            print("passed  ", check.__name__)
        except Exception:
            failed += 1
            print("failed  ", check.__name__, traceback.format_exc())
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
