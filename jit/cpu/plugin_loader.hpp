// Finds and opens the plugins. A missing one throws `unavailable` with the places tried.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "jit/cpu/plugins/api.hpp"
#include "jit/cpu/process.hpp"
#include "jit/shared_library.hpp"
#include "support/process.hpp"

namespace accy::jit_cpu {

struct CompilerPlugin {
  static constexpr std::string_view kFile = "libaccy_cpu_compiler.so";

  decltype(&accy_cpu_compile_v2) compile;
};

struct RunnerPlugin {
  static constexpr std::string_view kFile = "libaccy_cpu_runner.so";

  decltype(&accy_cpu_link_v1) link;
  decltype(&accy_cpu_unlink_v1) unlink;
  decltype(&accy_cpu_callers_arena_v1) callers_arena;
  decltype(&accy_cpu_run_in_arena_v1) run_in_arena;
};

std::filesystem::path find_plugin(std::string_view file);

// Each is opened at its first use, which a fork must not interrupt.
const CompilerPlugin& compiler_plugin(const ForkDelay& delay);
const RunnerPlugin& runner_plugin(const ForkDelay& delay);

// Copies and frees what a plugin gave. Throws `out_of_memory` if it could give nothing.
std::string take_bytes(AccyBytes bytes);

}  // namespace accy::jit_cpu
