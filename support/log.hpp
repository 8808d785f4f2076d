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

  // While one lives, this thread calls no sink. It is for code with a lock that a sink's own call
  // of accy would need.
  class Postponed {
   public:
    explicit Postponed(const Log& log);
    Postponed(const Postponed&) = delete;
    Postponed& operator=(const Postponed&) = delete;
    ~Postponed();

   private:
    const Log& log_;
  };
  // This thread never again calls a sink. It is for the helper of a thread that has a Postponed.
  static void leave_delivery_to_others();
  // Whether a sink is among this thread's callers.
  static bool is_in_sink();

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
