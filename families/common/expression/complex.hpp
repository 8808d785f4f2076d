// Complex arithmetic, spelt out in real nodes. So later stages, and kernels, need none of their
// own.
#pragma once

#include "families/common/expression/builder.hpp"

namespace accy::expression {

// A number as nodes of one floating type. A real number has no imaginary part, not even 0: that
// would make NaN of its product with an infinite part.
struct PartNodes {
  int real = 0;
  std::optional<int> imag{};
};

// The operator's result, for operands of which one at least is complex. Empty if it has no meaning
// for them, or accy lacks it.
std::optional<PartNodes> apply_to_complex(Builder& build, Type part, Code code,
                                          std::span<const PartNodes> operands);

}  // namespace accy::expression
