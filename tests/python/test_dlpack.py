"""Arrays of any other library, and DLPack's stream rules."""

import subprocess
import sys
from pathlib import Path

import accy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from producers import (
    IS_COPIED,
    CopyingArray,
    FutureArray,
    GpuArray,
    GpuView,
    HostArray,
    NamespacedArray,
    OpaqueArray,
    driver,
    head_of,
    is_busy,
    new_stream,
)

X = np.array([3, 1, 2, 5], np.float32)


def test_results_are_of_the_first_arrays_kind():
    result = accy.cumsum(NamespacedArray(X))
    assert isinstance(result, NamespacedArray)
    assert_array_equal(result.array, np.cumsum(X), strict=True)
    assert isinstance(accy.matmul(X.tolist(), NamespacedArray(X)), NamespacedArray)
    assert isinstance(accy.matmul(X, NamespacedArray(X)), np.float32)
    assert_array_equal(accy.compact(NamespacedArray(X), X > 2).array, X[X > 2], strict=True)
    assert accy.sort(NamespacedArray(X[:0])).array.shape == (0,)


def test_a_library_that_cannot_import_gets_numpys_arrays():
    assert_array_equal(accy.cumsum(HostArray(X)), np.cumsum(X), strict=True)
    halves = accy.copy(HostArray(X), dtype="bfloat16")
    assert_array_equal(accy.copy(halves, dtype=np.float32), X, strict=True)


def test_nothing_is_copied():
    memory = X.copy()
    backwards = HostArray(memory[::-1])
    assert accy.cumsum(backwards, out=backwards) is backwards
    assert_array_equal(memory[::-1], np.cumsum(X[::-1]))


def test_a_read_only_array_is_only_read():
    frozen = NamespacedArray(np.frombuffer(X.tobytes(), np.float32))
    assert_array_equal(accy.cumsum(frozen).array, np.cumsum(X))
    with pytest.raises(ValueError, match="read-only"):
        accy.cumsum(X, out=frozen)


def test_what_accy_cannot_read_is_refused():
    with pytest.raises(TypeError, match="no element type"):
        accy.sort(OpaqueArray(X))
    broken = HostArray(X)
    broken.__dlpack__ = lambda **_: "a capsule"
    with pytest.raises(BufferError, match="a capsule"):
        accy.sort(broken)


def test_a_copy_may_be_read_but_is_no_out():
    assert_array_equal(accy.cumsum(CopyingArray(X)), np.cumsum(X))
    with pytest.raises(BufferError, match="only a copy"):
        accy.cumsum(X, out=CopyingArray(X))
    with pytest.raises(BufferError, match="only a copy"):
        accy.topk(X, 4, out=(None, CopyingArray(np.zeros(4, int))))


def test_another_major_version_is_refused_and_freed():
    memory = X.copy()
    references = sys.getrefcount(memory)
    with pytest.raises(BufferError, match=r"returned 2\."):
        accy.cumsum(FutureArray(memory))
    with pytest.raises(BufferError, match=r"returned 2\."):
        accy.cumsum(X, out=FutureArray(memory))
    assert sys.getrefcount(memory) == references


def test_a_result_exports_a_copy_on_request():
    halves = accy.copy(HostArray(X), dtype="bfloat16")
    shared, copied = (halves.__dlpack__(max_version=(1, 0), copy=copy) for copy in (False, True))
    assert (head_of(shared).flags, head_of(copied).flags) == (0, IS_COPIED)
    accy.map("0", halves, out=halves)
    holder = HostArray(None)
    holder.__dlpack__ = lambda **_: copied
    assert_array_equal(accy.copy(holder, dtype=np.float32), X)


def test_a_producer_needs_no_shape_and_no_slices():
    cube = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert_array_equal(accy.transpose(HostArray(cube)), cube.T, strict=True)
    turned = accy.transpose(NamespacedArray(cube), (1, -1, 0))
    assert_array_equal(turned.array, cube.transpose(1, 2, 0), strict=True)
    with pytest.raises(ValueError, match="2 axes"):
        accy.transpose(HostArray(cube), (1, 0))
    assert_array_equal(accy.tensordot(HostArray(cube), HostArray(X), 1), cube @ X)
    out = X.copy()
    assert_array_equal(accy.compact(HostArray(X), X > 2, out=HostArray(out)), [3, 5])
    assert_array_equal(out[:2], [3, 5])


def test_outs_that_are_written_through_copies_must_not_overlap():
    memory = np.zeros(65, np.uint8)
    swapped, misaligned = memory[:16].view(">f4"), memory[1:17].view(np.float32)
    native = memory[8:24].view(np.float32)
    for other in (swapped, misaligned, native, HostArray(native)):
        for out in ((swapped, other), (other, swapped)):
            with pytest.raises(ValueError, match="overlap"):
                accy.sort(X, values=-X, out=out)
    with pytest.raises(ValueError, match="overlaps itself"):
        accy.cumsum(X, out=np.lib.stride_tricks.as_strided(swapped, strides=(0,)))
    assert not memory.any()
    interleaved = memory[:32].view(">f4")
    accy.sort(X, values=-X, out=(interleaved[::2], interleaved[1::2]))
    assert interleaved.tolist() == [1, -1, 2, -2, 3, -3, 5, -5]


@pytest.fixture
def x():
    GpuArray.stream = new_stream()
    return GpuArray.of(X)


def test_a_call_follows_the_producers_work_and_by_default_is_done_on_return(x):
    out = GpuArray.of(X)
    assert accy.cumsum(x, out=out) is out
    assert x.asked_streams == [1]
    assert_array_equal(out.numpy(), np.cumsum(X))
    assert len(x.releases) == len(out.releases) == 1


def test_a_producer_that_ignored_the_stream_would_be_noticed(x):
    x.order_before = lambda stream: None
    assert_array_equal(accy.cumsum(x).numpy(), np.zeros(4))


def test_on_the_librarys_own_stream_nothing_waits(x):
    result = accy.cumsum(accy.cumsum(x, stream=x.stream), stream=x.stream, out=GpuArray.of(X))
    assert x.asked_streams == [x.stream]
    assert_array_equal(result.numpy(), np.cumsum(np.cumsum(X)))
    result = accy.cumsum(x, stream=x.stream)
    assert is_busy(x.stream)
    assert_array_equal(result.numpy(), np.cumsum(X))


def test_a_consumer_on_another_stream_gets_a_finished_result(x):
    stream = new_stream()
    result = accy.cumsum(x, stream=stream)
    assert x.asked_streams == [stream]
    assert_array_equal(result.numpy(), np.cumsum(X), strict=True)


def test_a_result_on_the_gpu_exports_a_finished_copy_to_the_host(x, monkeypatch):
    monkeypatch.delattr(GpuArray, "from_dlpack")
    result = accy.cumsum(x, stream=new_stream())
    assert_array_equal(np.from_dlpack(result, device="cpu"), np.cumsum(X), strict=True)
    with pytest.raises(BufferError):
        np.from_dlpack(result, device="cpu", copy=False)


def test_lists_follow_the_arrays_to_the_gpu(x):
    assert_array_equal(accy.compact(x, [True, False, False, True]).numpy(), X[[0, 3]], strict=True)
    assert accy.matmul(x, [0.5] * 4).numpy() == X.sum() / 2


def test_a_bad_index_in_a_list_is_raised_before_anything_is_written(x):
    out = GpuArray.of(X[:2])
    with pytest.raises(IndexError, match="4 at position 1"):
        accy.gather(x, [2, 4], out=out, stream=x.stream)
    with pytest.raises(IndexError, match="less than the 3"):
        accy.segment_sum(x, [0, 3, 2], out=out, stream=x.stream)
    assert_array_equal(out.numpy(), X[:2])


def test_a_bad_index_on_the_gpu_is_raised_by_the_wait_or_the_next_call(x):
    indices = GpuArray.of(np.array([0, 4]))
    with pytest.raises(IndexError, match=r"gather .* holds 4"):
        accy.gather(x, indices)
    result = accy.gather(x, indices, stream=x.stream)
    assert is_busy(x.stream)
    result.numpy()
    with pytest.raises(IndexError, match=r"gather .* holds 4"):
        accy.sort(X)
    assert_array_equal(accy.cumsum(x).numpy(), np.cumsum(X))


@pytest.mark.parametrize(
    "waiting_call",
    [
        lambda zeros, out: accy.cumsum(zeros, out=out),
        lambda zeros, out: accy.map("e0 + e1", zeros, [1.0, 1.0], out=out, stream=new_stream()),
        lambda zeros, out: accy.compact(zeros, zeros, out=out, stream=new_stream()),
    ],
)
def test_a_call_that_waits_for_a_bad_gather_raises_it_on_any_stream(x, waiting_call):
    out = GpuArray.of(X[:2])
    gathered = accy.gather(x, GpuArray.of(np.array([0, 4])), stream=x.stream)
    assert is_busy(x.stream)
    with pytest.raises(IndexError, match=r"gather .* holds 4"):
        waiting_call(gathered, out)


def test_a_bad_gathers_result_is_not_exported_once_that_is_known(x, monkeypatch):
    monkeypatch.delattr(GpuArray, "from_dlpack")
    gathered = accy.gather(x, GpuArray.of(np.array([0, 4])), stream=x.stream)
    x.numpy()
    with pytest.raises(IndexError, match=r"gather .* holds 4"):
        gathered.__dlpack__(stream=x.stream)


def test_a_bad_index_that_no_call_raised_is_printed_at_exit():
    program = """if True:
        import accy, numpy as np
        from producers import GpuArray, new_stream
        GpuArray.stream = new_stream()
        x = GpuArray.of(np.array([0, 4]))
        accy.gather(x, x, stream=x.stream).numpy()
    """
    ended = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "IndexError: accy: an earlier gather failed" in ended.stderr


def test_arrays_stay_where_they_are(x):
    with pytest.raises(ValueError, match="one device"):
        accy.matmul(x, X)
    with pytest.raises(ValueError, match="stream is -1"):
        accy.cumsum(x, stream=-1)


def test_unique_counts_on_the_librarys_stream_and_sorts_on_another(x):
    keys = np.arange(1 << 14, dtype=np.int32) % 7 - 3
    for stream in (None, new_stream()):
        ours = accy.unique(GpuView.of(keys), return_counts=True, stream=stream)
        driver().cuCtxSynchronize()
        for mine, theirs in zip(ours, np.unique(keys, return_counts=True), strict=True):
            assert mine.numpy().tolist() == theirs.tolist()
