// From a contraction to calls of Matmul, Syrk, Map, Reduce and Copy.
#pragma once

#include <optional>

#include "accy/ops/einsum.hpp"
#include "families/einsum/contraction.hpp"

namespace accy::einsum {

struct Lowered {
  Program program;  // with the facts path, flops and peak_bytes
  double ns = 0;    // on one CPU thread or a whole GPU
};

struct Lowerings {
  Lowered plain;
  // With Syrk in place of Matmul, if any step is a matrix times its own transpose.
  std::optional<Lowered> symmetric{};
};

// Searches for a path, arranges it and schedules its calls. Refuses what passes the op's
// memory_limit.
Lowerings lower(Contraction contraction, const Einsum& op, Device::Kind kind);

}  // namespace accy::einsum
