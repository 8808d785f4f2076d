// What the ops that take a tensor of indices share. A negative index counts from the end.
#pragma once

#include "families/common/fold.hpp"

namespace accy {

// So that a kernel can read the operand as one run, in row-major order.
inline void stage_unless_contiguous(Request& request, int operand) {
  const Operand& list = request.operands[operand];
  const Walk order = Walk{list.shape, {list.strides}}.merged();
  if (order.count() == 1 || order.strides[0] == Dims{1}) return;
  request.stage(operand, Layout::row_major(list.dtype, list.shape));
}

// Refuses the first of these host values that lies outside that axis of the named tensor.
inline void check_indices(const Tensor& indices, std::string_view name, const Layout& indexed,
                          int axis) {
  const Index size = indexed.shape[axis];
  Index position = 0;
  for_each_index(indices.shape(), [&](const Dims& place) {
    const auto index = load_at(indices, place).as<Index>();
    if (index < -size || index >= size) {
      refuse_data("indices holds {} at position {}, but axis {} of {} has size {}", index, position,
                  axis, name, size);
    }
    ++position;
  });
}

}  // namespace accy
