// Host code that takes a kernel's place in a queue, as a call of a vendor's library does.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "jit/shared_library.hpp"

namespace accy {

// Where a host function is to put its work. On CUDA, the stream's context is current.
struct HostCallSite {
  void* stream = nullptr;
  std::uint64_t context = 0;  // an id that no other context of the process ever has
};

// `words` are its arguments, bound as a kernel's are. It may allocate.
using HostFunction = std::function<void(const HostCallSite&, std::span<const std::uint64_t> words)>;

// Opens a library of the CUDA Toolkit, such as "cublas", in a version that the driver can run.
// Throws `unavailable`, with the places tried.
SharedLibrary open_cuda_library(std::string_view name);

}  // namespace accy
