#include "runtime/plan/lower.hpp"

#include <algorithm>

#include "accy/ops/copy.hpp"
#include "runtime/call/placement.hpp"

namespace accy {
namespace {

Call copy_call(Call::View from, Call::View to) {
  if (is_quantized(to.layout.dtype)) {
    for (Layout* layout : {&from.layout, &to.layout}) *layout = layout->as_bytes();
  }
  // A broadcast axis that stays one is copied once.
  const int added_axes = to.layout.rank() - from.layout.rank();
  for (int axis = 0; axis < to.layout.rank(); ++axis) {
    if (to.layout.strides[axis] != 0 || to.layout.shape[axis] <= 1) continue;
    to.layout.shape[axis] = 1;
    if (axis >= added_axes) from.layout.shape[axis - added_axes] = 1;
  }
  return {Copy{}, {std::move(from), std::move(to)}};
}

Signature inner_signature(const Family& family, const Call& call, const Signature& outer,
                          const DeviceInfo& device) {
  std::vector<Layout> layouts;
  layouts.reserve(call.tensors.size());
  for (const Call::View& tensor : call.tensors) layouts.push_back(tensor.layout);
  Signature inner = Signature::of_layouts(family, call.op.view(), layouts, device);
  inner.exact_sizes = outer.exact_sizes;
  inner.terms = call.terms;

  const auto origin = [&](const BufferRef& buffer) {
    if (buffer.space == BufferRef::Space::scratch) return std::pair(-1, buffer.offset);
    const Operand& operand = outer.operands[buffer.operand];
    return std::pair(operand.in_place() ? operand.in_place_of : buffer.operand, buffer.offset);
  };
  for (int i = 0; i < static_cast<int>(layouts.size()); ++i) {
    const BufferRef& buffer = call.tensors[i].buffer;
    const int base = buffer.space == BufferRef::Space::scratch
                         ? static_cast<int>(kScratchAlignment)
                         : outer.operands[buffer.operand].alignment;
    inner.operands[i].alignment = alignment_class(base | buffer.offset | buffer.cursor.alignment,
                                                  layouts[i].dtype, device.useful_alignment);
    for (int input = 0; input < i; ++input) {
      if (origin(call.tensors[input].buffer) == origin(buffer)) inner.try_in_place(input, i);
    }
  }
  return inner;
}

}  // namespace

Program lower(const Analysis& analysis, const Candidate& candidate) {
  const Signature& signature = analysis.signature();
  const std::vector<Operand>& operands = analysis.operands();
  Program program = candidate.lower();
  if (std::ranges::none_of(operands, &Operand::staged)) return program;

  std::vector<BufferRef> places;
  std::vector<Step> copies_in;
  std::vector<Step> copies_out;
  for (int i = 0; i < static_cast<int>(operands.size()); ++i) {
    const Operand& operand = operands[i];
    places.push_back(operand.staged ? program.scratch(operand.reach().bytes())
                                    : BufferRef::of_operand(i));
    if (!operand.staged) continue;
    const Role& role = signature.roles[i];
    const Call::View original{BufferRef::of_operand(i), signature.operands[i]};
    const Call::View staged{places[i], operand};
    if (role.access == Role::Access::read || role.access == Role::Access::update) {
      copies_in.emplace_back(copy_call(original, staged));
    }
    if (role.is_output()) copies_out.emplace_back(copy_call(staged, original));
  }
  move_buffers(program, [&](BufferRef buffer) {
    if (buffer.space != BufferRef::Space::operand) return buffer;
    BufferRef moved = places[buffer.operand] + buffer.offset;
    moved.cursor = buffer.cursor;
    return moved;
  });
  program.steps.insert(program.steps.begin(), copies_in.begin(), copies_in.end());
  program.steps.insert(program.steps.end(), copies_out.begin(), copies_out.end());
  return program;
}

std::vector<Signature> inner_calls(const Context& context, const Analysis& analysis,
                                   const Program& program) {
  std::vector<Signature> signatures;
  for (const Step& step : program.steps) {
    if (const auto* call = std::get_if<Call>(&step)) {
      signatures.push_back(inner_signature(context.family(call->op.view().name), *call,
                                           analysis.signature(), analysis.device()));
    }
  }
  return signatures;
}

}  // namespace accy
