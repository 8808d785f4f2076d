// What a warm submission costs the host.
#include <dlfcn.h>

#include <cstdlib>
#include <new>

#include "tests/jit/cuda/fixture.hpp"

namespace {

thread_local int* allocations_outside_the_driver = nullptr;

bool in_the_driver(const void* code) {
  Dl_info library{};
  return dladdr(code, &library) != 0 &&
         std::string_view(library.dli_fname).ends_with("libcuda.so.1");
}

}  // namespace

void* operator new(std::size_t bytes) {
  if (allocations_outside_the_driver != nullptr && !in_the_driver(__builtin_return_address(0))) {
    ++*allocations_outside_the_driver;
  }
  if (void* memory = std::malloc(bytes + 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace accy::test {
namespace {

int count_allocations(const std::function<void()>& call) {
  int count = 0;
  allocations_outside_the_driver = &count;
  call();
  allocations_outside_the_driver = nullptr;
  return count;
}

using CudaWarm = CudaTest;

TEST_F(CudaWarm, ACallAllocatesNothing) {
  const DeviceInts x(gpu, Ints(5000, 0));
  const Tensor tensor = view(x.data(), DType::i32, {x.size()}, cuda(0));
  for (CUstream stream : {CUstream{}, make_stream()}) {
    const Runtime runtime;
    const auto calls = [&] {
      runtime.run(Scan{}, {tensor, tensor}, {.stream = stream});
      runtime.run(Gather{}, {tensor, tensor, tensor}, {.stream = stream});
    };
    EXPECT_GT(count_allocations(calls), 0);
    EXPECT_EQ(count_allocations(calls), 0);
    gpu.synchronize(stream);
  }
}

}  // namespace
}  // namespace accy::test
