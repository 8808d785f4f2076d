// The CUDA back end of a build that has no CUDA headers: every use of it says so.
#include "accy/error.hpp"
#include "jit/cuda/cuda.hpp"

namespace accy::jit_cuda {
namespace {

constexpr const char* kLeftOut =
    "the cuda device is missing: this accy was built without CUDA's headers (ACCY_WITH_CUDA)";

}  // namespace

Compiler& compiler() { throw Error(ErrorCode::unavailable, kLeftOut); }

std::shared_ptr<Backend> open(int /*index*/, bool /*vendor*/) {
  throw Error(ErrorCode::unavailable, kLeftOut);
}

void report_refusal_to_thread() {}

std::optional<DeviceInfo> describe(std::string_view architecture) {
  if (architecture.starts_with("sm_")) throw Error(ErrorCode::unavailable, kLeftOut);
  return std::nullopt;
}

std::vector<std::string> architectures() { return {}; }

std::vector<Dependency> dependencies() { return {{"CUDA", false, kLeftOut}}; }

int device_count() { return 0; }

}  // namespace accy::jit_cuda

accy::SharedLibrary accy::open_cuda_library(std::string_view /*name*/) {
  throw Error(ErrorCode::unavailable, jit_cuda::kLeftOut);
}
