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
constinit thread_local int postponements = 0;

using UnlockedSink = spdlog::sinks::base_sink<spdlog::details::null_mutex>;

// spdlog's own console sinks share a static mutex, which a static destructor that calls accy could
// outlive.
class StandardErrorSink final : public UnlockedSink {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level = spdlog::level::to_string_view(message.level);
    const QuietWrites quiet;
    std::fputs(formatted("accy {}: {}\n", level, message.payload).c_str(), stderr);
  }
  void flush_() override {}
};

// The application's function may take its locks or call accy, so no thread ever waits for it: one
// that finds it busy leaves its message for the thread that is in there.
class CallbackSink final : public UnlockedSink {
 public:
  explicit CallbackSink(Log::Sink callback) : callback_(std::move(callback)) {}

 private:
  using Messages = std::list<std::pair<LogLevel, std::string>>;

  void sink_it_(const spdlog::details::log_msg& message) override {
    // Otherwise a function that calls accy for each message could feed itself for ever.
    if (in_sink) return;
    {
      const std::lock_guard lock(mutex_);
      if (waiting_.size() == kMostWaiting) return;
      waiting_.emplace_back(static_cast<LogLevel>(message.level),
                            std::string(message.payload.data(), message.payload.size()));
    }
    flush_();
  }

  void flush_() override {
    if (in_sink || postponements > 0) return;
    std::unique_lock lock(mutex_);
    while (!waiting_.empty() && delivery_.try_lock()) {
      const Messages messages = std::exchange(waiting_, {});
      lock.unlock();
      for (const auto& [level, text] : messages) deliver(level, text);
      lock.lock();
      delivery_.unlock();
    }
  }

  void deliver(LogLevel level, std::string_view text) const {
    in_sink = true;
    try {
      callback_(level, text);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the log is no reason for a call to fail
    }
    in_sink = false;
  }

  Log::Sink callback_;
  Mutex mutex_;
  Messages waiting_;
  ForkSafeMutex delivery_;
};

spdlog::sink_ptr make_sink(Log::Sink callback) {
  if (!callback) return std::make_shared<StandardErrorSink>();
  return std::make_shared<CallbackSink>(std::move(callback));
}

}  // namespace

Log::Log(LogLevel level, Sink sink)
    : logger_(std::make_shared<spdlog::logger>("accy", make_sink(std::move(sink)))) {
  logger_->set_level(static_cast<spdlog::level::level_enum>(level));
  logger_->set_error_handler([](const std::string&) {});
}

Log::Postponed::Postponed(const Log& log) : log_(log) { ++postponements; }

Log::Postponed::~Postponed() {
  --postponements;
  log_.logger_->flush();
}

void Log::leave_delivery_to_others() { ++postponements; }

bool Log::is_in_sink() { return in_sink; }

void Log::write(LogLevel level, fmt::string_view pattern, fmt::format_args args) const try {
  const auto spdlog_level = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(spdlog_level)) return;
  const std::string message = vformatted(pattern, args);
  logger_->log(spdlog_level, spdlog::string_view_t(message));
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace accy
