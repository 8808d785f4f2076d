#include "tests/jit/cuda/fixture.hpp"

#include <array>
#include <map>
#include <mutex>

#include "tests/gpusim/gpusim.hpp"

namespace accy::test {
namespace {

Backend& first_of_two_gpus() {
  gpusimSet("GPUSIM_DEVICES", "2");
  return *jit_cuda::open(0);
}

}  // namespace

std::shared_ptr<const Kernel> load_kernel(Backend& backend, const std::string& body,
                                          CUstream stream) {
  static std::mutex mutex;
  static std::map<std::string, std::string> products;
  const std::lock_guard lock(mutex);
  std::string& product = products[body];
  if (product.empty()) {
    const std::string text = R"(
      struct Args { int* out; const int* in; long long n; };
      extern "C" __global__ void kernel(const __grid_constant__ Args args) {
        const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
        )" + body + "}";
    product = jit_cuda::compiler().compile({"kernel", text}, backend.info().target);
  }
  return backend.load("kernel", product, stream);
}

std::shared_ptr<const Kernel> load_adder(Backend& backend, CUstream stream) {
  return load_kernel(backend, "if (i < args.n) args.out[i] += args.in[i];", stream);
}

void launch_over(Queue& queue, const Kernel& kernel, void* out, const void* in, Index n) {
  queue.launch(kernel, {.blocks = ceil_div(n, 64), .threads = 64},
               std::array{word(out), word(in), static_cast<std::uint64_t>(n)});
}

DeviceInts::DeviceInts(Backend& backend, const Ints& values, CUstream stream)
    : backend_(backend), size_(std::ssize(values)), memory_(backend.allocate(size_ * sizeof(int))) {
  backend.upload(data(), values.data(), size_ * sizeof(int), stream);
}

Ints DeviceInts::read(CUstream stream) const {
  Ints values(size_);
  backend_.download(values.data(), data(), size_ * sizeof(int), stream);
  return values;
}

Steps<std::function<void(Queue&)>> doubling(const Kernel& adder, const DeviceInts& x) {
  return Steps<std::function<void(Queue&)>>([&adder, &x](Queue& queue) {
    void* copy = queue.scratch(x.size() * sizeof(int));
    queue.fill(copy, 0, x.size() * sizeof(int));
    launch_over(queue, adder, copy, x.data(), x.size());
    launch_over(queue, adder, x.data(), copy, x.size());
  });
}

CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

CudaTest::CudaTest() : gpu(first_of_two_gpus()) {}

CudaTest::~CudaTest() {
  for (CUstream stream : streams_) cuStreamDestroy(stream);
  while (current_context() != nullptr) cuCtxPopCurrent(nullptr);
}

CUstream CudaTest::make_stream(unsigned flags, CUdevice device) {
  CUcontext context = nullptr;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, device), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
  EXPECT_EQ(cuStreamCreate(&streams_.emplace_back(), flags), CUDA_SUCCESS);
  EXPECT_EQ(cuCtxPopCurrent(&context), CUDA_SUCCESS);
  return streams_.back();
}

}  // namespace accy::test
