// Source to PTX and cubin, with NVRTC.
#include <algorithm>
#include <charconv>
#include <utility>

#include "jit/cuda/binary.hpp"
#include "jit/cuda/cuda.hpp"
#include "jit/cuda/locate.hpp"
#include "jit/cuda/nvrtc.hpp"
#include "jit/shared_library.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

std::string_view up_to_zero(std::string_view text) { return text.substr(0, text.find('\0')); }

// `target` if NVRTC knows it, else the newest before it, whose PTX the driver can finish.
std::string nearest_known_target(const Nvrtc& nvrtc, std::string_view target) {
  constexpr std::string_view kPrefix = "sm_";
  int wanted = 0;
  if (target.starts_with(kPrefix)) {
    std::from_chars(target.data() + kPrefix.size(), target.data() + target.size(), wanted);
  }
  if (wanted <= 0) refuse("{} is not a CUDA architecture, such as sm_90", in_quotes(target));
  int nearest = 0;
  for (const int known : nvrtc.capabilities) {
    if (known <= wanted) nearest = std::max(nearest, known);
  }
  if (nearest == 0) {
    fail(ErrorCode::unsupported, "{} cannot compile for {}: its oldest target is sm_{}",
         nvrtc.name(), target, std::ranges::min(nvrtc.capabilities));
  }
  return nearest == wanted ? std::string(target) : formatted("sm_{}", nearest);
}

class NvrtcCompiler final : public Compiler {
 public:
  std::string identity() override {
    static const std::string& identity = *new std::string("nvrtc-" + file_identity(nvrtc_path()));
    return identity;
  }

  std::vector<std::string> options(std::string_view target) const override {
    // A real architecture, never a virtual one: only then is inline PTX checked.
    return {formatted("--gpu-architecture={}", target),
            "--std=c++20",
            "--device-as-default-execution-space",
            "--ftz=false",
            "--prec-div=true",
            "--prec-sqrt=true",
            "--fmad=true"};
  }

  std::string compile(const Source& source, std::string_view device_target) override {
    const std::string target =
        formatted("{}{}", device_target, source.architecture_specific ? "a" : "");
    const NvrtcUse use;
    const Nvrtc& nvrtc = use.nvrtc;
    const std::string known_target = nearest_known_target(nvrtc, target);

    // These leave the binary as it is. They keep NVRTC from changing the process's stack limit,
    // from starting the driver for a cache of its own, and from parsing what no kernel uses.
    std::vector<const char*> flags = {"--modify-stack-limit=false"};
    if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) {
      flags.insert(flags.end(), {"--no-cache", "--minimal"});
    }
    const std::vector<std::string> deciding = options(known_target);
    for (const std::string& option : deciding) flags.push_back(option.c_str());

    nvrtcProgram program = nullptr;
    nvrtc.expect(nvrtc.nvrtcCreateProgram(&program, source.full_text().c_str(),
                                          (source.name + ".cu").c_str(), 0, nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(
        &program, nvrtc.nvrtcDestroyProgram);
    const nvrtcResult result = nvrtc.nvrtcCompileProgram(program, std::ssize(flags), flags.data());
    if (result != NVRTC_SUCCESS) {
      const std::string log =
          nvrtc.read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
      fail(ErrorCode::compile_failed, "{} cannot compile {} for {}: {}\n{}", nvrtc.name(),
           source.name, target, nvrtc.nvrtcGetErrorString(result), trimmed(up_to_zero(log)));
    }

    const std::string ptx = nvrtc.read(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
    const std::string cubin =
        known_target == target ? nvrtc.read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                               : std::string();
    return Binary{nvrtc.name(), target, up_to_zero(ptx), cubin}.pack();
  }

  std::string extract(std::string_view bytes, std::string_view form) const override {
    const Binary binary = Binary::unpack(bytes);
    if (form == "ptx") return std::string(binary.ptx);
    if (form != "cubin") refuse("a CUDA kernel has a ptx and a cubin, not {}", in_quotes(form));
    if (binary.cubin.empty()) {
      fail(ErrorCode::unsupported, "there is no cubin for {}, which is newer than {}",
           binary.target, binary.compiler);
    }
    return std::string(binary.cubin);
  }
};

}  // namespace

Compiler& compiler() {
  static Compiler& instance = *new NvrtcCompiler;
  return instance;
}

}  // namespace accy::jit_cuda
