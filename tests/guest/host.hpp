// Hosts that are hard to live in. This program never uses accy: each case has a child of its own.
#pragma once

#include <atomic>
#include <functional>

#include "tests/harness/harness.hpp"

namespace accy::test {

// Expects the child to end by itself with status 0, and with its own expectations met.
void in_child(const std::function<void()>& body);

// What the C library seems to say in this program.
struct MadeUpMachine {
  int cores = 0;                            // or 0 for the real ones
  std::atomic<int> threads_left = 1 << 30;  // before pthread_create fails
  std::atomic<int> threads_started = 0;
};
extern MadeUpMachine machine;

// The ids of accy's workers.
std::vector<pid_t> workers();

// A sort that is long enough for many threads, in loops that nest. Expects the right result.
void sort_in_parallel(const Runtime& runtime);

}  // namespace accy::test
