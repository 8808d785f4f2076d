// The kit's tests. Each runs in a process of its own, on the first GPU.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/gpu-kit/tests/tally.hpp"

namespace accy::gpu_kit {

struct Test {
  std::string name;  // starts with its stage's
  std::function<void(Context&, Tally&)> run;
  bool with_vendor = false;
};

// Each family's selftest: plain, on other streams, in graphs, and for each sanitizer. Within a
// stage, the longest come first.
std::vector<Test> selftests();

// Calls with more tiles than a GPU can hold at once, for the candidates whose blocks wait for one
// another or take several tiles. The selftest's calls are too small to make those race.
std::vector<Test> saturating_tests();

// What a process does only once, during a capture; and the reports of bad indices.
std::vector<Test> first_capture_tests();

}  // namespace accy::gpu_kit
