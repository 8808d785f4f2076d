"""Arrays of any other library, and DLPack's stream rules."""

import accy
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from producers import GpuArray, HostArray, NamespacedArray, is_busy, new_stream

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
        accy.sort(HostArray(X.astype(complex)))
    broken = HostArray(X)
    broken.__dlpack__ = lambda **_: "a capsule"
    with pytest.raises(BufferError, match="a capsule"):
        accy.sort(broken)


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


def test_arrays_stay_where_they_are(x):
    with pytest.raises(ValueError, match="one device"):
        accy.matmul(x, X)
    with pytest.raises(ValueError, match="stream is -1"):
        accy.cumsum(x, stream=-1)
