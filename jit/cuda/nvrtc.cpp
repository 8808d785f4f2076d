#include "jit/cuda/nvrtc.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "jit/cuda/locate.hpp"
#include "support/fork.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

constinit std::atomic<bool> nvrtc_torn_down = false;

// The loader maps one file only once, under whatever name.
std::filesystem::path copy_in_memory(const std::filesystem::path& file) {
  std::filesystem::path copy = formatted("/proc/self/fd/{}", memfd_create("nvrtc", MFD_CLOEXEC));
  std::ofstream(copy, std::ios::binary) << std::ifstream(file, std::ios::binary).rdbuf();
  return copy;
}

const Nvrtc& usable_nvrtc() {
  static std::mutex mutex;
  static const Nvrtc* loaded = nullptr;
  const std::lock_guard lock(mutex);
  if (loaded == nullptr || nvrtc_torn_down) {
    loaded = new Nvrtc(loaded == nullptr ? nvrtc_path() : copy_in_memory(nvrtc_path()));
    nvrtc_torn_down = false;
  }
  return *loaded;
}

}  // namespace

Nvrtc::Nvrtc(const std::filesystem::path& file) : library(file) {
  expect(nvrtcVersion(&major, &minor));
  int count = 0;
  expect(nvrtcGetNumSupportedArchs(&count));
  capabilities.resize(count);
  expect(nvrtcGetSupportedArchs(capabilities.data()));

  // NVRTC asks the loader for this by name, which fails unless its folder is on the loader's path
  // or it is loaded already.
  const std::filesystem::path builtins =
      nvrtc_path().parent_path() / formatted("libnvrtc-builtins.so.{}.{}", major, minor);
  std::error_code ignored;
  if (std::filesystem::exists(builtins, ignored)) const SharedLibrary loaded(builtins);
}

std::string Nvrtc::name() const { return formatted("NVRTC {}.{}", major, minor); }

void Nvrtc::expect(nvrtcResult result) const {
  if (result == NVRTC_SUCCESS) return;
  fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::compile_failed,
       "NVRTC failed: {}", nvrtcGetErrorString(result));
}

std::string Nvrtc::read(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                        nvrtcResult (*get)(nvrtcProgram, char*)) const {
  std::size_t size = 0;
  expect(size_of(program, &size));
  std::string bytes(size, '\0');
  if (size != 0) expect(get(program, bytes.data()));
  return bytes;
}

NvrtcUse::NvrtcUse() : nvrtc(usable_nvrtc()) {}

NvrtcUse::~NvrtcUse() {
  const ForkDelay delay;
  std::atexit([] { nvrtc_torn_down = true; });
}

}  // namespace accy::jit_cuda
