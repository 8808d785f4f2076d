#include "tools/cli/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "support/text.hpp"

namespace accy::cli {
namespace {

constexpr std::size_t kBarWidth = 24;
constexpr const char* kEraseLine = "\r\x1b[K";

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

ProgressBar::ProgressBar() : shown_(::isatty(STDERR_FILENO) != 0) {}

void ProgressBar::catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool ProgressBar::is_interrupted() const { return interrupted != 0; }

void ProgressBar::erase() {
  if (shown_ && std::exchange(started_, 0) > 0) std::fputs(kEraseLine, stderr);
}

void ProgressBar::start(std::string_view step) {
  const std::size_t done = started_++;
  total_ = std::max(total_, started_);
  if (!shown_) return;
  winsize window{};
  const bool sized = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  const std::string line =
      formatted("[{:.<{}}] {}/{} {}", std::string(kBarWidth * done / total_, '#'), kBarWidth, done,
                total_, step);
  std::fputs((kEraseLine + line.substr(0, (sized ? window.ws_col : 80) - 1)).c_str(), stderr);
}

}  // namespace accy::cli
