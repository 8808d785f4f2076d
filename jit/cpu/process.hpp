// When the back end may use other threads than the caller's.
#pragma once

namespace accy::jit_cpu {

// To be called once TBB is loaded. From then on threads are usable until a fork, whose child has
// none of them, or until exit, which may destroy TBB before a static destructor calls accy.
void start_using_threads();
bool threads_usable();

}  // namespace accy::jit_cpu
