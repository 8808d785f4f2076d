#include "jit/cuda/nvrtc.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <utility>

#include "jit/cuda/locate.hpp"
#include "support/exit.hpp"
#include "support/process.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

constinit std::atomic<bool> nvrtc_torn_down = false;
constinit std::atomic<bool> uses_are_awaited = true;  // until exit begins
constinit std::atomic<int> awaited_uses = 0;
constinit thread_local bool this_use_is_awaited = false;

void stop_using_nvrtc() {
  nvrtc_torn_down = true;
  uses_are_awaited = false;
  if (this_use_is_awaited) return;  // a signal handler has called exit in the middle of it
  for (int uses = awaited_uses; uses != 0; uses = awaited_uses) awaited_uses.wait(uses);
}

[[gnu::constructor]] void watch_for_exit_during_nvrtc() {
  run_before_exit_handlers<stop_using_nvrtc>();
  pthread_atfork(nullptr, nullptr, [] { awaited_uses = 0; });
}

void stop_being_awaited() {
  if (!std::exchange(this_use_is_awaited, false)) return;
  --awaited_uses;
  awaited_uses.notify_all();
}

// The loader maps one file only once, under whatever name.
std::filesystem::path copy_in_memory(const std::filesystem::path& file) {
  std::filesystem::path copy = formatted("/proc/self/fd/{}", memfd_create("nvrtc", MFD_CLOEXEC));
  const QuietWrites quiet;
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

NvrtcUse::ExitDelay::ExitDelay() {
  this_use_is_awaited = true;
  ++awaited_uses;
  if (!uses_are_awaited) stop_being_awaited();
}

NvrtcUse::ExitDelay::~ExitDelay() { stop_being_awaited(); }

NvrtcUse::NvrtcUse() : nvrtc(usable_nvrtc()) {}

NvrtcUse::~NvrtcUse() {
  const ForkDelay delay;
  std::atexit(stop_using_nvrtc);
}

}  // namespace accy::jit_cuda
