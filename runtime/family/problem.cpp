#include "runtime/family/problem.hpp"

#include <algorithm>

namespace accy {

void Request::stage(int operand, const Layout& layout) {
  Operand& staged = operands.at(operand);
  static_cast<Layout&>(staged) = layout;
  staged.alignment = std::max<int>(device.useful_alignment, alignment_of(layout.dtype));
  staged.staged = true;
  for (Operand& other : operands) {
    if (&other == &staged || other.in_place_of == operand) other.in_place_of = -1;
    if (&other == &staged || other.twin_of == operand) other.twin_of = -1;
  }
}

}  // namespace accy
