#pragma once

#include <span>

namespace accy::jit_cpu {

struct HostSymbol {
  const char* name;
  void (*address)();
};

// All that a kernel can link against: what Clang may call in place of a builtin or an operator.
std::span<const HostSymbol> host_symbols();

}  // namespace accy::jit_cpu
