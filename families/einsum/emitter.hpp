// From a path to calls of Matmul, Syrk, Map, Reduce and Copy, in loops if labels are sliced.
#pragma once

#include "families/einsum/arrangement.hpp"

namespace accy::einsum {

// All that is chosen about a contraction of two operands or more.
struct Recipe {
  Path path{};
  Dims extents{};  // of each label in a slice: its size, unless it is sliced
  Aim aim = Aim::speed;
  Index alignment = 1;  // of intermediates
  bool takes_syrk = false;
};

struct Emitted {
  struct Buffer {
    Labels labels;
    double bytes;
  };

  Program program{};
  double ns = 0;  // on one CPU thread or a whole GPU
  bool has_syrk = false;
  std::vector<Buffer> buffers{};  // the temporaries of the slices of full size
};

Emitted emit_products(const Contraction& contraction, const Recipe& recipe, Device::Kind kind);
Emitted emit_one_operand(const Contraction& contraction, Device::Kind kind);
// For a sum of no terms.
Emitted emit_zeros(const Contraction& contraction, Device::Kind kind);

}  // namespace accy::einsum
