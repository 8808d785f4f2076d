// accy works in the caller's context, and leaves the thread's as it found it.
#include <thread>

#include "tests/jit/cuda/fixture.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

using CudaContext = CudaTest;

// Makes it current, too.
CUcontext create_context(CUdevice device) {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  EXPECT_EQ(cuCtxCreate(&context, nullptr, 0, device), CUDA_SUCCESS);
#else
  EXPECT_EQ(cuCtxCreate(&context, 0, device), CUDA_SUCCESS);
#endif
  return context;
}

// Returns the context in which the work was queued.
CUcontext expect_doubling_works(Backend& backend, const Kernel& adder, CUstream stream = nullptr) {
  CUcontext before = current_context();
  CUcontext inside = nullptr;
  {
    const DeviceInts x(backend, {1, -2}, stream);
    backend.submit(Steps([&](Queue& queue) {
                     inside = current_context();
                     doubling(adder, x).enqueue(queue);
                   }),
                   stream);
    EXPECT_EQ(x.read(stream), (Ints{2, -4}));
  }
  EXPECT_EQ(current_context(), before);
  return inside;
}

CUcontext primary_context(CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, device), CUDA_SUCCESS);
  return context;
}

TEST_F(CudaContext, ANewThreadUsesThePrimaryContextAndKeepsNone) {
  std::jthread([&] {
    EXPECT_EQ(expect_doubling_works(gpu, *load_adder(gpu)), primary_context(0));
    EXPECT_EQ(current_context(), nullptr);
  }).join();
}

TEST_F(CudaContext, AnotherDevicesContextStaysCurrent) {
  ASSERT_CUDA(cuCtxSetCurrent(primary_context(0)));
  Backend& second = *jit_cuda::open(1);
  EXPECT_EQ(expect_doubling_works(second, *load_adder(second)), primary_context(1));
  EXPECT_EQ(current_context(), primary_context(0));
}

TEST_F(CudaContext, OneKernelServesContextsThatComeAndGo) {
  const auto adder = load_adder(gpu);
  for (int i = 0; i < 3; ++i) {
    CUcontext own = create_context(0);
    EXPECT_EQ(expect_doubling_works(gpu, *adder), own);
    ASSERT_CUDA(cuCtxDestroy(own));
    EXPECT_EQ(expect_doubling_works(gpu, *adder), primary_context(0));
  }
}

TEST_F(CudaContext, AStreamBringsItsContext) {
  CUcontext own = create_context(0);
  CUstream stream = nullptr;
  ASSERT_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  ASSERT_CUDA(cuCtxSetCurrent(primary_context(0)));
  EXPECT_EQ(expect_doubling_works(gpu, *load_adder(gpu), stream), own);
  ASSERT_CUDA(cuCtxDestroy(own));
}

TEST_F(CudaContext, RefusesAStreamOfAnotherDevice) {
  CUstream foreign = make_stream(CU_STREAM_NON_BLOCKING, 1);
  const Steps never([](Queue&) { ADD_FAILURE(); });
  expect_refusal([&] { gpu.submit(never, foreign); }, {"stream", "cuda:1", "cuda:0"});
  expect_refusal([&] { gpu.synchronize(foreign); }, {"stream"});
  EXPECT_EQ(current_context(), nullptr);
}

TEST_F(CudaContext, OpeningADeviceCreatesNoContext) {
  if (!in_own_process()) return;
  unsigned flags = 0;
  int active = 1;
  ASSERT_CUDA(cuDevicePrimaryCtxGetState(0, &flags, &active));
  EXPECT_EQ(active, 0);
}

TEST_F(CudaContext, SurvivesAResetOfTheDevice) {
  if (!in_own_process()) return;
  const auto adder = load_adder(gpu);
  ASSERT_CUDA(cuCtxSetCurrent(expect_doubling_works(gpu, *adder)));
  // The context keeps its address, but not its modules.
  ASSERT_CUDA(cuDevicePrimaryCtxReset(0));
  expect_doubling_works(gpu, *adder);
}

}  // namespace
}  // namespace accy::test
