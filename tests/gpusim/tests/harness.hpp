// Runs small kernels on gpusim through the Driver API.
#pragma once

#include <cuda.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/gpusim/gpusim.hpp"

#define EXPECT_CU(call) EXPECT_EQ(call, CUDA_SUCCESS)

namespace gpusim {

// Two devices, the default settings, a current context, and no error left over from another test.
class SimTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  CUcontext context_ = nullptr;
};

std::string compile(const std::string& source, const char* arch = "-arch=sm_90a",
                    bool cubin = false);
CUfunction load(const std::string& ptx, const char* name = "k");

// Device memory that lasts until the end of the test.
template <class T>
struct Array {
  explicit Array(size_t count) : size(count) { EXPECT_CU(cuMemAlloc(&address, size * sizeof(T))); }
  explicit Array(const std::vector<T>& values) : Array(values.size()) {
    EXPECT_CU(cuMemcpyHtoD(address, values.data(), size * sizeof(T)));
  }
  std::vector<T> read() const {
    std::vector<T> values(size);
    EXPECT_CU(cuMemcpyDtoH(values.data(), address, size * sizeof(T)));
    return values;
  }

  CUdeviceptr address = 0;  // first, so that an Array is a pointer argument
  size_t size;
};

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned shared = 0;
  CUstream stream = nullptr;
};

template <class... Arguments>
CUresult launch(CUfunction kernel, const Shape& shape, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared, shape.stream,
                        pointers, nullptr);
}

// Launches and waits.
template <class... Arguments>
CUresult run(CUfunction kernel, const Shape& shape, Arguments... arguments) {
  const CUresult result = launch(kernel, shape, arguments...);
  return result != CUDA_SUCCESS ? result : cuCtxSynchronize();
}

inline void set_seed(int seed) { gpusimSet("GPUSIM_SEED", std::to_string(seed).c_str()); }

}  // namespace gpusim
