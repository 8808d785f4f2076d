// What the problems of matmul and syrk share.
#pragma once

#include <limits>
#include <type_traits>

#include "tools/bench/data.hpp"
#include "tools/bench/peers/blas.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

template <class T>
Array<T> random_factor(Index count, Random& random) {
  std::uniform_real_distribution<float> unit(-1, 1);
  return {count, [&] { return T(unit(random) * (std::is_integral_v<T> ? 127.0F : 1.0F)); }};
}

// Whether two results of sums of k such products match. Rounding errors of random terms mostly
// cancel, so the tolerance is far inside the contract's bound.
template <class Mine, class Theirs>
std::function<bool()> sums_agree(const Array<Mine>& mine, const Array<Theirs>& theirs, Index k) {
  const double tolerance =
      std::is_integral_v<Mine> ? 0 : 4.0 * double(k + 4) * std::numeric_limits<Theirs>::epsilon();
  return [=] {
    return std::ranges::equal(mine, theirs, [&](double x, double y) {
      return std::abs(x - y) <= tolerance * (1 + std::abs(y) / 100);
    });
  };
}

// Runs one(i) for each matrix of a batch. A lone matrix gets the library's own threads; in a batch
// they do better on separate matrices than inside each.
template <class One>
std::function<void()> each_matrix(const Blas& blas, Index batch, int threads, One one) {
  if (!blas.installed()) return {};
  if (batch == 1) {
    blas.set_threads(threads);
    return [one] { one(0); };
  }
  return [&blas, batch, one] {
    blas.set_threads(1);
    in_parallel(batch, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) one(i);
    });
  };
}

}  // namespace accy::bench
