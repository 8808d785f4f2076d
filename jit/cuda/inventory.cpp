// What this machine has of CUDA.
#include "jit/cuda/cuda.hpp"
#include "jit/cuda/driver.hpp"
#include "jit/cuda/locate.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

Dependency probe(std::string name, std::string (*detail)()) {
  try {
    return {name, true, detail()};
  } catch (const Error& error) {
    return {std::move(name), false, error.what()};
  }
}

}  // namespace

std::vector<Dependency> dependencies() {
  return {probe("CUDA driver",
                [] {
                  driver();
                  return formatted("{}, CUDA {}", driver_library().path, driver_library().text);
                }),
          probe("NVRTC", [] { return nvrtc_path().string(); })};
}

int device_count() try {
  int count = 0;
  return driver().device_count(&count) == CUDA_SUCCESS ? count : 0;
} catch (const Error&) {
  return 0;
}

}  // namespace accy::jit_cuda
