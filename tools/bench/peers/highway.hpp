// Highway's vectorised quicksort, in whichever version is installed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace accy::bench {

// hwy::uint128_t.
struct alignas(16) Wide128 {
  std::uint64_t low;
  std::uint64_t high;
};

// For uint32_t, uint64_t, float and Wide128. Throws if Highway is missing.
template <class T>
void vqsort(T* keys, std::size_t count, bool descending = false);

// Highway has vqselect from version 1.2 on.
bool has_vqselect();
// Moves the k first keys of the order to the front, in no order.
template <class T>
void vqselect(T* keys, std::size_t count, std::size_t k, bool descending = false);

}  // namespace accy::bench
