#include "jit/cpu/plugin_loader.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "jit/cpu/cpu.hpp"
#include "jit/installation.hpp"
#include "jit/shared_library.hpp"
#include "support/text.hpp"

namespace accy::jit_cpu {
namespace {

namespace fs = std::filesystem;

bool tbb_is_loaded() { return dlopen("libtbb.so.12", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

#define ACCY_REQUIRE(library, function) (library).require<decltype(&(function))>(#function)

CompilerPlugin open_compiler_plugin() {
  const SharedLibrary library(find_plugin(CompilerPlugin::kFile));
  return {ACCY_REQUIRE(library, accy_cpu_compile_v2)};
}

RunnerPlugin open_runner_plugin() {
  // The application may have used TBB itself before it forked.
  const bool inherited_tbb = fork_generation() > 0 && tbb_is_loaded();
  const SharedLibrary library(find_plugin(RunnerPlugin::kFile));
  precede_exit_handlers();
  return {ACCY_REQUIRE(library, accy_cpu_link_v1), ACCY_REQUIRE(library, accy_cpu_unlink_v1),
          ACCY_REQUIRE(library, accy_cpu_callers_arena_v1),
          ACCY_REQUIRE(library, accy_cpu_run_in_arena_v1), inherited_tbb ? -1 : fork_generation()};
}

#undef ACCY_REQUIRE

template <class Plugin>
std::string plugin_detail() {
  return formatted("{} ({})", find_plugin(Plugin::kFile).string(), Plugin::kContents);
}

}  // namespace

fs::path find_plugin(std::string_view file) {
  std::vector<std::string> tried;
  for (const fs::path& path : installed_places(file)) {
    std::error_code error;
    if (fs::exists(path, error)) return path;
    tried.push_back(path.string());
  }
  fail(ErrorCode::unavailable,
       "the cpu device is missing its plugin {}, which is built only with LLVM 19 "
       "(ACCY_WITH_CPU); tried {}",
       file, joined(tried));
}

const CompilerPlugin& compiler_plugin(const ForkDelay& /*delay*/) {
  constinit static std::atomic<const CompilerPlugin*> plugin = nullptr;
  return first_made(plugin, open_compiler_plugin);
}

const RunnerPlugin& runner_plugin(const ForkDelay& /*delay*/) {
  constinit static std::atomic<const RunnerPlugin*> plugin = nullptr;
  return first_made(plugin, open_runner_plugin);
}

std::string take_bytes(AccyBytes bytes) {
  if (bytes.data == nullptr) fail(ErrorCode::out_of_memory, "no memory to build a CPU kernel");
  const std::unique_ptr<char, void (*)(void*)> owner(bytes.data, std::free);
  return {bytes.data, bytes.size};
}

std::vector<Dependency> dependencies() {
  return {Dependency::probe("CPU compiler", plugin_detail<CompilerPlugin>),
          Dependency::probe("CPU runner", plugin_detail<RunnerPlugin>)};
}

}  // namespace accy::jit_cpu
