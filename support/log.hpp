// Messages for the user, on standard error or through the application's Config::log_sink.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "accy/config.hpp"
#include "support/text.hpp"

namespace spdlog {
class logger;
}

namespace accy {

extern constinit std::atomic<int> threads_in_log_sinks;
void refuse_if_this_thread_is_in_sink();

// Throws `invalid_argument` if the application's log sink is among this thread's callers. A sink
// runs under the locks of a compile or a tuning, for which a call of its own could wait for ever.
inline void refuse_in_log_sink() {
  // The count spares a warm call the look-up of a thread-local variable.
  if (threads_in_log_sinks.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    refuse_if_this_thread_is_in_sink();
  }
}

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
