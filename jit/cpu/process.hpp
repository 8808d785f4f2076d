// When the back end may use TBB's threads.
#pragma once

namespace accy::jit_cpu {

// To be called once TBB is loaded. From then on it is usable until a fork, whose child has none of
// its threads, or until exit, which may destroy it before a static destructor calls accy.
void start_using_threads();
bool threads_usable();

}  // namespace accy::jit_cpu
