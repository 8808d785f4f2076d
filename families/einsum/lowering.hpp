// From a contraction to its program: the choice of a path, layouts and slices.
#pragma once

#include <optional>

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

}  // namespace accy::einsum
