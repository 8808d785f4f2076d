#include <vector>

#include "jit/cpu/architecture.hpp"
#include "jit/cpu/cpu.hpp"
#include "jit/cpu/plugin_loader.hpp"
#include "jit/shared_library.hpp"
#include "support/float_mode.hpp"
#include "support/loader.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

// Options of `clang -cc1`, where exceptions, errno in maths and fast maths are off unless asked
// for.
constexpr std::string_view kLanguageOptions =
    "-x c++ -std=c++20 -fgnuc-version=4.2.1 -nostdsysteminc -nobuiltininc -fno-rtti "
    "-fno-threadsafe-statics -ffp-contract=on -fwrapv -relaxed-aliasing";
constexpr std::string_view kCodeOptions =
    "-O3 -vectorize-loops -vectorize-slp -funroll-loops -mframe-pointer=none -fno-plt "
    "-mrelocation-model pic -pic-level 2 -pic-is-pie -discard-value-names -disable-llvm-verifier";
// Nothing runs a kernel's global constructors, so it may have none.
constexpr std::string_view kDiagnosticOptions =
    "-Werror=global-constructors -Werror=return-type -Wno-pass-failed -Wno-psabi -ferror-limit 8";

class ClangCompiler final : public Compiler {
 public:
  // Read once: an upgrade on disk does not change the plugin that this process has open.
  std::string identity() override {
    const ForkDelay delay;
    constinit static std::atomic<const std::string*> known = nullptr;
    return first_made(known,
                      [] { return "clang " + file_identity(find_plugin(CompilerPlugin::kFile)); });
  }

  std::vector<std::string> options(std::string_view target) const override {
    std::vector<std::string> all = target_options(target);
    for (const std::string_view group : {kLanguageOptions, kCodeOptions, kDiagnosticOptions}) {
      for (const std::string_view option : split(group, ' ')) all.emplace_back(option);
    }
    return all;
  }

  std::string compile(const Source& source, std::string_view target) override {
    const std::vector<std::string> owned = options(target);
    std::vector<const char*> arguments;
    arguments.reserve(owned.size());
    for (const std::string& option : owned) arguments.push_back(option.c_str());

    const std::string text = source.full_text();
    const ForkDelay delay;
    const DefaultFloatMode mode;  // LLVM folds some constants with the host's arithmetic
    AccyBytes output{};
    const bool compiled = compiler_plugin(delay).compile(
        arguments.data(), arguments.size(), text.data(), text.size(), !is_inside_loader(), &output);
    std::string bytes = take_bytes(output);
    if (!compiled) {
      fail(ErrorCode::compile_failed, "Clang cannot compile {} for {}:\n{}", source.name, target,
           bytes);
    }
    return bytes;
  }

  std::string extract(std::string_view binary, std::string_view form) const override {
    if (form != "object") refuse("a CPU kernel has the form object, not {}", in_quotes(form));
    return std::string(binary);
  }
};

// Never destroyed, since the application's static destructors may compile.
constinit union ImmortalCompiler {
  ClangCompiler compiler;
  constexpr ImmortalCompiler() noexcept : compiler() {}
  ~ImmortalCompiler() {}
} immortal;

}  // namespace

Compiler& compiler() { return immortal.compiler; }

}  // namespace accy::jit_cpu
