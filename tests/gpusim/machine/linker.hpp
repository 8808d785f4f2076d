// Flattens a kernel into one list of instructions and labels: resolves names, lays out its
// variables and inlines its calls.
#pragma once

#include "tests/gpusim/machine/kernel.hpp"

namespace gpusim {

struct LinkedCode {
  std::vector<Statement> statements;  // a label's number is its only operand
  std::vector<Type> register_types;
  u32 label_count = 0;
};

// Fills in the kernel's parameters and memory sizes. Special registers and `_` stay as names.
LinkedCode link_kernel(const PtxModule& module, const Function& entry, const Addresses& globals,
                       Kernel& kernel);

}  // namespace gpusim
