// A CUDA program that has its own memory and stream, and captures accy's calls in a graph. It
// classifies batch after batch by a matmul and an argmax, with one launch of the graph for each.
//
// It uses the Driver API, and so needs no nvcc. A cudaStream_t and memory from cudaMalloc serve
// too.
#include <cuda.h>

#include <accy/accy.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

namespace {

constexpr int kBatch = 32;
constexpr int kFeatures = 64;
constexpr int kClasses = 48;

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown CUDA error";
  cuGetErrorName(result, &name);
  throw std::runtime_error(name);
}

// The application's own allocation, which accy only views.
template <class T>
class DeviceMatrix {
 public:
  DeviceMatrix(int rows, int columns) : shape_{rows, columns}, bytes_(sizeof(T) * rows * columns) {
    check(cuMemAlloc(&address_, bytes_));
  }
  DeviceMatrix(const DeviceMatrix&) = delete;
  DeviceMatrix& operator=(const DeviceMatrix&) = delete;
  ~DeviceMatrix() { cuMemFree(address_); }

  accy::Tensor view() const {
    return accy::view(reinterpret_cast<T*>(address_), shape_, accy::cuda(0));
  }
  void upload(const T* from, CUstream stream) {
    check(cuMemcpyHtoDAsync(address_, from, bytes_, stream));
  }
  void download(T* to, CUstream stream) const {
    check(cuMemcpyDtoHAsync(to, address_, bytes_, stream));
  }

 private:
  accy::Dims shape_;
  std::size_t bytes_;
  CUdeviceptr address_ = 0;
};

// Small whole numbers, whose sums are exact in any order.
std::vector<float> random_values(int count, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(generator() % 17) - 8;
  return values;
}

std::vector<std::int32_t> classes_by_plain_loops(std::span<const float> x,
                                                 std::span<const float> w) {
  std::vector<std::int32_t> classes(kBatch);
  for (int row = 0; row < kBatch; ++row) {
    std::vector<float> scores(kClasses);
    for (int f = 0; f < kFeatures; ++f) {
      for (int c = 0; c < kClasses; ++c) scores[c] += x[row * kFeatures + f] * w[f * kClasses + c];
    }
    classes[row] = std::ranges::max_element(scores) - scores.begin();
  }
  return classes;
}

void classify_batches(CUstream stream) {
  DeviceMatrix<float> x(kBatch, kFeatures);
  DeviceMatrix<float> w(kFeatures, kClasses);
  const DeviceMatrix<float> scores(kBatch, kClasses);
  const DeviceMatrix<float> best(kBatch, 1);
  const DeviceMatrix<std::int32_t> classes(kBatch, 1);
  const std::vector<float> weights = random_values(kFeatures * kClasses, 0);
  w.upload(weights.data(), stream);

  // Even a first call, which compiles, may be captured. Its kernels stay loaded for the graph.
  CUgraph graph = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  accy::run(accy::Matmul{}, {x.view(), w.view(), scores.view()}, {.stream = stream});
  accy::run(accy::TopK{.k = 1}, {scores.view(), best.view(), classes.view()}, {.stream = stream});
  check(cuStreamEndCapture(stream, &graph));
  CUgraphExec executable = nullptr;
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));

  for (int batch = 1; batch <= 3; ++batch) {
    const std::vector<float> inputs = random_values(kBatch * kFeatures, batch);
    std::vector<std::int32_t> found(kBatch);
    x.upload(inputs.data(), stream);
    check(cuGraphLaunch(executable, stream));
    classes.download(found.data(), stream);
    check(cuStreamSynchronize(stream));

    std::printf("batch %d: classes %d, %d, %d, ...\n", batch, found[0], found[1], found[2]);
    if (found != classes_by_plain_loops(inputs, weights)) {
      throw std::runtime_error("WRONG: plain loops find other classes");
    }
  }
  check(cuGraphExecDestroy(executable));
  check(cuGraphDestroy(graph));
}

}  // namespace

int main() try {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  classify_batches(stream);
  check(cuStreamDestroy(stream));
  std::puts("Plain loops agree.");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
