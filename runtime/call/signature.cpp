#include "runtime/call/signature.hpp"

#include <algorithm>

#include "runtime/call/field_text.hpp"
#include "runtime/call/overlap.hpp"
#include "runtime/call/placement.hpp"

namespace accy {
namespace {

// The stride of an axis of size 1 is never used.
bool same_view(const Layout& a, const Layout& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

void check_enumerations(const Family::Info& info, OpView op) {
  for (std::size_t i = 0; i < info.fields.size(); ++i) {
    const FieldInfo& field = info.fields[i];
    if (field.choices.empty()) continue;
    const Index value = std::get<Index>(op.fields[i]);
    if (value < 0 || value >= std::ssize(field.choices)) {
      refuse("{} is {}, which is none of {}", field.name, value,
             joined({field.choices.begin(), field.choices.end()}));
    }
  }
}

}  // namespace

Signature Signature::of_layouts(const Family& family, OpView op, std::span<const Layout> layouts,
                                const DeviceInfo& device) {
  if (layouts.size() > kMaxTensors) {
    refuse("{} tensors are past the limit of {}", layouts.size(), kMaxTensors);
  }
  check_enumerations(family.info(), op);
  Signature signature;
  signature.family = &family;
  signature.op = OwnedOp(op);
  signature.roles = family.roles(op, layouts.size());
  signature.operands.reserve(layouts.size());
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const Role& role = signature.roles[i];
    if (role.is_output() && is_quantized(layouts[i].dtype)) {
      refuse("the output {} is {}, but an output cannot be quantised", role.name, layouts[i]);
    }
    expect_kinds(role.name, layouts[i], family.info().kinds);
  }
  family.check(op, layouts);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const Role& role = signature.roles[i];
    if (role.is_output() && overlaps_itself(layouts[i])) {
      refuse("the output {} overlaps itself: it is {}", role.name, layouts[i]);
    }
    signature.operands.push_back(
        {layouts[i], role.name, alignment_class(0, layouts[i].dtype, device.useful_alignment)});
  }
  return signature;
}

Signature Signature::of_tensors(const Family& family, OpView op, std::span<const Tensor> tensors,
                                const DeviceInfo& device) {
  std::vector<Layout> layouts;
  layouts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) layouts.push_back(Layout::of(tensor));
  Signature signature = of_layouts(family, op, layouts, device);

  const int count = static_cast<int>(tensors.size());
  for (int i = 0; i < count; ++i) {
    const Footprint footprint = Footprint::of(tensors[i]);
    const Role& role = signature.roles[i];
    signature.operands[i].alignment =
        alignment_class(footprint.origin, tensors[i].dtype(), device.useful_alignment);
    if (role.access == Role::Access::unused) continue;
    if (signature.could_be_twin(i) && footprint.origin != 0 &&
        tensors[role.twin_of].data() == tensors[i].data()) {
      signature.operands[i].twin_of = role.twin_of;
    }
    bool overlapped = false;
    for (int output = i + 1; output < count; ++output) {
      if (!signature.roles[output].is_output()) continue;
      const OverlapClass overlap = overlap_class(footprint, Footprint::of(tensors[output]));
      if (overlap == OverlapClass::apart) continue;
      if (role.is_output()) {
        signature.crossing_outputs.emplace_back(i, output);
      } else if (overlap != OverlapClass::same_origin || !signature.try_in_place(i, output)) {
        overlapped = true;
      }
    }
    if (overlapped) signature.overlapped_inputs.push_back(i);
  }
  return signature;
}

bool Signature::try_in_place(int input, int output) {
  if (!roles[output].may_overwrite(input) || !same_view(operands[input], operands[output])) {
    return false;
  }
  operands[output].in_place_of = input;
  return true;
}

bool Signature::could_be_twin(int input) const {
  if (roles[input].twin_of < 0) return false;
  const Operand& first = operands[roles[input].twin_of];
  const Operand& second = operands[input];
  return first.dtype == second.dtype && first.reach().begin == second.reach().begin &&
         first.reach().end == second.reach().end;
}

bool Signature::writes_nothing() const {
  for (std::size_t i = 0; i < roles.size(); ++i) {
    if (roles[i].is_output() && operands[i].size() != 0) return false;
  }
  return true;
}

void Signature::check_addresses(std::span<const Tensor> tensors, Nulls nulls) const {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const Role& role = roles[i];
    if (role.is_output() && !tensor.writable()) {
      refuse("the output {} is a view of const data", role.name);
    }
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
    const bool aligned = (address & (alignment_of(tensor.dtype()) - 1)) == 0;
    if (aligned && (address != 0 || nulls == Nulls::accepted)) continue;
    if (role.access == Role::Access::unused || tensor.size() == 0) continue;
    if (address == 0) refuse("{} is {}, but its pointer is null", role.name, Layout::of(tensor));
    refuse("{} is at address {:#x}, which is not aligned to the {} bytes of its {} elements",
           role.name, address, alignment_of(tensor.dtype()), tensor.dtype());
  }
  for (const auto& [first, second] : crossing_outputs) {
    if (share_memory(tensors[first], tensors[second])) {
      refuse("the outputs {} and {} overlap", roles[first].name, roles[second].name);
    }
  }
}

std::string to_string(const Signature& signature) {
  const Family::Info& info = signature.family->info();
  const OpView op = signature.op.view();
  std::vector<std::string> fields;
  for (std::size_t i = 0; i < info.fields.size(); ++i) {
    std::string value = field_text(info.fields[i], op.fields[i]);
    if (value == field_text(info.fields[i], info.fields[i].default_value)) continue;
    if (const auto* list = std::get_if<Integers>(&op.fields[i])) value = to_string(Dims(*list));
    if (std::holds_alternative<std::string_view>(op.fields[i])) value = in_quotes(value);
    fields.push_back(formatted("{}={}", info.fields[i].name, value));
  }
  std::vector<std::string> operands;
  operands.reserve(signature.operands.size());
  for (const Operand& operand : signature.operands) {
    operands.push_back(formatted("{}: {}{}", operand.name, static_cast<const Layout&>(operand),
                                 operand.in_place() ? " in place" : ""));
  }
  return formatted("{}{} {}", info.name, fields.empty() ? "" : formatted("({})", joined(fields)),
                   joined(operands));
}

std::vector<Layout> infer_outputs(const Family& family, OpView op, std::span<const Layout> inputs,
                                  std::optional<DType> dtype) {
  const Kinds kinds = family.info().kinds;
  for (const Layout& input : inputs) expect_kinds("an input", input, kinds);
  if (dtype && is_quantized(*dtype)) {
    refuse("the type {} is asked for, but an output cannot be quantised", *dtype);
  }
  if (dtype && !kinds.accepts(*dtype)) {
    refuse("the output cannot be {}: its type must be one of {}", *dtype, to_string(kinds));
  }
  return family.outputs(op, inputs, dtype);
}

const Family& find_family(std::span<const Family* const> families, std::string_view name) {
  for (const Family* family : families) {
    if (family->info().name == name) return *family;
  }
  std::vector<std::string> names;
  names.reserve(families.size());
  for (const Family* family : families) names.emplace_back(family->info().name);
  refuse("there is no op {}; the ops are {}", in_quotes(name), joined(names));
}

}  // namespace accy
