#include "jit/cuda/nvrtc.hpp"

#include "jit/cuda/locate.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {

const Nvrtc& Nvrtc::usable() {
  if (is_exiting()) {
    fail(ErrorCode::unavailable, "NVRTC cannot compile a CUDA kernel once the process is exiting");
  }
  constinit static NoDestructor<Nvrtc> loaded;
  return loaded.get([] { return Nvrtc(nvrtc_path()); });
}

Nvrtc::Nvrtc(const std::filesystem::path& file) : library(file) {
  expect(nvrtcVersion(&major, &minor));
  int count = 0;
  expect(nvrtcGetNumSupportedArchs(&count));
  capabilities.resize(count);
  expect(nvrtcGetSupportedArchs(capabilities.data()));

  // NVRTC asks the loader for this by name, which fails unless its folder is on the loader's path
  // or it is loaded already.
  const std::filesystem::path builtins =
      file.parent_path() / formatted("libnvrtc-builtins.so.{}.{}", major, minor);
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

}  // namespace accy::jit_cuda
