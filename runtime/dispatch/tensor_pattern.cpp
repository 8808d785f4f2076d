#include "runtime/dispatch/tensor_pattern.hpp"

namespace accy {

TensorPattern::TensorPattern(const Signature& signature, std::span<const Tensor> tensors,
                             Alignment alignment, int useful_alignment)
    : device_(tensors[0].device()) {
  expected_.reserve(tensors.size());
  pairs_.reserve(tensors.size() - 1);
  std::size_t axes = 0;
  for (const Tensor& tensor : tensors) axes += tensor.rank();
  axes_.reserve(axes);
  const auto accessed = [&](int i) {
    return signature.roles[i].access != Role::Access::unused && signature.operands[i].size() != 0;
  };
  for (int i = 0; i < static_cast<int>(tensors.size()); ++i) {
    const Operand& operand = signature.operands[i];
    const bool written = signature.roles[i].is_output();
    Expected& expected =
        expected_.emplace_back(Expected{operand.dtype, written, operand.shape.size()});
    for (int axis = 0; axis < operand.rank(); ++axis) {
      axes_.push_back({operand.shape[axis], operand.strides[axis]});
    }
    if (!accessed(i)) continue;

    const bool capped = alignment == Alignment::exact && operand.alignment < useful_alignment;
    expected.low_bits = capped ? operand.alignment : 0;
    expected.low_mask = expected.low_bits | (operand.alignment - 1);
    expected.least_address = 1;
    // A plan for twins is wrong for others. The reverse is right, but may be slower.
    if (const bool twin = operand.twin_of >= 0;
        twin || (alignment == Alignment::exact && signature.could_be_twin(i))) {
      pairs_.push_back({signature.roles[i].twin_of, i, 0, 1,
                        twin ? OverlapClass::same_origin : OverlapClass::apart});
    }
    for (int earlier = 0; written && earlier < i; ++earlier) {
      if (!accessed(earlier)) continue;
      const Reach first = signature.operands[earlier].reach();
      const Reach second = operand.reach();
      pairs_.push_back({earlier, i, static_cast<std::uintptr_t>(first.begin - second.end + 1),
                        static_cast<std::uintptr_t>(first.bytes() + second.bytes() - 1),
                        overlap_class(Footprint::of(tensors[earlier]), Footprint::of(tensors[i]))});
    }
  }
}

}  // namespace accy
