// Choosing labels to slice, so that intermediates take less memory.
#pragma once

#include "families/einsum/emitter.hpp"

namespace accy::einsum {

struct Prospect {
  Recipe recipe;
  Emitted emitted;

  Index peak_bytes() const { return emitted.program.scratch_bytes; }
};

// Slices until the intermediates are within `limit` bytes, unless the call would then hardly end,
// or else returns the smallest found. Intermediates that dwarf the operands and result are sliced
// too, for as long as that costs little time. The choice depends on the call and the kind of device
// alone.
Prospect sliced(const Contraction& contraction, Prospect whole, Index limit, Device::Kind kind);

}  // namespace accy::einsum
