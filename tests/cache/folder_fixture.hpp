// Looking at a cache's folder from outside.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "support/file.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

namespace fs = std::filesystem;

// Every file below `folder`, in order.
inline std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

inline std::uintmax_t bytes_below(const fs::path& folder) {
  std::uintmax_t total = 0;
  for (const fs::path& file : files_below(folder)) total += fs::file_size(file);
  return total;
}

inline std::string contents(const fs::path& file) { return read_file(file, 64 << 20); }

inline void make_a_day_old(const fs::path& file) {
  fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(24));
}

}  // namespace accy::test
