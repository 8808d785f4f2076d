// Highway's vectorised quicksort, in whichever version is installed. It has no C interface, so its
// functions are found by their mangled names.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {

// hwy::uint128_t.
struct alignas(16) Wide128 {
  std::uint64_t low;
  std::uint64_t high;
};

template <class T>
inline constexpr const char* kMangled = "NS_9uint128_tE";
template <>
inline constexpr const char* kMangled<std::uint32_t> = "j";
template <>
inline constexpr const char* kMangled<std::uint64_t> = "m";
template <>
inline constexpr const char* kMangled<float> = "f";

inline const Library& highway() {
  static const Library library("vqsort", {"libhwy_contrib.so.1"});
  return library;
}

// Through hwy::Sorter, the one interface that all versions have. In old ones it owns a buffer. The
// order is an empty tag, passed in no register.
template <class T, bool kDescending = false>
void vqsort(T* keys, std::size_t count) {
  static auto* const sort = highway().find<void(void* const*, T*, std::size_t)>(
      std::string("_ZNK3hwy6SorterclEP") + kMangled<T> +
      (kDescending ? "mNS_14SortDescendingE" : "mNS_13SortAscendingE"));
  if (sort == nullptr) throw std::runtime_error("Highway is not installed");
  thread_local void* const sorter = [] {
    void* buffer = nullptr;
    highway().find<void(void**)>("_ZN3hwy6SorterC1Ev")(&buffer);
    return buffer;
  }();
  sort(&sorter, keys, count);
}

// Moves the k largest keys to the front, in no order. Null before version 1.2.
inline auto* vqselect() {
  return highway().find<void(float* keys, std::size_t count, std::size_t k)>(
      "_ZN3hwy8VQSelectEPfmmNS_14SortDescendingE");
}

}  // namespace accy::bench
