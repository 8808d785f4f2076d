// From a contraction to its program: the choice of a path, layouts and slices.
#pragma once

#include "accy/ops/einsum.hpp"
#include "families/einsum/emitter.hpp"

namespace accy::einsum {

// The programs have the facts path, flops and peak_bytes, and if they slice, slice_shapes.
struct Lowerings {
  Emitted plain;
  // With Syrk in place of Matmul, if any step is a matrix times its own transpose.
  std::optional<Emitted> symmetric{};
};

// Refuses what cannot be brought within the op's memory_limit.
Lowerings lower(Contraction contraction, const Einsum& op, Device::Kind kind);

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
