#include "support/signals.hpp"

#include <pthread.h>

#include <cerrno>
#include <initializer_list>

namespace accy {
namespace {

// One that is pending already is the application's.
sigset_t signals_of_writes() {
  sigset_t pending;
  sigpending(&pending);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGXFSZ, SIGPIPE}) {
    if (sigismember(&pending, signal) == 0) sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

BlockedSignals::BlockedSignals(const sigset_t& signals) {
  pthread_sigmask(SIG_BLOCK, &signals, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

QuietWrites::QuietWrites() : discarded_(signals_of_writes()), blocked_(discarded_) {}

QuietWrites::~QuietWrites() {
  const int error = errno;
  const timespec no_wait{};
  while (sigtimedwait(&discarded_, nullptr, &no_wait) > 0 || errno == EINTR) {
  }
  errno = error;
}

}  // namespace accy
