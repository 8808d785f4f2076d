// Plans in memory. Each thread has a small cache of its own in front of the runtime's map, so a
// warm call takes no lock and writes to no shared cache line. Both are bounded.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/dispatch/plan_key.hpp"
#include "runtime/plan/executable.hpp"
#include "support/process.hpp"

namespace accy {

// A plan of `run`'s, whose executable a background job may replace with a better one.
class CachedPlan {
 public:
  CachedPlan(PlanKey plan_key, Executable first)
      : key(std::move(plan_key)), first_{std::move(first), nullptr} {}
  ~CachedPlan();

  // The newest for which the caller's workspace is large enough, or else the first.
  const Executable& executable(const Workspace& given) const {
    const Version* version = newest_.load(std::memory_order_acquire);
    while (given.data != nullptr && version->older != nullptr &&
           given.bytes < version->executable.workspace_bytes()) {
      version = version->older;
    }
    return version->executable;
  }

  // Any number of times, from any thread. Calls take no lock and may still be running an older
  // executable, so those last as long as the plan.
  void replace(Executable better) const;

  const PlanKey key;

 private:
  struct Version {
    Executable executable;
    const Version* older;
  };

  mutable std::atomic<const Version*> newest_{&first_};
  Version first_;
};

// One thread's recent plans, of all runtimes.
class ThreadPlans {
 public:
  // Works from static and thread-local destructors too.
  static ThreadPlans& mine();

  // Valid until this thread's next remember or forget.
  const CachedPlan* find(const Invocation& call) {
    // The cost of a call counts most in a loop over small problems, which needs no hash.
    if (latest_ != nullptr && latest_->key.matches(call)) return latest_;
    const std::uint64_t hash = call.hash();
    for (const Slot& slot : sets_[hash % kSets]) {
      if (slot.hash == hash && slot.plan && slot.plan->key.matches(call)) {
        return latest_ = slot.plan.get();
      }
    }
    return nullptr;
  }
  void remember(std::shared_ptr<const CachedPlan> plan);
  // Drops what the calling thread holds of that runtime.
  static void forget(std::uint64_t runtime);

 private:
  static constexpr std::size_t kSets = 128;
  static constexpr std::size_t kWays = 4;

  struct Slot {
    std::uint64_t hash = 0;
    std::shared_ptr<const CachedPlan> plan;
  };

  std::array<std::array<Slot, kWays>, kSets> sets_;
  const CachedPlan* latest_ = nullptr;  // one of those in the sets
};

// One runtime's plans, in two generations: when the young one is full, the old one is dropped, but
// for the plans that were used in the meantime.
class SharedPlans {
 public:
  static constexpr std::size_t kGeneration = 4096;

  std::shared_ptr<const CachedPlan> find(const Invocation& call);
  void insert(std::shared_ptr<const CachedPlan> plan);

 private:
  using Generation = std::unordered_multimap<std::uint64_t, std::shared_ptr<const CachedPlan>>;

  Mutex mutex_;
  Generation young_;
  Generation old_;
};

}  // namespace accy
