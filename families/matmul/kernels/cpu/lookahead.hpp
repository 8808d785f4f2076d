// Fetching what will be needed soon, so that memory works while the tiles do.
#pragma once

#include "families/common/kernels/cpu_vector.hpp"
#include "families/matmul/kernels/product.hpp"

// Prefetching never faults, so the address may lie beyond the tensor.
ACCY_FN void prefetch(const void* base, Index bytes = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(base) + bytes), 0, 2);
}

// From one product to the next, in elements, but for where an outer batch axis steps.
ACCY_FN Index batch_stride(const Args& args, int tensor) {
  constexpr int kRank = sizeof(args.batches.sizes) / sizeof(Index);
  return args.batches.strides[tensor][kRank - 1];
}

// Goes through a block one cache line at a time. The block is `runs` contiguous runs, `stride`
// bytes apart. At its end it stays on the last run.
class Lookahead {
 public:
  ACCY_FN Lookahead(const void* start, Index run_bytes, Index runs, Index stride)
      : at_(reinterpret_cast<u64>(start)),
        run_end_(at_ + run_bytes),
        run_bytes_(run_bytes),
        stride_(stride),
        runs_(runs) {}

  // Nothing. It idles on `cached`, since a prefetch of an unmapped address walks the page tables.
  ACCY_FN static Lookahead none(const void* cached) { return {cached, 0, 0, 0}; }

  template <Order Contiguous, class In>
  ACCY_FN static Lookahead over(const Factor<Contiguous, In>& factor, Index outers, Index depth) {
    constexpr int kParts = kPartsIn<Contiguous>;
    const void* const start = address_of(factor.data);
    if (Contiguous == Order::strided || Contiguous == Order::strided_pairs) return none(start);
    if (Contiguous == Order::along_outer) {
      return {start, bytes_for<In>(outers), depth, bytes_for<In>(factor.depth_stride())};
    }
    return {start, bytes_for<In>(depth * kParts), outers / kParts,
            bytes_for<In>(factor.outer_stride() * kParts)};
  }

  ACCY_FN bool done() const { return runs_ <= 0; }
  ACCY_FN Index lines() const { return runs_ * ceil_div(run_bytes_, kCacheLine); }
  ACCY_FN void advance() {
    prefetch(nullptr, at_);
    at_ += kCacheLine;
    if (at_ < run_end_) [[likely]]
      return;
    if (--runs_ > 0) run_end_ += stride_;
    at_ = run_end_ - run_bytes_;
  }

 private:
  u64 at_;
  u64 run_end_;
  Index run_bytes_;
  Index stride_;
  Index runs_;
};
