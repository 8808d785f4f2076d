// Source to PTX and cubin, with NVRTC.
#include <nvrtc.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "jit/cuda/cuda.hpp"
#include "jit/cuda/locate.hpp"
#include "jit/cuda/product.hpp"
#include "jit/shared_library.hpp"
#include "support/text.hpp"

namespace accy::jit_cuda {
namespace {

#define ACCY_NVRTC_FUNCTION(name) decltype(&::name) name = library.require<decltype(&::name)>(#name)

// The loaded library.
struct Nvrtc {
  Nvrtc() {
    expect(nvrtcVersion(&major, &minor));
    int count = 0;
    expect(nvrtcGetNumSupportedArchs(&count));
    capabilities.resize(count);
    expect(nvrtcGetSupportedArchs(capabilities.data()));

    // NVRTC asks the loader for this by name, which fails unless its folder is on the loader's
    // path or it is loaded already.
    const auto builtins =
        nvrtc_path().parent_path() / formatted("libnvrtc-builtins.so.{}.{}", major, minor);
    std::error_code ignored;
    if (std::filesystem::exists(builtins, ignored)) const SharedLibrary loaded(builtins);
  }

  std::string name() const { return formatted("NVRTC {}.{}", major, minor); }

  void expect(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return;
    fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::compile_failed,
         "NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  // One of a program's outputs, through its pair of functions.
  std::string read(nvrtcProgram program, nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                   nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    expect(size_of(program, &size));
    std::string bytes(size, '\0');
    if (size != 0) expect(get(program, bytes.data()));
    return bytes;
  }

  SharedLibrary library{nvrtc_path()};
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
  int major = 0;
  int minor = 0;
  std::vector<int> capabilities{};
};

#undef ACCY_NVRTC_FUNCTION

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

  std::string compile(const Source& source, std::string_view target) override {
    static const Nvrtc& nvrtc = *new Nvrtc;
    const std::string known_target = nearest_known_target(nvrtc, target);

    // These leave the product as it is. They keep NVRTC from changing the process's stack limit,
    // from starting the driver for a cache of its own, and from parsing what no kernel uses.
    std::vector<const char*> flags = {"--modify-stack-limit=false"};
    if (std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) {
      flags.insert(flags.end(), {"--no-cache", "--minimal"});
    }
    const std::vector<std::string> deciding = options(known_target);
    for (const std::string& option : deciding) flags.push_back(option.c_str());

    nvrtcProgram program = nullptr;
    nvrtc.expect(nvrtc.nvrtcCreateProgram(&program, source.text.c_str(),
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
    return Product{nvrtc.name(), target, up_to_zero(ptx), cubin}.pack();
  }

  std::string extract(std::string_view bytes, std::string_view form) const override {
    const Product product = Product::unpack(bytes);
    if (form == "ptx") return std::string(product.ptx);
    if (form != "cubin") refuse("a CUDA kernel has a ptx and a cubin, not {}", in_quotes(form));
    if (product.cubin.empty()) {
      fail(ErrorCode::unsupported, "there is no cubin for {}, which is newer than {}",
           product.target, product.compiler);
    }
    return std::string(product.cubin);
  }
};

}  // namespace

Compiler& compiler() {
  static Compiler& instance = *new NvrtcCompiler;
  return instance;
}

}  // namespace accy::jit_cuda
