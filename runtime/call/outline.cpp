#include "runtime/call/outline.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "runtime/call/field_text.hpp"

namespace accy {
namespace {

constexpr double kMostElements = 0x1p40;

Outline::Axes axes_in_memory_order(const Layout& layout) {
  const auto extent = [&](int axis) { return std::max<Index>(layout.shape[axis], 1); };
  Outline::Axes axes;
  Index row_major = 1;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    // NumPy gives no stride to an axis that None has added, nor to any of an empty array.
    const bool is_unset = layout.strides[axis] == 0 && (extent(axis) == 1 || layout.size() == 0);
    axes.push_back({.number = axis, .stride = is_unset ? row_major : layout.strides[axis]});
    row_major = std::max<Index>(std::abs(axes.back().stride), 1) * extent(axis);
  }
  // Of two axes with one stride, the inner has extent 1.
  const std::optional<int> blocks = is_quantized(layout.dtype) ? layout.block_axis() : std::nullopt;
  std::ranges::stable_sort(axes, {}, [&](const Outline::Axis& axis) {
    return std::tuple(axis.number != blocks, std::abs(axis.stride), extent(axis.number) > 1);
  });
  Index span = 1;
  for (Outline::Axis& axis : axes) {
    if (axis.stride == 0) continue;
    axis.padded = std::abs(axis.stride) != span;
    span = std::abs(axis.stride) * extent(axis.number);
  }
  return axes;
}

// False if it would be too large.
bool lay_out(Layout& layout, const Outline::Axes& axes, Index skew) {
  constexpr Index kKept = Outline::kKeptMultiple;
  const Index block = type_info(layout.dtype).block_elements;
  Index span = 1;
  bool is_innermost = true;
  for (const Outline::Axis& axis : axes) {
    if (axis.stride == 0) continue;
    const Index old = std::abs(axis.stride);
    Index stride = span;
    if (axis.padded && is_innermost) {
      stride = old;
    } else if (axis.padded) {
      stride = round_up(span + kKept + 1 + ((old + skew - span - 1) & (kKept - 1)), block);
    }
    const Index extent = std::max<Index>(layout.shape[axis.number], 1);
    if (double(stride) * double(extent) > kMostElements) return false;
    layout.strides[axis.number] = axis.stride < 0 ? -stride : stride;
    span = stride * extent;
    is_innermost = false;
  }
  double elements = 1;
  for (const Index extent : layout.shape) elements *= double(std::max<Index>(extent, 1));
  return elements <= kMostElements;
}

}  // namespace

Outline::Outline(Signature signature) : call(std::move(signature)) {
  const std::vector<Dims> names = call.family->labels(call.op.view(), call.layouts());
  labelled = names.size();
  std::map<Index, int> numbers;
  for (std::size_t t = 0; t < call.operands.size(); ++t) {
    const Layout& layout = call.operands[t];
    Axes& axes = tensors.emplace_back(axes_in_memory_order(layout));
    if (t >= labelled) continue;
    for (Axis& axis : axes) {
      if (names[t][axis.number] == kUnitLabel) continue;
      axis.label = numbers.try_emplace(names[t][axis.number], int(numbers.size())).first->second;
      labels.resize(numbers.size());
      const Index extent = layout.shape[axis.number];
      if (extent != 1) labels[axis.label].extent = extent;
    }
    if (!is_quantized(layout.dtype)) continue;
    Index& multiple = labels[axes.front().label].multiple;
    multiple = std::max<Index>(multiple, type_info(layout.dtype).block_elements);
  }
  for (std::size_t t = 0; t < labelled; ++t) {
    for (Axis& axis : tensors[t]) {
      const Index extent = call.operands[t].shape[axis.number];
      if (axis.label != kNoLabel && extent != labels[axis.label].extent) axis.label = kNoLabel;
    }
  }

  const Family::Info& info = call.family->info();
  if (info.size_field.empty()) return;
  size_field =
      std::ranges::find(info.fields, info.size_field, &FieldInfo::name) - info.fields.begin();
  labels.push_back({std::get<Index>(call.op.view().fields[*size_field])});
}

std::vector<Outline> Outline::readings_of(Signature signature) {
  std::vector<Outline> readings{Outline(signature)};
  for (Operand& operand : signature.operands) {
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if (operand.shape[axis] == 1 && operand.strides[axis] == 1) operand.strides[axis] = 0;
    }
  }
  Outline row_major(std::move(signature));
  if (row_major.text() != readings.front().text()) readings.push_back(std::move(row_major));
  return readings;
}

std::vector<Index> Outline::extents() const {
  std::vector<Index> all;
  all.reserve(labels.size());
  for (const Label& label : labels) all.push_back(label.extent);
  return all;
}

std::optional<Signature> Outline::at(const std::vector<Index>& extents, const DeviceInfo& device,
                                     Index skew) const try {
  for (std::size_t label = 0; label < labels.size(); ++label) {
    if (extents[label] % labels[label].multiple != 0) return std::nullopt;
  }
  OwnedOp op = call.op;
  if (size_field) op.set(*size_field, extents.back());
  std::vector<Layout> layouts = call.layouts();
  for (std::size_t t = 0; t < labelled; ++t) {
    for (const Axis& axis : tensors[t]) {
      if (axis.label != kNoLabel) layouts[t].shape[axis.number] = extents[axis.label];
    }
    if (!lay_out(layouts[t], tensors[t], skew)) return std::nullopt;
  }
  if (labelled < layouts.size()) {
    const std::vector<Layout> outputs = call.family->outputs(
        op.view(), std::span(layouts).first(labelled), layouts[labelled].dtype);
    for (std::size_t t = labelled; t < layouts.size(); ++t) {
      // A count may be of any rank.
      const Dims& shape = outputs[t - labelled].shape;
      if (!shape.empty()) layouts[t].shape = shape;
      if (!lay_out(layouts[t], tensors[t], skew)) return std::nullopt;
    }
  }

  Signature resized = Signature::of_layouts(*call.family, op.view(), layouts, device);
  resized.overlapped_inputs = call.overlapped_inputs;
  resized.exact_sizes = call.exact_sizes;
  resized.terms = call.terms;
  for (int t = 0; t < std::ssize(layouts); ++t) {
    const Operand& old = call.operands[t];
    resized.operands[t].alignment = old.alignment;
    if (old.twin_of >= 0 && resized.could_be_twin(t)) resized.operands[t].twin_of = old.twin_of;
    if (old.in_place() && !resized.try_in_place(old.in_place_of, t)) return std::nullopt;
  }
  return resized;
} catch (const Error& error) {
  if (error.code() == ErrorCode::out_of_memory) throw;
  return std::nullopt;
}

std::string Outline::text() const {
  const Family::Info& info = call.family->info();
  std::string text(info.name);
  for (std::size_t field = 0; field < info.fields.size(); ++field) {
    if (field == size_field) continue;
    const FieldValue& value = call.op.view().fields[field];
    const auto* scalar = std::get_if<Scalar>(&value);
    text += formatted(" {:?}", scalar != nullptr ? std::to_string(int(classify(*scalar)))
                                                 : field_text(info.fields[field], value));
  }
  for (int t = 0; t < std::ssize(tensors); ++t) {
    const Operand& operand = call.operands[t];
    text += formatted("; {} {} {} {}", operand.dtype, operand.in_place_of, operand.twin_of,
                      std::ranges::count(call.overlapped_inputs, t));
    for (const Axis& axis : tensors[t]) {
      text += formatted(" {}:{}{}{}", axis.number, axis.label,
                        axis.stride == 0 ? '0' : "+-"[axis.stride < 0], axis.padded ? "p" : "");
    }
  }
  return text;
}

}  // namespace accy
