// Finds and opens the two plugins: libraries that hold Clang and LLVM's linker, so that a process
// loads them only when it needs them. A missing one throws `unavailable` with the places tried.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "jit/cpu/plugins/api.hpp"
#include "jit/shared_library.hpp"
#include "support/process.hpp"

namespace accy::jit_cpu {

struct CompilerPlugin {
  static constexpr std::string_view kFile = "libaccy_cpu_compiler.so";
  static constexpr std::string_view kContents = "Clang 19";

  decltype(&accy_cpu_compile_v2) compile;
};

struct RunnerPlugin {
  static constexpr std::string_view kFile = "libaccy_cpu_runner.so";
  static constexpr std::string_view kContents = "LLVM ORC 19, oneTBB";

  decltype(&accy_cpu_link_v1) link;
  decltype(&accy_cpu_unlink_v1) unlink;
  decltype(&accy_cpu_callers_arena_v1) callers_arena;
  decltype(&accy_cpu_run_in_arena_v1) run_in_arena;
  int threaded_generation;  // the fork_generation() whose threads TBB and the pool know of

  // Whether loops may use other threads than the caller's. A forked child has none of its parent's,
  // and exit may destroy TBB before a static destructor calls accy.
  bool threads_usable() const { return threaded_generation == fork_generation() && !is_exiting(); }
};

std::filesystem::path find_plugin(std::string_view file);

// Each is opened at its first use, which a fork must not interrupt.
const CompilerPlugin& compiler_plugin(const ForkDelay& delay);
const RunnerPlugin& runner_plugin(const ForkDelay& delay);

// Copies and frees what a plugin gave. Throws `out_of_memory` if it could give nothing.
std::string take_bytes(AccyBytes bytes);

}  // namespace accy::jit_cpu
