// Calls during graph capture work, or are refused and leave the capture valid.
#include <thread>

#include "jit/cuda/binary.hpp"
#include "jit/cuda/driver.hpp"
#include "tests/jit/cuda/fixture.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

using CudaCapture = CudaTest;

// Captures `record` in the strictest mode, and replays the graph that many times.
void capture_and_replay(CUstream stream, int replays, const std::function<void()>& record) {
  ASSERT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_NO_THROW(record());
  CUgraph graph = nullptr;
  ASSERT_CUDA(cuStreamEndCapture(stream, &graph));

  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  ASSERT_CUDA(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL) << "the thread's mode was not restored";

  CUgraphExec exec = nullptr;
  ASSERT_CUDA(cuGraphInstantiateWithFlags(&exec, graph, 0));
  for (int i = 0; i < replays; ++i) ASSERT_CUDA(cuGraphLaunch(exec, stream));
  ASSERT_CUDA(cuStreamSynchronize(stream));
  ASSERT_CUDA(cuGraphExecDestroy(exec));
  ASSERT_CUDA(cuGraphDestroy(graph));
}

TEST_F(CudaCapture, AWarmCallIsRecordedAndNotRun) {
  CUstream stream = make_stream();
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {1, 3});
  gpu.submit(doubling(*adder, x), stream);
  capture_and_replay(stream, 3, [&] {
    EXPECT_TRUE(gpu.capturing(stream));
    gpu.submit(doubling(*adder, x), stream);
  });
  EXPECT_FALSE(gpu.capturing(stream));
  EXPECT_EQ(x.read(), (Ints{16, 48}));
}

TEST_F(CudaCapture, TheFirstCallOfAProcessIsRecordedAndItsKernelStays) {
  if (!in_own_process()) return;
  CUstream stream = make_stream();
  const DeviceInts x(gpu, {1, 3});
  capture_and_replay(stream, 2, [&] { gpu.submit(doubling(*load_adder(gpu, stream), x), stream); });
  EXPECT_EQ(x.read(), (Ints{4, 12}));
}

TEST_F(CudaCapture, AColdOpIsRecordedAndNotTuned) {
  CUstream stream = make_stream();
  const Runtime runtime(Config{.cache_dir = "off", .tune = Tune::blocking});
  const DeviceInts x(gpu, Ints(5000, 1));
  const Tensor tensor = view(x.data(), DType::i32, {x.size()}, cuda(0));
  capture_and_replay(stream, 2, [&] { runtime.run(Scan{}, {tensor, tensor}, {.stream = stream}); });
  EXPECT_EQ(runtime.stats().tuned, 0);
  Ints triangular(5000);
  for (int i = 0; i < 5000; ++i) triangular[i] = (i + 1) * (i + 2) / 2;
  EXPECT_EQ(x.read(), triangular);
}

// The graph moves the position on, so each replay writes another row.
TEST_F(CudaCapture, AGraphAppendsToACacheUntilItIsFull) {
  CUstream stream = make_stream();
  for (const char* kernel : {"few", "sorted"}) {
    const DeviceInts rows(gpu, {1, 2});
    const DeviceInts position(gpu, {1});
    const DeviceInts cache(gpu, Ints(8, -1));
    const auto on_gpu = [](const DeviceInts& ints, const Dims& shape) {
      return view(ints.data(), DType::i32, shape, cuda(0));
    };
    const auto append = [&] {
      const Tensor row = on_gpu(rows, {2, 1});
      const Tensor at = on_gpu(position, {1});
      run(Scatter{.axis = 1}, {row, at, on_gpu(cache, {2, 4})},
          {.stream = stream, .kernel = kernel});
      for (const Tensor& next : {row, at}) run(Map{"e0 + 1"}, {next, next}, {.stream = stream});
    };
    capture_and_replay(stream, 2, append);
    EXPECT_EQ(cache.read(stream), (Ints{-1, 1, 2, -1, -1, 2, 3, -1})) << kernel;

    capture_and_replay(stream, 2, append);
    expect_refusal([&] { synchronize(cuda(0), stream); }, {"scatter", "holds 4", "size 4"});
    EXPECT_EQ(cache.read(stream), (Ints{-1, 1, 2, 3, -1, 2, 3, 4})) << kernel;
  }
}

TEST_F(CudaCapture, AWorkspaceKeepsAGraphFitForCloning) {
  CUstream stream = make_stream();
  const DeviceInts x(gpu, Ints(50'000, 1));
  const Tensor tensor = view(x.data(), DType::i32, {x.size()}, cuda(0));
  const Plan plan = prepare(Scan{}, {tensor, tensor});
  const std::shared_ptr<void> memory = gpu.allocate(plan.workspace_bytes());
  for (const Workspace workspace : {Workspace{}, {memory.get(), plan.workspace_bytes()}}) {
    ASSERT_CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    plan.run({tensor, tensor}, {.stream = stream, .workspace = workspace});
    CUgraph graph = nullptr;
    CUgraph clone = nullptr;
    ASSERT_CUDA(cuStreamEndCapture(stream, &graph));
    EXPECT_EQ(cuGraphClone(&clone, graph),
              workspace.bytes != 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED);
  }
}

TEST_F(CudaCapture, BackgroundTuningLeavesALaterCaptureValid) {
  CUstream stream = make_stream(CU_STREAM_DEFAULT);
  const Runtime runtime(Config{.cache_dir = "off", .tune = Tune::background, .tune_budget = 0.01});
  const DeviceInts x(gpu, {1, 0, 0, 0});
  const Tensor tensor = view(x.data(), DType::i32, {x.size()}, cuda(0));
  runtime.run(Scan{}, {tensor, tensor}, {.stream = stream});
  capture_and_replay(stream, 1, [&] {
    runtime.wait_for_tuning();
    runtime.run(Scan{}, {tensor, tensor}, {.stream = stream});
  });
  EXPECT_EQ(runtime.stats().tuned, 1);
  EXPECT_EQ(x.read(), (Ints{1, 2, 3, 4}));
}

TEST_F(CudaCapture, LoadingWorksOnDriversThatBarItOutsideRelaxedMode) {
  if (!in_own_process({{"GPUSIM_DRIVER_VERSION", "12020"}})) return;
  const jit_cuda::Binary product{
      "NVRTC 12.0", "sm_75",
      ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n", ""};
  CUstream stream = make_stream();
  capture_and_replay(stream, 1, [&] { gpu.load("k", product.pack(), stream); });
}

TEST_F(CudaCapture, WhatWouldWaitIsRefused) {
  CUstream stream = make_stream();
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {5});
  capture_and_replay(stream, 1, [&] {
    const int value = 0;
    expect_refusal([&] { gpu.upload(x.data(), &value, sizeof value, stream); }, {"capture"});
    expect_refusal([&] { x.read(stream); }, {"capture"});
    expect_refusal([&] { gpu.synchronize(stream); }, {"capture"});
    expect_refusal([&] { gpu.time(doubling(*adder, x), 1, stream); }, {"capture"});
    gpu.submit(doubling(*adder, x), stream);
  });
  EXPECT_EQ(x.read(), Ints{10});
}

TEST_F(CudaCapture, TheDefaultStreamIsRefusedWhileABlockingStreamCaptures) {
  CUstream stream = make_stream(CU_STREAM_DEFAULT);
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {5});
  capture_and_replay(stream, 1, [&] {
    EXPECT_TRUE(gpu.capturing(nullptr));
    expect_refusal([&] { gpu.submit(doubling(*adder, x), nullptr); }, {"default stream"});
    expect_refusal([&] { x.read(); }, {"capture"});
    gpu.submit(doubling(*adder, x), stream);
  });
  EXPECT_EQ(x.read(), Ints{10});
}

TEST_F(CudaCapture, OtherStreamsAndThreadsGoOn) {
  CUstream captured = make_stream();
  CUstream other = make_stream();
  const auto use_other_stream = [&] {
    const auto adder = load_adder(gpu, other);
    const DeviceInts x(gpu, {7}, other);
    gpu.submit(doubling(*adder, x), other);
    gpu.time(doubling(*adder, x), 1, other);
    gpu.synchronize(other);
    EXPECT_EQ(x.read(other), Ints{28});
  };
  capture_and_replay(captured, 1, [&] {
    use_other_stream();
    std::jthread([&] { EXPECT_NO_THROW(use_other_stream()); }).join();
  });
}

TEST_F(CudaCapture, WithoutPoolsScratchWorksButCannotBeCaptured) {
  if (!in_own_process()) return;
  const_cast<jit_cuda::Driver&>(jit_cuda::driver()).device_attribute =
      [](int* value, CUdevice_attribute which, CUdevice device) {
        const CUresult result = cuDeviceGetAttribute(value, which, device);
        if (which == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) *value = 0;
        return result;
      };
  CUstream stream = make_stream();
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {5});
  gpu.submit(doubling(*adder, x), stream);
  capture_and_replay(stream, 1, [&] {
    expect_error([&] { gpu.submit(doubling(*adder, x), stream); }, ErrorCode::unsupported,
                 {"workspace of 4 bytes"});
  });
  EXPECT_EQ(x.read(), Ints{10});
}

}  // namespace
}  // namespace accy::test
