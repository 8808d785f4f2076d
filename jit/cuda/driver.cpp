#include "jit/cuda/driver.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "jit/shared_library.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

constexpr const char* kDriverFile = "libcuda.so.1";
constexpr int kOldestDriver = 12000;
constexpr int kUnused = -1;

// All of these outlast static destructors, which may still call accy.
constinit Driver functions;
constinit std::atomic<int> user_generation = kUnused;  // the fork_generation() that first used it
constinit std::atomic<CUresult> fault = CUDA_SUCCESS;

DriverLibrary inspect_driver() try {
  const SharedLibrary library(kDriverFile);
  DriverLibrary found{.path = library.path(), .version = 0, .text = {}};
  if (library.require<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&found.version) !=
      CUDA_SUCCESS) {
    fail(ErrorCode::unavailable, "{} is only the toolkit's stub for linking", found.path);
  }
  found.text = formatted("{}.{}", found.version / 1000, found.version % 1000 / 10);

  // No call tells the driver's release, but the file behind the link is named for it.
  constexpr std::string_view kStem = "libcuda.so.";
  std::error_code ignored;
  const std::string file = std::filesystem::canonical(found.path, ignored).filename();
  if (file.starts_with(kStem) && file != kDriverFile) {
    found.text += formatted(" ({})", file.substr(kStem.size()));
  }
  return found;
} catch (const Error& error) {
  fail(ErrorCode::unavailable, "no CUDA driver: {}", error.what());
}

// Returns why the driver cannot be used, or nothing.
std::string start_driver() try {
  if (driver_library().version < kOldestDriver) {
    return formatted("the driver supports CUDA {}, and accy needs 12.0 or later",
                     driver_library().text);
  }
  const SharedLibrary library(kDriverFile);
#define ACCY_RESOLVE(member, symbol, Type) functions.member = library.require<Type>(symbol);
  ACCY_DRIVER_FUNCTIONS(ACCY_RESOLVE)
#undef ACCY_RESOLVE

  if (const CUresult result = functions.init(0); result != CUDA_SUCCESS) {
    return formatted("the CUDA driver does not start: {}{}", result_text(result),
                     result == CUDA_ERROR_NOT_INITIALIZED
                         ? "; was this process forked from one that had used CUDA?"
                         : "");
  }
  precede_exit_handlers();
  return {};
} catch (const Error& error) {
  return error.what();
}

ErrorCode code_of(CUresult result) {
  if (is_fatal(result)) return ErrorCode::device_lost;
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return ErrorCode::out_of_memory;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED: return ErrorCode::unsupported;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: return ErrorCode::invalid_argument;
    default: return ErrorCode::unavailable;
  }
}

}  // namespace

const DriverLibrary& driver_library() {
  static const DriverLibrary& library = *new DriverLibrary(inspect_driver());
  return library;
}

const Driver& driver() {
  // This comes before every lock of the back end, so a child never meets one that it inherited.
  if (const int user = user_generation.load(std::memory_order_relaxed); user == kUnused) {
    user_generation = fork_generation();
  } else if (user != fork_generation()) {
    fail(ErrorCode::unavailable,
         "CUDA cannot be used in a process forked from one that had used it; fork earlier, or "
         "start the child with exec");
  }
  static const std::string& failure = *new std::string(start_driver());
  if (!failure.empty()) {
    user_generation = kUnused;  // so that a child learns the real cause too
    throw Error(ErrorCode::unavailable, failure);
  }
  check(fault.load(std::memory_order_relaxed), "use CUDA after an earlier fault");
  return functions;
}

bool can_release() {
  return user_generation == fork_generation() && !is_exiting() && fault == CUDA_SUCCESS;
}

bool is_fatal(CUresult result) {
  // By number, as older headers lack some names: memory and containment errors, bad addresses,
  // timeouts, assertions, traps and other exceptions, and the loss of MPS or an external device.
  constexpr int kFatal[] = {214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(kFatal, static_cast<int>(result)) != 0;
}

std::string result_text(CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (functions.error_name(result, &name) != CUDA_SUCCESS ||
      functions.error_string(result, &meaning) != CUDA_SUCCESS) {
    return formatted("CUDA error {}", static_cast<int>(result));
  }
  return formatted("{} ({})", name, meaning);
}

void raise(CUresult result, std::string_view action) {
  const ErrorCode code = code_of(result);
  if (code != ErrorCode::device_lost) fail(code, "cannot {}: {}", action, result_text(result));
  fault = result;
  fail(code, "cannot {}: {}. A kernel has faulted, and only a new process can use CUDA again",
       action, result_text(result));
}

}  // namespace accy::jit_cuda
