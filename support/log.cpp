#include "support/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <cstdio>
#include <mutex>
#include <utility>

namespace accy {
namespace {

static_assert(static_cast<int>(LogLevel::warn) == spdlog::level::warn &&
              static_cast<int>(LogLevel::off) == spdlog::level::off);

class CallbackSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit CallbackSink(Log::Sink callback) : callback_(std::move(callback)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    callback_(static_cast<LogLevel>(message.level),
              {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

  Log::Sink callback_;
};

// spdlog's own console sinks share a static mutex, which a static destructor that calls accy could
// outlive.
void write_to_stderr(LogLevel level, std::string_view message) {
  const auto name = spdlog::level::to_string_view(static_cast<spdlog::level::level_enum>(level));
  std::fputs(formatted("accy {}: {}\n", name, message).c_str(), stderr);
}

}  // namespace

Log::Log(LogLevel level, Sink sink)
    : logger_(std::make_shared<spdlog::logger>(
          "accy", std::make_shared<CallbackSink>(sink ? std::move(sink) : write_to_stderr))) {
  logger_->set_level(static_cast<spdlog::level::level_enum>(level));
}

void Log::write(LogLevel level, fmt::string_view pattern, fmt::format_args args) const {
  const auto spdlog_level = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(spdlog_level)) return;
  const std::string message = vformatted(pattern, args);
  logger_->log(spdlog_level, spdlog::string_view_t(message));
}

}  // namespace accy
