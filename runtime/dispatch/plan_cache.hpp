// Plans in memory. Each thread has a small cache of its own in front of the runtime's map, so a
// warm call takes no lock and writes to no shared cache line. Both are bounded.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/dispatch/plan_key.hpp"
#include "runtime/executable.hpp"

namespace accy {

struct CachedPlan {
  PlanKey key;
  Executable executable;
};

// One thread's recent plans, of all runtimes.
class ThreadPlans {
 public:
  // Works from static and thread-local destructors too.
  static ThreadPlans& mine();

  // Where this thread builds its keys.
  PlanKey& key() { return key_; }

  // Valid until this thread's next remember or forget.
  const CachedPlan* find(const PlanKey& key) const {
    for (const Slot& slot : sets_[key.hash() % kSets]) {
      if (slot.hash == key.hash() && slot.plan && slot.plan->key == key) return slot.plan.get();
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

  PlanKey key_;
  std::array<std::array<Slot, kWays>, kSets> sets_;
};

// One runtime's plans, in two generations: when the young one is full, the old one is dropped, but
// for the plans that were used in the meantime.
class SharedPlans {
 public:
  static constexpr std::size_t kGeneration = 4096;

  std::shared_ptr<const CachedPlan> find(const PlanKey& key);
  void insert(std::shared_ptr<const CachedPlan> plan);

 private:
  // By hash. Of two keys that collide, the later replaces the earlier.
  using Generation = std::unordered_map<std::uint64_t, std::shared_ptr<const CachedPlan>>;

  std::mutex mutex_;
  Generation young_;
  Generation old_;
};

}  // namespace accy
