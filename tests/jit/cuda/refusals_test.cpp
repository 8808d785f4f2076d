// Bad data that a kernel finds is reported once, to the right caller, and nobody waits for it.
#include <thread>

#include "accy/data_errors.hpp"
#include "tests/jit/cuda/fixture.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

class CudaRefusals : public CudaTest {
 protected:
  static Tensor tensor_of(const DeviceInts& ints) {
    return view(ints.data(), DType::i32, {ints.size()}, cuda(0));
  }
  void gather(const DeviceInts& indices, CUstream stream, const Runtime& runtime = {}) const {
    runtime.run(Gather{}, {tensor_of(x), tensor_of(indices), tensor_of(out)}, {.stream = stream});
  }
  static void expect_report(const std::function<void()>& call) {
    expect_refusal(call, {"an earlier gather", "indices holds 3, but axis 0 of x has size 3"});
  }
  static void expect_one_report(CUstream stream) {
    expect_report([&] { synchronize(cuda(0), stream); });
    EXPECT_NO_THROW(synchronize(cuda(0), stream));
  }

  const DeviceInts x{gpu, {10, 20, 30}};
  const DeviceInts good{gpu, {2, -3}};
  const DeviceInts bad{gpu, {0, 3}};
  const DeviceInts out{gpu, {0, 0}};
};

TEST_F(CudaRefusals, OnlyTheirOwnStreamReportsThemAndNoCallWaits) {
  CUstream stream = make_stream();
  gather(bad, stream);
  gather(good, stream);
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  ASSERT_CUDA(cuStreamSynchronize(stream));
  for (CUstream other : {CUstream{}, make_stream()}) EXPECT_NO_THROW(synchronize(cuda(0), other));
  std::jthread([&] { expect_one_report(stream); }).join();
  EXPECT_EQ(out.read(), (Ints{30, 10}));
}

TEST_F(CudaRefusals, ACopyToTheHostReportsThemInAnyLayout) {
  Ints host(2);
  for (const Tensor& from : {tensor_of(out), tensor_of(x).slice(0, 0, 3, 2)}) {
    gather(bad, CU_STREAM_LEGACY);
    EXPECT_NO_THROW(copy(view(host.data(), {2}), tensor_of(out)));
    expect_report([&] { copy(from, view(host.data(), {2})); });
  }
}

TEST_F(CudaRefusals, NeitherTuningNorAnotherBackEndLosesThem) {
  gather(bad, nullptr, Runtime(Config{.vendor = true}));
  const Runtime tuning(Config{.cache_dir = "off", .tune = Tune::blocking, .tune_budget = 0.01});
  tuning.run(Copy{}, {tensor_of(good), tensor_of(out)});
  EXPECT_EQ(tuning.stats().tuned, 1);
  expect_one_report(nullptr);
}

TEST_F(CudaRefusals, AGraphReportsThemAtEachReplayOnAnyStream) {
  if (!in_own_process()) return;  // so that the log is first needed during the capture
  CUstream captured = make_stream();
  ASSERT_CUDA(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  gather(bad, captured);
  CUgraph graph = nullptr;
  ASSERT_CUDA(cuStreamEndCapture(captured, &graph));
  EXPECT_NO_THROW(synchronize(cuda(0), captured));
  CUgraphExec exec = nullptr;
  ASSERT_CUDA(cuGraphInstantiateWithFlags(&exec, graph, 0));
  for (CUstream stream : {captured, make_stream()}) {
    ASSERT_CUDA(cuGraphLaunch(exec, stream));
    expect_one_report(stream);
  }
}

TEST_F(CudaRefusals, OnlyTheirOwnThreadIsToldWithoutAWait) {
  CUstream stream = make_stream();
  gather(bad, stream);
  EXPECT_NO_THROW(detail::report_data_errors());
  std::jthread([&] {
    gather(good, stream);
    ASSERT_CUDA(cuStreamSynchronize(stream));
    EXPECT_NO_THROW(detail::report_data_errors());
  }).join();
  expect_report(detail::report_data_errors);
  EXPECT_NO_THROW(synchronize(cuda(0), stream));
}

TEST_F(CudaRefusals, ALogThatAbandonedStreamsHaveFilledStillReports) {
  if (!in_own_process()) return;
  const Runtime runtime;
  for (int i = 0; i < 70; ++i) {
    CUstream abandoned = make_stream();
    gather(bad, abandoned, runtime);
    ASSERT_CUDA(cuStreamSynchronize(abandoned));
  }
  expect_one_report(nullptr);
  CUstream stream = make_stream();
  gather(bad, stream, runtime);
  expect_one_report(stream);
}

}  // namespace
}  // namespace accy::test
