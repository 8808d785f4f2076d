#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/planner.hpp"

namespace accy {

// Everything that a plan depends on, as words. Its storage is reused, so building one allocates
// nothing once a thread is warm.
class PlanKey {
 public:
  // There are from 1 to kMaxTensors tensors, on one device.
  void assign(std::uint64_t runtime, OpView op, std::span<const Tensor> tensors,
              const Policy& policy, int useful_alignment);

  std::span<const std::uint64_t> words() const { return {words_.data(), size_}; }
  std::uint64_t runtime() const { return words_[0]; }
  std::uint64_t hash() const { return hash_; }

  bool operator==(const PlanKey& other) const {
    return hash_ == other.hash_ && size_ == other.size_ &&
           std::memcmp(words_.data(), other.words_.data(), size_ * sizeof(std::uint64_t)) == 0;
  }

  // A copy with no spare room.
  PlanKey compact() const;

 private:
  std::uint64_t* extend(std::size_t count) {
    if (size_ + count > words_.size()) [[unlikely]] {
      words_.resize(2 * (size_ + count));
    }
    size_ += count;
    return words_.data() + size_ - count;
  }
  void add(std::uint64_t word) { *extend(1) = word; }
  void add(std::string_view text);

  std::vector<std::uint64_t> words_;
  std::size_t size_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace accy
