#include "jit/cpu/process.hpp"

#include <atomic>
#include <cstdlib>

#include "support/process.hpp"

namespace accy::jit_cpu {
namespace {

constexpr int kNoGeneration = -1;
constinit std::atomic<int> threaded_generation = kNoGeneration;

}  // namespace

// Exit handlers run last first, so this one runs before TBB's.
void start_using_threads() {
  if (std::atexit([] { threaded_generation = kNoGeneration; }) != 0) return;
  threaded_generation = fork_generation();
}

bool threads_usable() {
  return threaded_generation.load(std::memory_order_relaxed) == fork_generation();
}

}  // namespace accy::jit_cpu
