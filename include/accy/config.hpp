#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accy {

// What to do when no table has a row for a problem.
enum class Tune { off, background, blocking };

enum class LogLevel { trace, debug, info, warn, error, critical, off };

// A runtime's settings. An unset field or an empty list takes its variable, else the default.
struct Config {
  std::optional<std::filesystem::path> cache_dir{};  // ACCY_CACHE_DIR; "off" for memory only
  std::optional<std::uint64_t> cache_max{};          // ACCY_CACHE_MAX, in bytes
  std::optional<Tune> tune{};                        // ACCY_TUNE
  std::optional<double> tune_budget{};               // ACCY_TUNE_BUDGET, in seconds for one key
  std::vector<std::filesystem::path> tables{};       // ACCY_TABLE; later ones win
  std::vector<std::filesystem::path> bundles{};      // ACCY_BUNDLE
  std::optional<bool> jit{};                         // ACCY_JIT
  std::optional<std::string> pins{};                 // ACCY_PIN: "op=kernel,..."
  std::optional<std::filesystem::path> record{};     // ACCY_RECORD
  std::optional<bool> deterministic{};               // ACCY_DETERMINISTIC
  std::optional<int> threads{};                      // ACCY_THREADS
  std::optional<LogLevel> log_level{};               // ACCY_LOG
  // Takes the log instead of standard error, one call at a time.
  std::function<void(LogLevel, std::string_view)> log_sink{};
  std::optional<bool> vendor{};  // ACCY_VENDOR: whether cuBLAS or CBLAS is a candidate
  // ACCY_JIT=background: `run` uses a kernel that is at hand while a better one compiles.
  std::optional<bool> background_compile{};
};

}  // namespace accy
