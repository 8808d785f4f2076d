#include "runtime/dispatch/plan_key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/placement.hpp"
#include "runtime/scoped_pins.hpp"

namespace accy {

// Every part of variable length follows its count, so no two calls make the same words.

inline void PlanKey::add(std::string_view text) {
  std::uint64_t* words = extend(1 + (text.size() + 7) / 8);
  *words++ = text.size();
  for (; text.size() >= 8; text.remove_prefix(8)) std::memcpy(words++, text.data(), 8);
  if (text.empty()) return;
  std::uint64_t tail = 0;
  for (const char c : text) tail = tail << 8 | static_cast<std::uint8_t>(c);
  *words = tail;
}

void PlanKey::assign(std::uint64_t runtime, OpView op, std::span<const Tensor> tensors,
                     const Policy& policy, int useful_alignment) {
  const std::span<const ActivePin> pins = active_pins();
  const Device device = tensors[0].device();
  size_ = 0;
  add(runtime);
  add(pins.size() << 32 | op.fields.size() << 24 | tensors.size() << 16 |
      std::uint64_t(device.index()) << 8 | std::uint64_t(device.kind()) << 2 |
      std::uint64_t{policy.kernel_is_wish} << 1 | std::uint64_t{policy.deterministic});
  add(op.name);
  add(policy.kernel);
  for (const ActivePin& pin : pins) {
    add(pin.family);
    add(pin.kernel);
  }
  for (const FieldValue& field : op.fields) {
    if (const auto* text = std::get_if<std::string_view>(&field)) {
      add(*text);
    } else if (const auto* scalar = std::get_if<Scalar>(&field)) {
      add(static_cast<std::uint64_t>(classify(*scalar)));
    } else if (const auto* flag = std::get_if<bool>(&field)) {
      add(std::uint64_t{*flag});
    } else if (const auto* list = std::get_if<Integers>(&field)) {
      add(std::uint64_t{list->size()});
      for (const Index item : *list) add(static_cast<std::uint64_t>(item));
    } else {
      add(static_cast<std::uint64_t>(std::get<Index>(field)));
    }
  }

  Footprint footprints[kMaxTensors];
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    footprints[i] = Footprint::of(tensor);
    const std::uint64_t rank = tensor.rank();
    const std::uint64_t alignment =
        alignment_class(footprints[i].origin, tensor.dtype(), useful_alignment);
    std::uint64_t* words = extend(1 + 2 * rank);
    *words++ = alignment << 16 | rank << 8 | static_cast<std::uint64_t>(tensor.dtype());
    for (std::size_t axis = 0; axis < rank; ++axis) {
      *words++ = tensor.shape()[axis];
      *words++ = tensor.strides()[axis];
    }
  }
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const OverlapClass overlap = overlap_class(footprints[i], footprints[j]);
      if (overlap != OverlapClass::apart) add(i << 16 | j << 8 | std::uint64_t(overlap));
    }
  }
  hash_ = XXH3_64bits(words_.data(), size_ * sizeof(std::uint64_t));
}

PlanKey PlanKey::compact() const {
  PlanKey copy;
  copy.words_.assign(words().begin(), words().end());
  copy.size_ = size_;
  copy.hash_ = hash_;
  return copy;
}

}  // namespace accy
