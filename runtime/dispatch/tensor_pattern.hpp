// The test that a warm call's tensors must pass, compiled from the call that was planned.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/call/placement.hpp"
#include "runtime/call/signature.hpp"

namespace accy {

// All that a plan asks of a call's tensors: their device, types, layouts, alignment and overlaps,
// and what Signature::check_addresses asks of each one. A warm call checks nothing else.
class TensorPattern {
 public:
  enum class Alignment {
    at_least,
    exact,  // better aligned tensors deserve a plan of their own
  };

  // The signature is that of these tensors, on a device with that useful alignment.
  TensorPattern(const Signature& signature, std::span<const Tensor> tensors, Alignment alignment,
                int useful_alignment);

  Device device() const { return device_; }

  [[gnu::always_inline]] bool matches(std::span<const Tensor> tensors) const {
    if (tensors.size() != expected_.size()) return false;
    const Expected* expected = expected_.data();
    const Axis* axis = axes_.data();
    for (const Tensor& tensor : tensors) {
      const std::uintptr_t address = address_of(tensor);
      if (tensor.dtype() != expected->dtype || tensor.device() != device_ ||
          tensor.shape().size() != expected->rank ||
          (address & expected->low_mask) != expected->low_bits ||
          address < expected->least_address || tensor.writable() < expected->written) {
        return false;
      }
      const Index* sizes = tensor.shape().data();
      const Index* strides = tensor.strides().data();
      const auto differs = [&](std::size_t i) __attribute__((always_inline)) {
        return (sizes[i] ^ axis[i].size) | (strides[i] ^ axis[i].stride);
      };
      if (expected->rank == 2) [[likely]] {
        if ((differs(0) | differs(1)) != 0) return false;
      } else {
        for (std::size_t i = 0; i < expected->rank; ++i) {
          if (differs(i) != 0) return false;
        }
      }
      axis += expected->rank;
      ++expected;
    }
    for (const Pair& pair : pairs_) {
      const std::uintptr_t distance =
          address_of(tensors[pair.second]) - address_of(tensors[pair.first]);
      if (pair.overlap_at(distance) != pair.overlap) return false;
    }
    return true;
  }

 private:
  struct Expected {
    DType dtype;
    bool written;
    std::size_t rank;
    std::uintptr_t low_mask = 0;
    std::uintptr_t low_bits = 0;
    std::uintptr_t least_address = 0;  // 1 unless it may be null
  };
  struct Axis {
    Index size;
    Index stride;
  };
  // Two tensors that are both used, the second as an output or a possible twin. They count as
  // overlapping at `distances` successive distances between addresses, from `least_distance` on.
  struct Pair {
    int first;
    int second;
    std::uintptr_t least_distance;
    std::uintptr_t distances;
    OverlapClass overlap;

    OverlapClass overlap_at(std::uintptr_t distance) const {
      if (distance - least_distance >= distances) return OverlapClass::apart;
      return distance == 0 ? OverlapClass::same_origin : OverlapClass::crossing;
    }
  };

  static std::uintptr_t address_of(const Tensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.data());
  }

  Device device_;
  std::vector<Expected> expected_;
  std::vector<Axis> axes_;  // of each tensor in turn
  std::vector<Pair> pairs_;
};

}  // namespace accy
