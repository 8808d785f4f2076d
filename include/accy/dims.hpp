#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

#include "accy/export.hpp"

namespace accy {

// A shape, strides or axes: 64-bit integers held by value, without allocation up to rank 8.
class ACCY_API Dims {
 public:
  // Lets one braced list mix integer types without narrowing.
  struct Integer {
    template <std::integral T>
    constexpr Integer(T number) : value(static_cast<std::int64_t>(number)) {}
    std::int64_t value;
  };
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<Integer> list) {
    for (const Integer item : list) push_back(item.value);
  }
  template <class Range>
    requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<Range&>()))>> &&
             (!std::same_as<std::remove_cvref_t<Range>, Dims>)
  Dims(Range&& range) {
    for (const auto item : range) push_back(static_cast<std::int64_t>(item));
  }
  Dims(const Dims& other) : size_(other.size_), local_(other.local_) {
    if (other.heap_ != nullptr) spill(other.heap_);
  }
  Dims(Dims&& other) noexcept { swap(other); }
  Dims& operator=(Dims other) noexcept {
    swap(other);
    return *this;
  }
  ~Dims() { delete[] heap_; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* data() { return heap_ != nullptr ? heap_ : local_.items; }
  const std::int64_t* data() const { return heap_ != nullptr ? heap_ : local_.items; }
  std::int64_t* begin() { return data(); }
  std::int64_t* end() { return data() + size_; }
  const std::int64_t* begin() const { return data(); }
  const std::int64_t* end() const { return data() + size_; }
  std::int64_t& operator[](std::size_t index) { return data()[index]; }
  std::int64_t operator[](std::size_t index) const { return data()[index]; }

  void push_back(std::int64_t value) {
    if (size_ >= kLocal && (size_ & (size_ - 1)) == 0) spill(data());
    data()[size_++] = value;
  }

  friend bool operator==(const Dims& left, const Dims& right) {
    if (left.size_ != right.size_) return false;
    for (std::size_t i = 0; i < left.size_; ++i) {
      if (left[i] != right[i]) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t kLocal = 8;
  struct Local {
    std::int64_t items[kLocal];
  };

  // Copies `size_` items to a heap block with room up to the next power of two.
  void spill(const std::int64_t* items);
  void swap(Dims& other) noexcept {
    std::swap(size_, other.size_);
    std::swap(heap_, other.heap_);
    std::swap(local_, other.local_);
  }

  std::size_t size_ = 0;
  std::int64_t* heap_ = nullptr;
  Local local_{};
};

// "[2, 3]".
ACCY_API std::string to_string(const Dims& dims);

}  // namespace accy
