// Surviving pthread_cancel.
#pragma once

#include <pthread.h>

namespace accy {

// While it lives, pthread_cancel of this thread waits. Unwinding from a read or a wait would meet
// destructors and compilers that cannot pass it on, and end the process.
class CancellationDelay {
 public:
  CancellationDelay() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  CancellationDelay(const CancellationDelay&) = delete;
  CancellationDelay& operator=(const CancellationDelay&) = delete;
  ~CancellationDelay() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace accy
