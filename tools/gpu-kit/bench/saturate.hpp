// Calls with more tiles than a GPU can hold at once, for the candidates whose blocks wait for one
// another or take several tiles. The selftest's calls are too small to make those race.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace accy::gpu_kit {

std::vector<std::string> saturating_tests();

// Prints each candidate's name before it runs, and its verdict after. Returns whether none failed.
bool run_saturating_test(std::string_view name,
                         const std::function<void(const std::string&)>& print_line);

}  // namespace accy::gpu_kit
