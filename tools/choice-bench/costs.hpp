// What choosing itself costs.
#pragma once

#include <filesystem>
#include <string>

namespace accy::choice_bench {

// A process's first call with background tuning and without, and a large table beside a compile.
// This process must not have made a call. `cache` has no tuning results.
std::string costs_report(const std::filesystem::path& cache);

}  // namespace accy::choice_bench
