#pragma once

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "jit/cpu/plugins/api.hpp"

namespace accy::jit_cpu {

// A copy for the other side of the C interface; null if memory ran out.
inline AccyBytes exported(std::string_view bytes) {
  char* data = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (data == nullptr) return {};
  std::memcpy(data, bytes.data(), bytes.size());
  return {data, bytes.size()};
}

}  // namespace accy::jit_cpu
