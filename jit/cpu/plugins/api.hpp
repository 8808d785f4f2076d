// All that the two plugins export. It is a C interface, which no exception or C++ object crosses.
// A change of meaning takes a new suffix, so that a plugin of another release is refused.
#pragma once

#include <cstddef>

#include "jit/cpu/abi.hpp"

#pragma GCC visibility push(default)
extern "C" {

// Bytes from malloc, which the caller frees. A failure with no bytes means that memory ran out.
struct AccyBytes {
  char* data;
  std::size_t size;
};

// The compiler. `options` are those of `clang -cc1`. Gives an object file, or false and the log.
// It runs on a thread of its own if it may and one can start, and otherwise on the caller's.
bool accy_cpu_compile_v2(const char* const* options, std::size_t option_count, const char* source,
                         std::size_t source_size, bool may_use_thread, AccyBytes* output) noexcept;

// The runner. Links an object file into this process; gives its handle, or null and the reason.
void* accy_cpu_link_v1(const char* object, std::size_t object_size, const char* entry_name,
                       accy::CpuEntry* entry, AccyBytes* reason) noexcept;
// Takes no lock that another handle shares.
void accy_cpu_unlink_v1(void* handle) noexcept;

// What the application's use of TBB means for a loop that the calling thread wants on `threads`.
struct AccyArena {
  int threads;     // as many of them as it allows
  bool runs_loop;  // whether they are to be those of the caller's arena
};
AccyArena accy_cpu_callers_arena_v1(int threads) noexcept;
// Calls work(context, the thread's index) up to `width` times in the caller's arena, and waits.
void accy_cpu_run_in_arena_v1(int width, void (*work)(void* context, int thread),
                              void* context) noexcept;

}  // extern "C"
#pragma GCC visibility pop
