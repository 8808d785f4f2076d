// One parallel loop. Each thread claims tasks from a share of its own, and then from the others'.
// So one that comes late just finds less to do, and otherwise data stays in the cache of the core
// that had it in the last call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "support/float_mode.hpp"

namespace accy::jit_cpu {

class Loop {
 public:
  using Body = void (*)(void* context, std::int64_t task);

  Loop(std::int64_t tasks, int threads, Body body, void* context)
      : tasks_(tasks),
        width_(static_cast<int>(std::min<std::int64_t>(tasks, threads))),
        share_count_(std::min(width_, kMostShares)),
        batch_(std::max<std::int64_t>(1, tasks / (width_ * kClaimsPerThread))),
        body_(body),
        context_(context) {
    for (int share = 0; share < share_count_; ++share) shares_[share].next = start_of(share);
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  // How many threads it can keep busy.
  int width() const { return width_; }
  const void* context() const { return context_; }

  // Fetches what that thread will read first. The loop may be null, or have ended.
  static void prefetch(const Loop* loop, int thread) {
    if (loop == nullptr) return;
    __builtin_prefetch(loop);
    __builtin_prefetch(&loop->shares_[0]);
    __builtin_prefetch(&loop->shares_[thread % kMostShares]);
  }

  // Runs tasks until none is left to claim.
  void drain(int thread) {
    // Workers keep whatever mode the application had when they started.
    const DefaultFloatMode mode;
    for (int i = 0; i < share_count_; ++i) drain_share((thread + i) % share_count_);
  }

 private:
  static constexpr int kMostShares = 64;
  // Beyond this many tasks for each thread they are claimed in batches, to limit contention.
  static constexpr std::int64_t kClaimsPerThread = 64;

  struct alignas(64) Share {
    std::int64_t next;
  };

  std::int64_t start_of(int share) const { return tasks_ * share / share_count_; }

  void drain_share(int share) {
    const std::int64_t end = start_of(share + 1);
    const std::atomic_ref next(shares_[share].next);
    // Only reading a finished share leaves its line in every cache.
    while (next.load(std::memory_order_relaxed) < end) {
      const std::int64_t first = next.fetch_add(batch_, std::memory_order_relaxed);
      const std::int64_t last = std::min(first + batch_, end);
      for (std::int64_t task = first; task < last; ++task) body_(context_, task);
    }
  }

  std::int64_t tasks_;
  int width_;
  int share_count_;
  std::int64_t batch_;
  Body body_;
  void* context_;
  Share shares_[kMostShares];
};

}  // namespace accy::jit_cpu
