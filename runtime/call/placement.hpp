// All that a plan may depend on of its tensors' addresses. These run on every call.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/family/layout.hpp"

namespace accy {

// A null pointer, which only prepare accepts, counts as fully aligned and apart from all others.

inline int alignment_class(std::uintptr_t address, DType dtype, int useful_alignment) {
  const std::uintptr_t bits =
      address | std::max<std::uintptr_t>(useful_alignment, alignment_of(dtype));
  return static_cast<int>(bits & (0 - bits));
}

// The addresses from a tensor's lowest byte to its highest.
struct Footprint {
  std::uintptr_t origin;
  std::uintptr_t begin;
  std::uintptr_t end;

  static Footprint of(const Tensor& tensor) {
    const auto origin = reinterpret_cast<std::uintptr_t>(tensor.data());
    const Reach reach = reach_of(tensor.dtype(), tensor.shape(), tensor.strides());
    if (origin == 0 || reach.bytes() == 0) return {0, 0, 0};
    return {origin, origin + reach.begin, origin + reach.end};
  }
};

enum class OverlapClass { apart, same_origin, crossing };

inline OverlapClass overlap_class(const Footprint& a, const Footprint& b) {
  if (a.end <= b.begin || b.end <= a.begin) return OverlapClass::apart;
  return a.origin == b.origin ? OverlapClass::same_origin : OverlapClass::crossing;
}

}  // namespace accy
