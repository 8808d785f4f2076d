// OpenBLAS, BLIS and MKL side by side, each through its own CBLAS.
#pragma once

#include <cblas.h>

#include <functional>
#include <vector>

#include "tools/bench/cpu/contest.hpp"
#include "tools/bench/peers/library.hpp"

namespace accy::bench {

struct Blas : Library {
  using Library::Library;

  // A contender that runs `run` with that many of the library's own threads.
  template <class Run>
  Contender with_threads(int threads, const Run& run, std::function<bool()> agrees) const {
    const auto time = [=, this, timer = timed(run)](int runs) {
      set_threads(threads);
      return timer(runs);
    };
    return contender(time, std::move(agrees));
  }

  // One that runs one(i) for each matrix of a batch. A lone matrix gets the library's own threads;
  // in a batch they do better on separate matrices than inside each.
  template <class One>
  Contender for_each_matrix(Index batch, int threads, const One& one,
                            std::function<bool()> agrees) const {
    const auto all = [=] { in_parallel(batch, one); };
    return with_threads(batch == 1 ? threads : 1, all, std::move(agrees));
  }

  std::function<void(int)> set_threads;
};

// All three, installed or not, OpenBLAS first.
const std::vector<Blas>& blas_libraries();

}  // namespace accy::bench
