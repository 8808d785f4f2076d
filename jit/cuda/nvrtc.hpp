// NVIDIA's run-time compiler, opened with dlopen so that accy runs where it is missing.
#pragma once

#include <nvrtc.h>

#include <filesystem>
#include <string>
#include <vector>

#include "jit/shared_library.hpp"
#include "support/process.hpp"

namespace accy::jit_cuda {

// The loaded library. Its failures throw `compile_failed` or `out_of_memory`.
struct Nvrtc {
  explicit Nvrtc(const std::filesystem::path& file);

  // Loads it at first need.
  static const Nvrtc& usable();
  // "NVRTC 13.0".
  std::string name() const;
  void expect(nvrtcResult result) const;
  // One of a program's outputs, through its pair of functions.
  std::string read(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                   nvrtcResult (*get)(nvrtcProgram, char*)) const;

  SharedLibrary library;
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name
#define ACCY_NVRTC_FUNCTION(name) decltype(&::name) name = library.require<decltype(&::name)>(#name)
  ACCY_NVRTC_FUNCTION(nvrtcVersion);
  ACCY_NVRTC_FUNCTION(nvrtcGetErrorString);
  ACCY_NVRTC_FUNCTION(nvrtcGetNumSupportedArchs);
  ACCY_NVRTC_FUNCTION(nvrtcGetSupportedArchs);
  ACCY_NVRTC_FUNCTION(nvrtcCreateProgram);
  ACCY_NVRTC_FUNCTION(nvrtcDestroyProgram);
  ACCY_NVRTC_FUNCTION(nvrtcCompileProgram);
  ACCY_NVRTC_FUNCTION(nvrtcGetProgramLogSize);
  ACCY_NVRTC_FUNCTION(nvrtcGetProgramLog);
  ACCY_NVRTC_FUNCTION(nvrtcGetPTXSize);
  ACCY_NVRTC_FUNCTION(nvrtcGetPTX);
  ACCY_NVRTC_FUNCTION(nvrtcGetCUBINSize);
  ACCY_NVRTC_FUNCTION(nvrtcGetCUBIN);
#undef ACCY_NVRTC_FUNCTION

  int major = 0;
  int minor = 0;
  std::vector<int> capabilities;  // 90 for sm_90
};

// NVRTC for one compile.
//
// NVRTC registers exit handlers as it works, and crashes once they have run. So exit waits for the
// uses under way, and a later use throws `unavailable`.
struct NvrtcUse : ExitDelay {
  const Nvrtc& nvrtc = Nvrtc::usable();
  ~NvrtcUse() { precede_exit_handlers(); }
};

}  // namespace accy::jit_cuda
