// The Driver API's rules, as cuda.h and the CUDA Programming Guide state them.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

using testing::HasSubstr;

constexpr const char* kAddSource = R"(
  extern "C" __global__ void __launch_bounds__(256) k(int* p, int n) { atomicAdd(p, n); })";

class Driver : public SimTest {
 protected:
  static CUfunction adder() {
    static const std::string ptx = compile(kAddSource, "-arch=sm_75");
    return load(ptx);
  }
  static CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream stream = nullptr;
    EXPECT_CU(cuStreamCreate(&stream, flags));
    return stream;
  }
  static CUevent new_event() {
    CUevent event = nullptr;
    EXPECT_CU(cuEventCreate(&event, 0));
    return event;
  }
  // A counter that the host can watch without a call that waits.
  static int* pinned_zero() {
    void* pointer = nullptr;
    EXPECT_CU(cuMemAllocHost(&pointer, sizeof(int)));
    return new (pointer) int(0);
  }
  static Shape on(CUstream stream) { return {1, 1, 0, stream}; }
};

TEST_F(Driver, WorkWaitsUntilSomethingWaitsForIt) {
  int* counter = pinned_zero();
  CUstream stream = new_stream();
  EXPECT_CU(launch(adder(), on(stream), counter, 5));
  EXPECT_CU(cuStreamSynchronize(nullptr));
  EXPECT_CU(cuStreamSynchronize(new_stream()));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(*counter, 0);
  EXPECT_CU(cuStreamQuery(stream));
  EXPECT_EQ(*counter, 5);
}

TEST_F(Driver, TheLegacyStreamWaitsForBlockingStreams) {
  int* counter = pinned_zero();
  EXPECT_CU(launch(adder(), on(new_stream(CU_STREAM_DEFAULT)), counter, 1));
  EXPECT_CU(launch(adder(), on(CU_STREAM_PER_THREAD), counter, 2));
  EXPECT_CU(cuStreamSynchronize(nullptr));
  EXPECT_EQ(*counter, 3);
}

TEST_F(Driver, AnEventCarriesOnlyTheWorkBeforeIt) {
  int* counter = pinned_zero();
  CUstream first = new_stream();
  CUstream second = new_stream();
  CUevent event = new_event();
  EXPECT_CU(launch(adder(), on(first), counter, 1));
  EXPECT_CU(cuEventRecord(event, first));
  EXPECT_CU(launch(adder(), on(first), counter, 10));
  EXPECT_CU(cuStreamWaitEvent(second, event, 0));
  EXPECT_CU(cuStreamSynchronize(second));
  EXPECT_EQ(*counter, 1);
}

TEST_F(Driver, PageableMemoryIsReadAtTheCallAndPinnedMemoryLater) {
  const Array<int> data(2);
  int pageable = 1;
  int* pinned = pinned_zero();
  EXPECT_CU(cuMemcpyHtoDAsync(data.address, &pageable, 4, nullptr));
  EXPECT_CU(cuMemcpyHtoDAsync(data.address + 4, pinned, 4, nullptr));
  pageable = *pinned = 9;
  EXPECT_THAT(data.read(), testing::ElementsAre(1, 9));
}

TEST_F(Driver, NewMemoryIsPoisonedAndCopiesStayInside) {
  const Array<float> data(4);
  EXPECT_THAT(data.read(), testing::Each(testing::IsNan()));
  char bytes[17] = {};
  EXPECT_EQ(cuMemcpyHtoD(data.address, bytes, 17), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemsetD32(data.address + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_CU(cuMemFree(data.address));
  EXPECT_EQ(cuMemFree(data.address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(run(adder(), on(nullptr), data, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(gpusimLastMessage(), HasSubstr("freed memory"));
}

TEST_F(Driver, PoolMemoryLivesInStreamOrder) {
  CUstream owner = new_stream();
  CUstream other = new_stream();
  CUdeviceptr scratch = 0;
  EXPECT_CU(cuMemAllocAsync(&scratch, 4, owner));
  EXPECT_CU(cuMemsetD32Async(scratch, 0, 1, owner));
  EXPECT_CU(launch(adder(), on(owner), scratch, 1));
  EXPECT_CU(launch(adder(), on(other), scratch, 1));
  EXPECT_CU(cuMemFreeAsync(scratch, owner));
  EXPECT_CU(cuStreamSynchronize(owner));
  EXPECT_EQ(cuStreamSynchronize(other), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Driver, APoolKeepsOnlyItsThresholdAcrossAWait) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemoryPool pool = nullptr;
  EXPECT_CU(cuMemPoolCreate(&pool, &properties));
  for (cuuint64_t threshold : {0, 1 << 20}) {
    CUdeviceptr scratch = 0;
    cuuint64_t reserved = 0;
    EXPECT_CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    EXPECT_CU(cuMemAllocFromPoolAsync(&scratch, 4096, pool, nullptr));
    EXPECT_CU(cuMemFreeAsync(scratch, nullptr));
    EXPECT_CU(cuCtxSynchronize());
    EXPECT_CU(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    EXPECT_EQ(reserved, threshold == 0 ? 0U : 4096U);
  }
}

TEST_F(Driver, RegisteredMemoryIsPinnedOnce) {
  static int counters[2] = {};
  EXPECT_CU(cuMemHostRegister(&counters[1], sizeof(int), CU_MEMHOSTREGISTER_DEVICEMAP));
  EXPECT_EQ(cuMemHostRegister(counters, sizeof counters, 0),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemHostGetDevicePointer(&address, &counters[0], 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_CU(cuMemHostGetDevicePointer(&address, &counters[1], 0));
  EXPECT_CU(launch(adder(), on(nullptr), address, 5));
  EXPECT_CU(cuStreamSynchronize(nullptr));
  EXPECT_EQ(counters[1], 5);
}

TEST_F(Driver, AGraphReplaysWithFreshScratchEachTime) {
  int* counter = pinned_zero();
  const CUfunction add = adder();
  CUstream stream = new_stream();
  for (const bool zeroed : {true, false}) {
    CUdeviceptr scratch = 0;
    CUgraph graph = nullptr;
    CUgraphExec exec = nullptr;
    EXPECT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_CU(cuMemAllocAsync(&scratch, 4, stream));
    EXPECT_CU(cuMemsetD32Async(scratch, 0, zeroed ? 1 : 0, stream));
    EXPECT_CU(launch(add, on(stream), scratch, 1));
    EXPECT_CU(launch(add, on(stream), counter, 2));
    EXPECT_CU(cuMemFreeAsync(scratch, stream));
    EXPECT_CU(cuStreamEndCapture(stream, &graph));
    EXPECT_CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CUgraphExec second = nullptr;
    EXPECT_EQ(cuGraphInstantiateWithFlags(&second, graph, 0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_CU(cuGraphDestroy(graph));
    for (int i = 0; i < 3; ++i) EXPECT_CU(cuGraphLaunch(exec, stream));
    EXPECT_EQ(cuStreamSynchronize(stream), zeroed ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED);
    EXPECT_EQ(*counter, 6);
  }
}

TEST_F(Driver, IllegalCallsInvalidateACapture) {
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  CUevent inside = new_event();
  CUevent outside = new_event();
  EXPECT_CU(cuEventRecord(outside, stream));
  const Array<int> data(1);
  CUdeviceptr address = 0;
  const std::pair<std::function<CUresult()>, CUresult> calls[] = {
      {[&] { return cuStreamSynchronize(stream); }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
      {[&] { return cuStreamQuery(stream); }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
      {[&] { return cuCtxSynchronize(); }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
      {[&] { return cuMemAlloc(&address, 4); }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
      {[&] { return cuMemFree(data.address); }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED},
      {[&] { return cuEventSynchronize(inside); }, CUDA_ERROR_CAPTURED_EVENT},
      {[&] { return cuMemcpyHtoD(data.address, &address, 4); }, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT},
      {[&] { return cuStreamWaitEvent(stream, outside, 0); }, CUDA_ERROR_STREAM_CAPTURE_ISOLATION}};
  for (const auto& [call, error] : calls) {
    CUstreamCaptureStatus status{};
    CUgraph graph = nullptr;
    EXPECT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_CU(cuEventRecord(inside, stream));
    EXPECT_EQ(cuStreamIsCapturing(nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    EXPECT_CU(cuStreamIsCapturing(stream, &status));
    EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    EXPECT_EQ(call(), error);
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
}

TEST_F(Driver, CaptureModesDecideWhoMayAllocate) {
  struct Case {
    CUstreamCaptureMode capture;
    CUstreamCaptureMode other_thread;
    bool allowed;
  };
  CUstream stream = new_stream();
  for (Case c : {Case{CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL, false},
                 {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED, true},
                 {CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_GLOBAL, true}}) {
    EXPECT_CU(cuStreamBeginCapture(stream, c.capture));
    std::thread([&] {
      CUdeviceptr address = 0;
      EXPECT_CU(cuCtxSetCurrent(context_));
      EXPECT_CU(cuThreadExchangeStreamCaptureMode(&c.other_thread));
      EXPECT_EQ(cuMemAlloc(&address, 4) == CUDA_SUCCESS, c.allowed);
    }).join();
    CUgraph graph = nullptr;
    EXPECT_EQ(cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS, c.allowed);
  }
}

TEST_F(Driver, AForkedCaptureMustBeJoined) {
  const Array<int> data(1);
  CUstream origin = new_stream();
  CUstream side = new_stream();
  CUevent event = new_event();
  for (const bool joined : {false, true}) {
    CUgraph graph = nullptr;
    EXPECT_CU(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_CU(cuEventRecord(event, origin));
    EXPECT_CU(cuStreamWaitEvent(side, event, 0));
    EXPECT_CU(cuMemsetD32Async(data.address, 0, 1, side));
    if (joined) cuEventRecord(event, side);
    EXPECT_CU(cuStreamWaitEvent(origin, event, 0));
    EXPECT_EQ(cuStreamEndCapture(origin, &graph),
              joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  }
}

TEST_F(Driver, DevicesShareNeitherModulesNorMemoryNorErrors) {
  const Array first_data(std::vector{0});
  const CUfunction first_kernel = adder();
  CUcontext second = nullptr;
  EXPECT_CU(cuCtxCreate(&second,
#if CUDA_VERSION >= 13000
                        nullptr,
#endif
                        0, 1));
  int ordinal = -1;
  const Array second_data(std::vector{0});
  EXPECT_CU(
      cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, second_data.address));
  EXPECT_EQ(ordinal, 1);
  EXPECT_EQ(run(first_kernel, on(nullptr), second_data, 1), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_CU(run(adder(), on(nullptr), second_data, 1));
  EXPECT_EQ(run(adder(), on(nullptr), first_data, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_CU(cuCtxDestroy(second));
  EXPECT_CU(run(first_kernel, on(nullptr), first_data, 1));
}

TEST_F(Driver, TheLastReleaseResetsThePrimaryContext) {
  const CUfunction kernel = adder();
  unsigned long long before = 0;
  unsigned long long after = 0;
  EXPECT_CU(cuCtxGetId(context_, &before));
  EXPECT_CU(cuDevicePrimaryCtxRelease(0));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_CU(cuCtxPopCurrent(nullptr));
  EXPECT_CU(cuDevicePrimaryCtxRetain(&context_, 0));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_CU(cuCtxPushCurrent(context_));
  EXPECT_CU(cuCtxGetId(context_, &after));
  EXPECT_NE(before, after);
  EXPECT_EQ(launch(kernel, on(nullptr), pinned_zero(), 1), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Driver, AFaultSurfacesLaterAndSticks) {
  int* counter = pinned_zero();
  const CUfunction add = adder();
  int on_the_host = 0;
  EXPECT_CU(launch(add, on(nullptr), &on_the_host, 1));
  EXPECT_CU(launch(add, on(nullptr), counter, 1));
  CUdeviceptr address = 0;
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(launch(add, on(nullptr), counter, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(*counter, 0);
}

TEST_F(Driver, LaunchLimitsAndTheSharedOptInFollowTheProfile) {
  const Array data(std::vector{0});
  const CUfunction add = adder();
  EXPECT_CU(run(add, {1, 256}, data, 1));
  EXPECT_EQ(run(add, {1, 257}, data, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(run(add, {0, 1}, data, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(run(add, {1U << 31, 1}, data, 1), CUDA_ERROR_INVALID_VALUE);
  int one = 1;
  CUdeviceptr address = data.address;
  void* arguments[] = {&address, &one};
  EXPECT_EQ(cuLaunchKernel(add, 1, 65536, 1, 1, 1, 1, 0, nullptr, arguments, nullptr),
            CUDA_ERROR_INVALID_VALUE);
  const std::pair<const char*, unsigned> limits[] = {
      {"sm_75", 64}, {"sm_80", 163}, {"sm_86", 99}, {"sm_89", 99}, {"sm_90", 227}};
  for (const auto& [arch, kibibytes] : limits) {
    ASSERT_TRUE(gpusimSet("GPUSIM_ARCH", arch));
    const CUfunction fresh = adder();
    const unsigned most = kibibytes * 1024;
    constexpr auto kOptIn = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    EXPECT_CU(run(fresh, {1, 1, 48 * 1024}, data, 1));
    EXPECT_EQ(run(fresh, {1, 1, 48 * 1024 + 1}, data, 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cuFuncSetAttribute(fresh, kOptIn, most + 1), CUDA_ERROR_INVALID_VALUE) << arch;
    EXPECT_CU(cuFuncSetAttribute(fresh, kOptIn, most)) << arch;
    EXPECT_CU(run(fresh, {1, 1, most}, data, 1));
  }
}

TEST_F(Driver, ParametersHaveALimitAndAnEnd) {
  const auto kernel = [](int bytes, int offset) {
    return load(".version 8.1\n.target sm_75\n.address_size 64\n.entry k(.param .b8 p[" +
                std::to_string(bytes) + "]) { .reg .b16 x; ld.param.u8 x, [p+" +
                std::to_string(offset) + "]; }");
  };
  const std::array<char, 32765> bytes{};
  EXPECT_CU(run(kernel(32764, 32763), {}, bytes));
  EXPECT_EQ(run(kernel(32765, 0), {}, bytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(run(kernel(16, 16), {}, bytes), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Driver, ParametersCanComeAsOneBuffer) {
  struct {
    int* counter;
    int n;
  } buffer{pinned_zero(), 4};
  size_t size = 12;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  EXPECT_CU(cuLaunchKernel(adder(), 1, 2, 3, 1, 2, 1, 0, nullptr, nullptr, extra));
  buffer.n = 0;
  EXPECT_CU(cuCtxSynchronize());
  EXPECT_EQ(*buffer.counter, 4 * 12);
  size = 8;
  EXPECT_EQ(cuLaunchKernel(adder(), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Driver, InjectsOutOfMemory) {
  CUdeviceptr address = 0;
  gpusimSet("GPUSIM_FAIL_ALLOCATION", "2");
  EXPECT_CU(cuMemAlloc(&address, 4));
  EXPECT_EQ(cuMemAllocAsync(&address, 4, nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  gpusimSet("GPUSIM_MEMORY", "100000");
  EXPECT_CU(cuMemAlloc(&address, 60000));
  CUdeviceptr more = 0;
  EXPECT_EQ(cuMemAlloc(&more, 60000), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_CU(cuMemFree(address));
  EXPECT_CU(cuMemAlloc(&more, 60000));
}

TEST_F(Driver, AnOldDriverRefusesNewPtxAndLoadsCubins) {
  const std::string ptx = compile(kAddSource);
  const std::string cubin = compile(kAddSource, "-arch=sm_90a", true);
  const std::filesystem::path folder = testing::TempDir() + "gpusim-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  gpusimSet("GPUSIM_CUBINS", folder.c_str());
  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, cubin.data()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_CU(cuModuleLoadData(&module, ptx.c_str()));

  gpusimSet("GPUSIM_DRIVER_VERSION", "11080");
  EXPECT_EQ(cuModuleLoadData(&module, ptx.c_str()), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  int* counter = pinned_zero();
  EXPECT_CU(run(load(cubin), on(nullptr), counter, 3));
  EXPECT_EQ(*counter, 3);
  std::filesystem::remove_all(folder);
}

TEST_F(Driver, RefusesPtxForALaterOrOtherTarget) {
  gpusimSet("GPUSIM_ARCH", "sm_86");
  for (const auto& [target, loads] :
       {std::pair("sm_80", true), {"sm_89", false}, {"sm_80a", false}}) {
    const std::string ptx = std::string(".version 8.0\n.target ") + target + "\n.address_size 64";
    CUmodule module = nullptr;
    EXPECT_EQ(cuModuleLoadData(&module, ptx.c_str()) == CUDA_SUCCESS, loads) << target;
  }
  CUmodule module = nullptr;
  EXPECT_EQ(
      cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() { mov"),
      CUDA_ERROR_INVALID_PTX);
}

TEST_F(Driver, EntryPointsFollowTheVersionAskedFor) {
  const auto find = [](const char* name, int version) {
    void* function = &version;
    EXPECT_CU(cuGetProcAddress(name, &function, version, 0, nullptr));
    return function;
  };
  EXPECT_EQ(find("cuMemAlloc", 3020), reinterpret_cast<void*>(cuMemAlloc_v2));
  EXPECT_EQ(find("cuCtxSynchronize", 2000), reinterpret_cast<void*>(cuCtxSynchronize));
  EXPECT_NE(find("cuCtxSynchronize", 13000), find("cuCtxSynchronize", 2000));
  EXPECT_EQ(find("cuNoSuchCall", 12000), nullptr);
  void* function = nullptr;
  EXPECT_EQ(cuGetProcAddress("cuInit", &function, 99000, 0, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Driver, SaysWhatItIsAndRefusesBadSettings) {
  char name[64];
  EXPECT_CU(cuDeviceGetName(name, sizeof name, 1));
  EXPECT_STREQ(name, "gpusim sm_90");
  EXPECT_EQ(cuDeviceGetName(name, sizeof name, 2), CUDA_ERROR_INVALID_DEVICE);
  EXPECT_FALSE(gpusimSet("GPUSIM_ARCH", "sm_70"));
  EXPECT_FALSE(gpusimSet("GPUSIM_SEED", "1x"));
  EXPECT_FALSE(gpusimSet("GPUSIM_SEDE", "1"));
}

TEST_F(Driver, IsUnusableInAForkedChild) {
  const pid_t child = fork();
  if (child == 0) _exit(cuInit(0));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}

TEST_F(Driver, TensorMapsKeepToTheirLimits) {
  const Array<float> data(4096);
  const auto encode = [&](size_t offset, cuuint64_t stride, cuuint32_t width) {
    CUtensorMap map;
    const cuuint64_t sizes[] = {64, 64};
    const cuuint32_t box[] = {width, 8};
    const cuuint32_t steps[] = {1, 1};
    return cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, reinterpret_cast<void*>(data.address + offset),
        sizes, &stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_64B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  EXPECT_CU(encode(16, 256, 16));
  EXPECT_EQ(encode(8, 256, 16), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(encode(16, 264, 16), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(encode(16, 256, 32), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace gpusim
