#include "support/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <cstdio>
#include <list>
#include <new>
#include <utility>

#include "support/process.hpp"
#include "support/signals.hpp"

namespace accy {
namespace {

static_assert(static_cast<int>(LogLevel::warn) == spdlog::level::warn &&
              static_cast<int>(LogLevel::off) == spdlog::level::off);

// Beyond this many messages that a slow sink has yet to take, more are dropped.
constexpr std::size_t kMostWaiting = 4096;

constinit thread_local bool in_sink = false;

// Without a function of the application's, it writes to standard error. spdlog's own console sinks
// share a static mutex, which a static destructor that calls accy could outlive.
//
// The function may be slow, so no thread queues for it: one that finds it busy leaves its message
// for the thread that is in there.
class LogSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LogSink(Log::Sink callback) : callback_(std::move(callback)) {}

 private:
  using Messages = std::list<std::pair<LogLevel, std::string>>;

  void sink_it_(const spdlog::details::log_msg& message) override {
    if (!callback_) {
      const auto level = spdlog::level::to_string_view(message.level);
      const QuietWrites quiet;
      std::fputs(formatted("accy {}: {}\n", level, message.payload).c_str(), stderr);
      return;
    }
    std::unique_lock lock(mutex_);
    if (waiting_.size() == kMostWaiting) return;
    waiting_.emplace_back(static_cast<LogLevel>(message.level),
                          std::string(message.payload.data(), message.payload.size()));
    while (!waiting_.empty() && delivery_.try_lock()) {
      const Messages messages = std::exchange(waiting_, {});
      lock.unlock();
      for (const auto& [level, text] : messages) deliver(level, text);
      lock.lock();
      delivery_.unlock();
    }
  }

  void flush_() override {}

  // The log is no reason for a call to fail, so what the function throws ends here.
  void deliver(LogLevel level, std::string_view text) {
    ++threads_in_log_sinks;
    in_sink = true;
    try {
      callback_(level, text);
    } catch (const Error& error) {
      const QuietWrites quiet;
      if (!std::exchange(reported_, true)) std::fprintf(stderr, "%s\n", error.what());
    } catch (...) {  // NOLINT(bugprone-empty-catch): the application's own affair
    }
    in_sink = false;
    --threads_in_log_sinks;
  }

  Log::Sink callback_;
  Mutex mutex_;
  Messages waiting_;
  ForkSafeMutex delivery_;
  bool reported_ = false;  // that the function let one of accy's errors escape
};

}  // namespace

constinit std::atomic<int> threads_in_log_sinks = 0;

void refuse_if_this_thread_is_in_sink() {
  if (in_sink) refuse("accy: a log sink cannot call accy; make the call after the sink returns");
}

Log::Log(LogLevel level, Sink sink)
    : logger_(
          std::make_shared<spdlog::logger>("accy", std::make_shared<LogSink>(std::move(sink)))) {
  logger_->set_level(static_cast<spdlog::level::level_enum>(level));
  logger_->set_error_handler([](const std::string&) {});
}

void Log::write(LogLevel level, fmt::string_view pattern, fmt::format_args args) const try {
  const auto spdlog_level = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(spdlog_level)) return;
  const std::string message = vformatted(pattern, args);
  logger_->log(spdlog_level, spdlog::string_view_t(message));
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace accy
