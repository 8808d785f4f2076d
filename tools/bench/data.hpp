// What problems share to make their data and run their peers.
#pragma once

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <random>
#include <span>

#include "accy/accy.hpp"

namespace accy::bench {

using Index = std::int64_t;
using Random = std::mt19937_64;

// A size whose logarithm is uniform.
inline Index log_uniform(Random& random, Index least, Index most) {
  std::uniform_real_distribution<double> logarithm(std::log(least), std::log(most));
  return std::llround(std::exp(logarithm(random)));
}

// Elements that copies share. accy and its peers get memory of the same alignment and page size.
template <class T>
class Array : public std::span<T> {
 public:
  explicit Array(Index count) : Array(count, [] { return T{}; }) {}
  template <class Generator>
  Array(Index count, Generator next)
      : memory_(std::make_shared<Buffer>(empty(DType::u8, {count * sizeof(T)}))) {
    std::span<T>::operator=({static_cast<T*>(memory_->data()), static_cast<std::size_t>(count)});
    std::ranges::generate(*this, next);
  }

  Tensor shaped(const Dims& shape) const { return view(this->data(), shape); }

 private:
  std::shared_ptr<Buffer> memory_;
};

// Calls body(first, last) on parts of [0, count), with the threads that accy has.
template <class Body>
void in_parallel(Index count, const Body& body) {
  if (count == 1) return body(0, 1);
  tbb::parallel_for(
      tbb::blocked_range<Index>(0, count),
      [&](const tbb::blocked_range<Index>& part) { body(part.begin(), part.end()); },
      tbb::static_partitioner());
}

}  // namespace accy::bench
