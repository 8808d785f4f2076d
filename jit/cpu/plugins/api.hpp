// All that the two plugins export. It is a C interface, which no exception or C++ object crosses.
// A change of meaning takes a new suffix, so that a plugin of another release is refused.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/cpu/abi.hpp"

#pragma GCC visibility push(default)
extern "C" {

// Bytes from malloc, which the caller frees. A failure with no bytes means that memory ran out.
struct AccyBytes {
  char* data;
  std::size_t size;
};

// The compiler. `options` are those of `clang -cc1`. Gives an object file, or false and the log.
bool accy_cpu_compile_v1(const char* const* options, std::size_t option_count, const char* source,
                         std::size_t source_size, AccyBytes* output) noexcept;

// The runner. Links an object file into this process; gives its handle, or null and the reason.
void* accy_cpu_link_v1(const char* object, std::size_t object_size, const char* entry_name,
                       accy::CpuEntry* entry, AccyBytes* reason) noexcept;
// Takes no lock that another handle shares.
void accy_cpu_unlink_v1(void* handle) noexcept;
// CpuHost::parallel_for on at most `threads` threads, the calling one among them.
void accy_cpu_parallel_for_v1(int threads, std::int64_t tasks,
                              void (*body)(void* context, std::int64_t task),
                              void* context) noexcept;

}  // extern "C"
#pragma GCC visibility pop
