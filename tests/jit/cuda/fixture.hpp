// Hand-written kernels, and the application's side of the driver, on two gpusim devices.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <vector>

#include "jit/backend.hpp"
#include "jit/cuda/cuda.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

#define ASSERT_CUDA(call) ASSERT_EQ(call, CUDA_SUCCESS)

using Ints = std::vector<int>;

inline std::uint64_t word(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// Compiles and loads a kernel whose Args are `int* out; const int* in; long long n;`. A new `body`
// makes a cold load.
std::shared_ptr<const Kernel> load_kernel(Backend& backend, const std::string& body,
                                          CUstream stream = nullptr);
// out[i] += in[i].
std::shared_ptr<const Kernel> load_adder(Backend& backend, CUstream stream = nullptr);
void launch_over(Queue& queue, const Kernel& kernel, void* out, const void* in, Index n);

// Integers on a device.
class DeviceInts {
 public:
  DeviceInts(Backend& backend, const Ints& values, CUstream stream = nullptr);
  void* data() const { return memory_.get(); }
  Index size() const { return size_; }
  Ints read(CUstream stream = nullptr) const;

 private:
  Backend& backend_;
  Index size_;
  std::shared_ptr<void> memory_;
};

// x += x, by way of zeroed scratch: every kind of step, each depending on the one before.
Steps<std::function<void(Queue&)>> doubling(const Kernel& adder, const DeviceInts& x);

CUcontext current_context();

class CudaTest : public testing::Test {
 protected:
  CudaTest();
  ~CudaTest() override;

  // Leaves the thread's context as it is.
  CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING, CUdevice device = 0);

  Backend& gpu;

 private:
  std::vector<CUstream> streams_;
};

}  // namespace accy::test
