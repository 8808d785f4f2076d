// Faults, forks, exits and old drivers: what happens to a process once.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "jit/cuda/binary.hpp"
#include "tests/gpusim/gpusim.hpp"
#include "tests/jit/cuda/fixture.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

using CudaProcess = CudaTest;

TEST_F(CudaProcess, AFaultIsLatched) {
  if (!in_own_process({}, /*may_print=*/true)) return;
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {1});
  gpu.submit(Steps([&](Queue& queue) { launch_over(queue, *adder, x.data(), x.data(), 2); }),
             nullptr);
  const std::vector<std::string> words = {"ILLEGAL_ADDRESS", "new process"};
  expect_error([&] { gpu.synchronize(nullptr); }, ErrorCode::device_lost, words);
  EXPECT_EQ(current_context(), nullptr);

  // Even with the driver willing again, nothing is tried.
  gpusimRecover();
  expect_error([&] { gpu.submit(doubling(*adder, x), nullptr); }, ErrorCode::device_lost, words);
  expect_error([&] { gpu.allocate(1); }, ErrorCode::device_lost, words);
  expect_error([&] { load_adder(gpu); }, ErrorCode::device_lost, words);
}

TEST_F(CudaProcess, AForkedChildFailsClearlyAndTheParentGoesOn) {
  const auto adder = load_adder(gpu);
  auto x = std::make_unique<DeviceInts>(gpu, Ints{1});
  const pid_t child = fork();
  if (child == 0) {
    expect_error([&] { gpu.submit(doubling(*adder, *x), nullptr); }, ErrorCode::unavailable,
                 {"forked"});
    expect_error([&] { load_kernel(gpu, "*args.out = 9;"); }, ErrorCode::unavailable, {"forked"});
    expect_error([] { jit_cuda::open(0); }, ErrorCode::unavailable, {"forked"});
    EXPECT_EQ(jit_cuda::device_count(), 0);
    x.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  gpu.submit(doubling(*adder, *x), nullptr);
  EXPECT_EQ(x->read(), Ints{2});
}

TEST(CudaExit, AStaticDestructorMayLoadRunAndFreeButIsRefusedACompile) {
  if (!in_own_process()) return;
  static const Source source{"late", R"(
      extern "C" __global__ void late(int* x) { if (threadIdx.x == 0) *x += 40; })"};
  // Made before the driver and NVRTC are opened, so destroyed after they have cleaned up.
  static struct Late {
    ~Late() {
      Backend& gpu = *jit_cuda::open(0);
      try {
        jit_cuda::compiler().compile(source, gpu.info().target);
        std::abort();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unavailable) std::abort();
      }
      const auto kernel = gpu.load("late", binary, nullptr);
      gpu.submit(Steps([&](Queue& queue) { launch_over(queue, *kernel, x->data(), nullptr, 1); }),
                 nullptr);
      if (x->read() != Ints{42}) std::abort();
    }
    std::string binary;
    std::unique_ptr<DeviceInts> x;
  } late;
  Backend& gpu = *jit_cuda::open(0);
  late.binary = jit_cuda::compiler().compile(source, gpu.info().target);
  late.x = std::make_unique<DeviceInts>(gpu, Ints{1});
  gpu.submit(doubling(*load_adder(gpu), *late.x), nullptr);
}

TEST_F(CudaProcess, NvrtcNewerThanTheDriverServesThroughTheCubin) {
  // gpusim takes a cubin once it has been given the PTX that goes with it.
  if (!in_own_process()) return;
  const TemporaryFolder cubins;
  ASSERT_TRUE(gpusimSet("GPUSIM_CUBINS", cubins.path().c_str()));
  EXPECT_TRUE(load_adder(gpu)->fell_back_to_ptx());
  ASSERT_CUDA(cuDevicePrimaryCtxReset(0));
  ASSERT_TRUE(gpusimSet("GPUSIM_DRIVER_VERSION", "12000"));

  const auto adder = load_adder(gpu);
  EXPECT_FALSE(adder->fell_back_to_ptx());
  const DeviceInts x(gpu, {21});
  gpu.submit(doubling(*adder, x), nullptr);
  EXPECT_EQ(x.read(), Ints{42});
}

TEST_F(CudaProcess, WhereNeitherFormLoadsTheErrorNamesBothVersions) {
  if (!in_own_process({{"GPUSIM_DRIVER_VERSION", "12040"}})) return;
  const jit_cuda::Binary newer{"NVRTC 12.9", "sm_75",
                               ".version 8.8\n.target sm_75\n.address_size 64\n", ""};
  expect_error([&] { gpu.load("kernel", newer.pack(), nullptr); }, ErrorCode::unavailable,
               {"CUDA 12.4", "NVRTC 12.9", "UNSUPPORTED_PTX_VERSION", "kernel"});
}

TEST(CudaDriver, OneBeforeCuda12IsRefused) {
  if (!in_own_process({{"GPUSIM_DRIVER_VERSION", "11080"}})) return;
  EXPECT_EQ(jit_cuda::device_count(), 0);
  expect_error([] { jit_cuda::open(0); }, ErrorCode::unavailable, {"11.8", "12.0"});
}

TEST(CudaDriver, OneWithoutGpusSaysSo) {
  if (!in_own_process({{"GPUSIM_DEVICES", "0"}})) return;
  EXPECT_EQ(jit_cuda::device_count(), 0);
  expect_error([] { jit_cuda::open(0); }, ErrorCode::unavailable, {"NO_DEVICE"});
}

}  // namespace
}  // namespace accy::test
