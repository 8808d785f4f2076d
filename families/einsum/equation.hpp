// NumPy's grammar, and its rules for shapes.
#pragma once

#include "runtime/family.hpp"

namespace accy::einsum {

// An equation bound to its operands' shapes. Labels are numbered from 0, and each axis that the
// ellipsis stands for has one too.
struct Equation {
  // Refuses bad text, and shapes that do not suit it.
  Equation(std::string_view text, std::span<const Layout> operands);

  Dims sizes;                // of each label. An operand's axis has that size, or 1
  std::vector<Dims> inputs;  // the label of each axis of each operand
  Dims output;

  Dims output_shape() const;
};

std::string operand_name(std::size_t operand);

}  // namespace accy::einsum
