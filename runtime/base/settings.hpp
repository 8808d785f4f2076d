// A runtime's settings, from its Config and the environment's variables.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "accy/config.hpp"
#include "support/log.hpp"

namespace accy {

// A Config with every field decided.
struct Settings {
  std::optional<std::filesystem::path> cache_dir;
  std::uint64_t cache_max = std::uint64_t{1} << 30;
  Tune tune = Tune::off;
  double tune_budget = 1;
  std::vector<std::filesystem::path> tables;
  std::vector<std::filesystem::path> bundles;
  std::optional<std::filesystem::path> record;
  bool jit = true;
  bool background_compile = false;
  std::map<std::string, std::string, std::less<>> pins;  // by family
  bool deterministic = false;
  bool vendor = false;
  int threads = 0;  // what the process may use
  Log log;

  // Each field from `config`, else its variable, else the default. Refuses a bad value by name.
  static Settings resolve(const Config& config);
};

// Runs `action`, which acts on a setting, and puts the setting's name in front of its failure.
template <class Action>
void naming_setting(std::string_view setting, Action action) try {
  action();
} catch (const Error& error) {
  fail(error.code(), "accy: {}: {}", setting, error.what());
}

}  // namespace accy
