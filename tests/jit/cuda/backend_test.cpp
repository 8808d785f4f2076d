#include <array>
#include <numeric>
#include <thread>

#include "tests/gpusim/gpusim.hpp"
#include "tests/jit/cuda/fixture.hpp"

namespace accy::test {
namespace {

using testing::HasSubstr;
using CudaBackend = CudaTest;

std::size_t free_memory() {
  CUcontext context = nullptr;
  std::size_t available = 0;
  std::size_t total = 0;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  EXPECT_EQ(cuMemGetInfo(&available, &total), CUDA_SUCCESS);
  cuCtxPopCurrent(&context);
  return available;
}

TEST_F(CudaBackend, DescribesItsDevice) {
  const DeviceInfo& info = gpu.info();
  int units = 0;
  ASSERT_CUDA(cuDeviceGetAttribute(&units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  EXPECT_EQ(info.units, units);
  EXPECT_THAT(info.name, testing::StartsWith("gpusim"));
  EXPECT_THAT(info.name, HasSubstr(formatted("{} SMs", units)));
  EXPECT_THAT(info.name, testing::Not(HasSubstr(info.driver)));
  // gpusim takes its limits from the same data sheets, in a table of its own.
  const DeviceInfo::Cuda typical = jit_cuda::describe(info.target).value().cuda;
  EXPECT_EQ(info.cuda.capability, typical.capability);
  EXPECT_EQ(info.cuda.shared_bytes_per_block, typical.shared_bytes_per_block);
  EXPECT_EQ(info.cuda.shared_bytes_per_unit, typical.shared_bytes_per_unit);
  EXPECT_EQ(info.cuda.threads_per_unit, typical.threads_per_unit);
  EXPECT_EQ(info.cuda.blocks_per_unit, typical.blocks_per_unit);
  EXPECT_EQ(info.cuda.registers_per_unit, typical.registers_per_unit);
}

TEST_F(CudaBackend, RefusesAnIndexThatNamesNoDevice) {
  EXPECT_EQ(jit_cuda::device_count(), 2);
  expect_refusal([] { jit_cuda::open(2); }, {"cuda:2", "cuda:1"});
  expect_refusal([] { jit_cuda::open(-1); }, {"cuda:-1"});
}

TEST_F(CudaBackend, RunsStepsInOrderOnEveryKindOfStream) {
  Ints values(1000);
  std::iota(values.begin(), values.end(), -500);
  const auto adder = load_adder(gpu);
  EXPECT_TRUE(adder->fell_back_to_ptx());
  for (CUstream stream : {CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD,
                          make_stream(CU_STREAM_DEFAULT), make_stream()}) {
    const DeviceInts x(gpu, values, stream);
    gpu.submit(doubling(*adder, x), stream);
    for (int& value : values) value *= 2;
    EXPECT_EQ(x.read(stream), values);
  }
}

TEST_F(CudaBackend, WorkWaitsItsTurnOnTheCallersStream) {
  CUstream stream = make_stream();
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {1, 2, 3});
  ASSERT_CUDA(cuMemsetD32Async(word(x.data()), 21, 2, stream));
  gpu.submit(doubling(*adder, x), stream);
  // gpusim runs a stream only when it is waited for, so this shows that submit did not wait.
  EXPECT_EQ(x.read(), (Ints{1, 2, 3}));
  gpu.synchronize(stream);
  EXPECT_EQ(x.read(), (Ints{42, 42, 6}));
}

TEST_F(CudaBackend, PassesTheLongestArgumentsAndNone) {
  const auto load = [&](const std::string& text) {
    return gpu.load("k", jit_cuda::compiler().compile({"k", text}, gpu.info().target), nullptr);
  };
  const auto longest = load(formatted(R"(
      struct Args {{ long long words[{}]; int* out; }};
      extern "C" __global__ void k(const __grid_constant__ Args args) {{
        args.out[threadIdx.x] = args.words[threadIdx.x * ({} - 1)];
      }})",
                                      kMaxArgumentWords - 1, kMaxArgumentWords - 1));
  const auto none = load(R"(struct Args {}; extern "C" __global__ void k(const Args) {})");
  const DeviceInts out(gpu, {0, 0});
  std::vector<std::uint64_t> words(kMaxArgumentWords);
  std::iota(words.begin(), words.end(), 7);
  words.back() = word(out.data());
  gpu.submit(Steps([&](Queue& queue) {
               queue.launch(*longest, {.threads = 2}, words);
               queue.launch(*none, {}, {});
             }),
             nullptr);
  EXPECT_EQ(out.read(), (Ints{7, 7 + kMaxArgumentWords - 2}));
}

TEST_F(CudaBackend, GivesAKernelAllOfSharedMemoryAndNoMore) {
  const auto kernel = load_kernel(gpu, R"(
      __shared__ int fixed[256];
      extern __shared__ int rest[];
      fixed[255 - i] = args.in[i];
      __syncthreads();
      rest[args.n - 1 - i] = fixed[254 + i];
      __syncthreads();
      args.out[i] = rest[args.n - 2 + i] + 1;)");
  const DeviceInts x(gpu, {10, 20});
  const Index most = gpu.info().cuda.shared_bytes_per_block - 1024;
  const auto run = [&](Index bytes) {
    const std::array<std::uint64_t, 3> words{word(x.data()), word(x.data()), bytes / sizeof(int)};
    gpu.submit(Steps([&](Queue& queue) { queue.launch(*kernel, {1, 2, bytes}, words); }), nullptr);
  };
  expect_refusal([&] { run(most + 4); }, {"launch kernel", std::to_string(most + 4)});
  run(most);
  EXPECT_EQ(x.read(), (Ints{11, 21}));
}

TEST_F(CudaBackend, NothingToDoIsValidAndTooLargeAGridIsNot) {
  const auto adder = load_adder(gpu);
  EXPECT_EQ(gpu.allocate(0), nullptr);
  const DeviceInts nothing(gpu, {});
  gpu.submit(doubling(*adder, nothing), nullptr);
  EXPECT_EQ(nothing.read(), Ints{});
  // Cut to 32 bits, this would be a valid grid of one block.
  const Steps huge(
      [&](Queue& queue) { launch_over(queue, *adder, nullptr, nullptr, 64 + (Index{64} << 32)); });
  expect_refusal([&] { gpu.submit(huge, nullptr); }, {"4294967297 blocks"});
}

TEST_F(CudaBackend, MemoryIsAlignedAndAlwaysGivenBack) {
  const std::size_t before = free_memory();
  {
    const auto memory = gpu.allocate(1 << 20);
    EXPECT_EQ(word(memory.get()) % kScratchAlignment, 0);
    EXPECT_LT(free_memory(), before);
  }
  const Steps failing([&](Queue& queue) {
    EXPECT_EQ(word(queue.scratch(3)) % kScratchAlignment, 0);
    EXPECT_LT(free_memory(), before);
    refuse("midway");
  });
  expect_refusal([&] { gpu.submit(failing, nullptr); }, {"midway"});
  gpu.synchronize(nullptr);
  EXPECT_EQ(free_memory(), before);
}

TEST_F(CudaBackend, LeavesTheDefaultPoolAlone) {
  gpu.submit(Steps([](Queue& queue) { queue.scratch(4096); }), nullptr);
  CUmemoryPool pool = nullptr;
  ASSERT_CUDA(cuDeviceGetDefaultMemPool(&pool, 0));
  for (const auto attribute : {CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_USED_MEM_HIGH}) {
    cuuint64_t value = 1;
    ASSERT_CUDA(cuMemPoolGetAttribute(pool, attribute, &value));
    EXPECT_EQ(value, 0);
  }
}

TEST_F(CudaBackend, RunningOutOfMemoryDoesNoHarm) {
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {4, 5});
  expect_error([&] { gpu.allocate(std::size_t{1} << 50); }, ErrorCode::out_of_memory,
               {"1125899906842624 bytes", "cuda:0"});
  ASSERT_TRUE(gpusimSet("GPUSIM_FAIL_ALLOCATION", "1"));
  expect_error([&] { gpu.submit(doubling(*adder, x), nullptr); }, ErrorCode::out_of_memory,
               {"8 bytes of scratch"});
  EXPECT_EQ(current_context(), nullptr);
  gpu.submit(doubling(*adder, x), nullptr);
  EXPECT_EQ(x.read(), (Ints{8, 10}));
}

TEST_F(CudaBackend, TimesOneRepeatAndNeverSaysZero) {
  const auto adder = load_adder(gpu);
  const DeviceInts x(gpu, {1});
  const Steps once([&](Queue& queue) { launch_over(queue, *adder, x.data(), x.data(), 1); });
  const double nanoseconds = gpu.time(once, 5, make_stream());
  GpusimCounters counters{};
  gpusimLastCounters(&counters);
  EXPECT_NEAR(nanoseconds, counters.model_nanoseconds, 1);
  gpu.time(doubling(*adder, x), 3, nullptr);
  EXPECT_EQ(x.read(), Ints{256});
  EXPECT_GT(gpu.time(Steps([](Queue&) {}), 1, nullptr), 0);
}

TEST_F(CudaBackend, QueuedWorkOutlivesItsKernel) {
  CUstream stream = make_stream();
  const DeviceInts x(gpu, {3});
  gpu.submit(doubling(*load_kernel(gpu, "if (i == 0) *args.out -= *args.in;"), x), stream);
  EXPECT_EQ(x.read(stream), Ints{6});
}

TEST_F(CudaBackend, RefusesWhatIsNoKernel) {
  expect_refusal([&] { gpu.load("kernel", "junk", nullptr); }, {"not a compiled"});
  const std::string product = jit_cuda::compiler().compile(
      {"a", R"(extern "C" __global__ void a() {})"}, gpu.info().target);
  expect_error([&] { gpu.load("absent", product, nullptr); }, ErrorCode::unavailable,
               {"absent", "NOT_FOUND"});
}

TEST_F(CudaBackend, ServesManyThreads) {
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 8; ++t) {
    threads.emplace_back([this, t, stream = make_stream()] {
      const auto adder = load_adder(gpu, stream);
      const DeviceInts x(gpu, Ints(100, t), stream);
      for (int i = 0; i < 10; ++i) gpu.submit(doubling(*adder, x), stream);
      EXPECT_EQ(x.read(stream), Ints(100, 1024 * t));
    });
  }
}

}  // namespace
}  // namespace accy::test
