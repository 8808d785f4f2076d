// The program's command line.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace accy::bench {

struct Options {
  std::vector<std::string> filters;
  std::vector<int> threads;
  std::filesystem::path csv;
  std::optional<int> rounds;
  // For the group `random`.
  int draws = 30;
  std::uint64_t seed = 1;
  int worst = 5;

  bool list = false;
  bool compile = false;
};

// Exits after --help, and with status 2 after a mistake.
Options parse_options(int argc, char** argv, int cores);

}  // namespace accy::bench
