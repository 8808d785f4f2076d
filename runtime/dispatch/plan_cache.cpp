#include "runtime/dispatch/plan_cache.hpp"

#include <algorithm>

#include "support/thread_owned.hpp"

namespace accy {
namespace {

[[gnu::noinline]] ThreadPlans& make_thread_plans() {
  ThreadOwned<ThreadPlans>::keep(std::make_unique<ThreadPlans>());
  if (ThreadOwned<ThreadPlans>::get() == nullptr) throw std::bad_alloc();
  return *ThreadOwned<ThreadPlans>::get();
}

}  // namespace

CachedPlan::~CachedPlan() {
  for (const Version* version = newest_; version != &first_;) {
    delete std::exchange(version, version->older);
  }
}

void CachedPlan::replace(Executable better) const {
  auto* version = new Version{std::move(better), newest_};
  while (!newest_.compare_exchange_weak(version->older, version)) {
  }
}

ThreadPlans& ThreadPlans::mine() {
  ThreadPlans* plans = ThreadOwned<ThreadPlans>::get();
  return plans != nullptr ? *plans : make_thread_plans();
}

void ThreadPlans::remember(std::shared_ptr<const CachedPlan> plan) {
  const std::uint64_t hash = plan->key.hash();
  auto& set = sets_[hash % kSets];
  latest_ = plan.get();
  std::move_backward(set.begin(), set.end() - 1, set.end());
  set.front() = {hash, std::move(plan)};
}

void ThreadPlans::forget(std::uint64_t runtime) {
  ThreadPlans* plans = ThreadOwned<ThreadPlans>::get();
  if (plans == nullptr) return;
  plans->latest_ = nullptr;
  for (auto& set : plans->sets_) {
    for (Slot& slot : set) {
      if (slot.plan && slot.plan->key.runtime() == runtime) slot = {};
    }
  }
}

std::shared_ptr<const CachedPlan> SharedPlans::find(const Invocation& call) {
  const std::uint64_t hash = call.hash();
  std::unique_lock lock(mutex_);
  for (const Generation* generation : {&young_, &old_}) {
    const auto [first, last] = generation->equal_range(hash);
    const auto found = std::find_if(
        first, last, [&](const auto& entry) { return entry.second->key.matches(call); });
    if (found == last) continue;
    std::shared_ptr<const CachedPlan> plan = found->second;
    lock.unlock();
    if (generation == &old_) insert(plan);
    return plan;
  }
  return nullptr;
}

void SharedPlans::insert(std::shared_ptr<const CachedPlan> plan) {
  Generation dropped;  // its kernels are unloaded after the lock is released
  const std::lock_guard lock(mutex_);
  if (young_.size() >= kGeneration) dropped = std::exchange(old_, std::exchange(young_, {}));
  const std::uint64_t hash = plan->key.hash();
  young_.emplace(hash, std::move(plan));
}

}  // namespace accy
