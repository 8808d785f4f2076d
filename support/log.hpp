#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "accy/config.hpp"
#include "support/text.hpp"

namespace spdlog {
class logger;
}

namespace accy {

// A handle on one runtime's spdlog logger, which is in no registry of the application's.
class Log {
 public:
  using Sink = std::function<void(LogLevel, std::string_view)>;

  // Without a sink, writes to standard error.
  explicit Log(LogLevel level = LogLevel::warn, Sink sink = {});

  template <class... Args>
  void debug(fmt::format_string<Args...> pattern, Args&&... args) const {
    write(LogLevel::debug, pattern, fmt::make_format_args(args...));
  }
  template <class... Args>
  void info(fmt::format_string<Args...> pattern, Args&&... args) const {
    write(LogLevel::info, pattern, fmt::make_format_args(args...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> pattern, Args&&... args) const {
    write(LogLevel::warn, pattern, fmt::make_format_args(args...));
  }

 private:
  void write(LogLevel level, fmt::string_view pattern, fmt::format_args args) const;

  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace accy
