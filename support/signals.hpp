// accy's threads take none of the application's signals, and its writes raise none.
#pragma once

#include <csignal>

namespace accy {

// While it lives, this thread blocks these signals too. Threads that it starts inherit that.
class BlockedSignals {
 public:
  explicit BlockedSignals(const sigset_t& signals);
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

// While it lives, a write of this thread's past `ulimit -f`, or to a pipe with no reader, only
// fails. Its SIGXFSZ or SIGPIPE, which would end the process, is discarded.
class QuietWrites {
 public:
  QuietWrites();
  ~QuietWrites();

 private:
  sigset_t discarded_;
  BlockedSignals blocked_;
};

}  // namespace accy
