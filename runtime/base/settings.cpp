#include "runtime/base/settings.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <system_error>
#include <utility>

#include "support/file.hpp"

namespace accy {
namespace {

namespace fs = std::filesystem;

constexpr int kMostThreads = 4096;

// `parse` gives nothing for bad text, and `valid` judges both the field and the variable.
template <class T, class Parse, class Valid>
std::optional<T> setting(const std::optional<T>& field, const char* field_name, const char* name,
                         std::string_view expected, Parse parse, Valid valid) {
  if (field) {
    if (!valid(*field)) refuse("accy: Config::{} must be {}", field_name, expected);
    return field;
  }
  const auto text = variable_value(name);
  if (!text) return std::nullopt;
  const std::optional<T> value = parse(*text);
  if (!value || !valid(*value)) {
    refuse("accy: {} is {}, but must be {}", name, in_quotes(*text), expected);
  }
  return value;
}

template <class T>
std::optional<T> word_setting(const std::optional<T>& field, const char* field_name,
                              const char* name, std::string_view expected,
                              std::initializer_list<std::pair<std::string_view, T>> words) {
  const auto parse = [&](std::string_view text) -> std::optional<T> {
    for (const auto& [word, value] : words) {
      if (lowered(text) == word) return value;
    }
    return std::nullopt;
  };
  const auto valid = [&](T given) {
    return std::ranges::any_of(words, [&](const auto& word) { return word.second == given; });
  };
  return setting(field, field_name, name, expected, parse, valid);
}

std::optional<bool> switch_setting(std::optional<bool> field, const char* field_name,
                                   const char* name) {
  return word_setting<bool>(
      field, field_name, name, "on or off",
      {{"on", true}, {"off", false}, {"1", true}, {"0", false}, {"true", true}, {"false", false}});
}

enum class Jit { off, on, background };

// Two fields share the variable. Each that is unset takes its part of it.
Jit jit_setting(const Config& config) {
  using enum Jit;
  if (config.jit == false) return off;
  Jit jit = on;
  if (!config.jit || !config.background_compile) {
    jit = word_setting<Jit>({}, "jit", "ACCY_JIT", "on, off or background",
                            {{"on", on},
                             {"off", off},
                             {"background", background},
                             {"1", on},
                             {"0", off},
                             {"true", on},
                             {"false", off}})
              .value_or(on);
  }
  if (jit == off && !config.jit) return off;
  return config.background_compile.value_or(jit == background) ? background : on;
}

// "500M", "1.5 GiB", "4096".
std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, digits));
  const std::string unit = lowered(trimmed(text.substr(digits)));
  if (!number) return std::nullopt;
  double bytes = *number;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib")) {
      return bytes < 0x1p63 ? std::optional(static_cast<std::uint64_t>(bytes)) : std::nullopt;
    }
    bytes *= 1024;
  }
  return std::nullopt;
}

std::vector<fs::path> paths_setting(const std::vector<fs::path>& field, const char* name) {
  if (!field.empty()) return field;
  std::vector<fs::path> paths;
  for (const std::string_view path : split(variable_value(name).value_or(""), ':')) {
    if (!path.empty()) paths.emplace_back(path);
  }
  return paths;
}

// The application may change its working folder later.
fs::path anchored(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute;
}

std::optional<fs::path> cache_folder(const Config& config, const Log& log) {
  fs::path folder = config.cache_dir.value_or("");
  if (folder.empty()) folder = variable_value("ACCY_CACHE_DIR").value_or("");
  if (lowered(folder.native()) == "off") return std::nullopt;
  if (folder.empty()) {
    // The XDG specification has relative paths ignored.
    if (const fs::path base = variable_value("XDG_CACHE_HOME").value_or(""); base.is_absolute()) {
      return base / "accy";
    }
    if (const auto home = variable_value("HOME")) return fs::path(*home) / ".cache/accy";
    log.warn("HOME is not set, so kernels are kept in memory only; set ACCY_CACHE_DIR");
    return std::nullopt;
  }
  return anchored(folder);
}

std::map<std::string, std::string, std::less<>> parse_pins(const Config& config) {
  const std::string_view text =
      config.pins ? *config.pins : variable_value("ACCY_PIN").value_or("");
  std::map<std::string, std::string, std::less<>> pins;
  for (const std::string_view pin : split(text, ',')) {
    if (trimmed(pin).empty()) continue;
    const std::vector<std::string_view> parts = split(pin, '=');
    if (parts.size() != 2 || trimmed(parts[0]).empty() || trimmed(parts[1]).empty() ||
        !pins.emplace(lowered(trimmed(parts[0])), lowered(trimmed(parts[1]))).second) {
      refuse("accy: {} is {}, but must be op=candidate,... with each op once",
             config.pins ? "Config::pins" : "ACCY_PIN", in_quotes(text));
    }
  }
  return pins;
}

}  // namespace

Settings Settings::resolve(const Config& config) {
  Settings settings;
  using enum LogLevel;
  const auto level = word_setting<LogLevel>(config.log_level, "log_level", "ACCY_LOG",
                                            "trace, debug, info, warn, error, critical or off",
                                            {{"trace", trace},
                                             {"debug", debug},
                                             {"info", info},
                                             {"warn", warn},
                                             {"warning", warn},
                                             {"error", error},
                                             {"err", error},
                                             {"critical", critical},
                                             {"off", off}});
  settings.log = Log(level.value_or(warn), config.log_sink);

  settings.cache_max = setting(config.cache_max, "cache_max", "ACCY_CACHE_MAX",
                               "a size such as 500M", parse_size, [](auto) { return true; })
                           .value_or(settings.cache_max);
  settings.tune =
      word_setting<Tune>(
          config.tune, "tune", "ACCY_TUNE", "off, background or blocking",
          {{"off", Tune::off}, {"background", Tune::background}, {"blocking", Tune::blocking}})
          .value_or(settings.tune);
  settings.tune_budget =
      setting(config.tune_budget, "tune_budget", "ACCY_TUNE_BUDGET", "a positive number of seconds",
              parse_number<double>, [](double value) { return std::isfinite(value) && value > 0; })
          .value_or(settings.tune_budget);
  settings.tables = paths_setting(config.tables, "ACCY_TABLE");
  const Jit jit = jit_setting(config);
  settings.jit = jit != Jit::off;
  settings.background_compile = jit == Jit::background;
  settings.pins = parse_pins(config);
  settings.vendor = switch_setting(config.vendor, "vendor", "ACCY_VENDOR").value_or(false);
  settings.deterministic =
      switch_setting(config.deterministic, "deterministic", "ACCY_DETERMINISTIC").value_or(false);
  settings.threads = setting(config.threads, "threads", "ACCY_THREADS",
                             formatted("a whole number from 1 to {}", kMostThreads),
                             parse_number<int>, [](int n) { return n >= 1 && n <= kMostThreads; })
                         .value_or(settings.threads);

  settings.bundles = paths_setting(config.bundles, "ACCY_BUNDLE");
  if (const fs::path file = config.record.value_or(variable_value("ACCY_RECORD").value_or(""));
      !file.empty()) {
    settings.record = anchored(file);
  }
  settings.cache_dir = cache_folder(config, settings.log);
  return settings;
}

}  // namespace accy
