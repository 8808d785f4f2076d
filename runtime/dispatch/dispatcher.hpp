// The warm path of a call: find its plan, and launch.
#pragma once

#include <memory>
#include <span>

#include "runtime/dispatch/plan_cache.hpp"
#include "runtime/plan/planner.hpp"

namespace accy {

namespace detail {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config, Platform platform = {});
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  Planner& planner() { return planner_; }

  void run(const OpView& op, std::span<const Tensor> tensors, const RunOptions& options);

  // Calls use(executable) with the plan for this call, which it makes if there is none. By then
  // each tensor's address has passed the signature's checks, or one just like it has.
  template <class Use>
  [[gnu::always_inline]] void with_plan(const OpView& op, std::span<const Tensor> tensors,
                                        const Policy& policy, const RunOptions& options, Use use) {
    const Invocation call{id_, op, tensors, policy, active_pins()};
    if (const CachedPlan* plan = ThreadPlans::mine().find(call)) [[likely]] {
      return use(plan->executable(options.workspace));
    }
    use(find_or_plan(call, options.stream)->executable(options.workspace));
  }

  // The one device of these tensors. Refuses none, too many, and a mix.
  const std::shared_ptr<Backend>& backend_of(std::span<const Tensor> tensors);

 private:
  struct NewPlan {
    std::shared_ptr<const CachedPlan> plan;
    bool is_kept;
  };

  NewPlan make_plan(const Invocation& call, void* stream);
  std::shared_ptr<const CachedPlan> find_or_plan(const Invocation& call, void* stream);

  const std::uint64_t id_;  // never reused, unlike an address
  Planner planner_;
  SharedPlans plans_;
};

}  // namespace detail
}  // namespace accy
