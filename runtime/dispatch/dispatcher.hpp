// What a Runtime is. A warm call finds its plan and launches. A cold one is planned, and here it is
// decided what else it brings about: a line in the recorded workload, a tuning now or later, and
// a compile in the background.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/dispatch/plan_cache.hpp"
#include "runtime/dispatch/recorder.hpp"

namespace accy::detail {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config, Platform platform = {});
  ~Dispatcher();

  Context& context() { return context_; }

  void run(const OpView& op, std::span<const Tensor> tensors, const RunOptions& options);

  // Calls use(executable) with the plan for this call, which it makes if there is none. By then
  // each tensor's address has passed the signature's checks, or one just like it has.
  template <class Use>
  [[gnu::always_inline]] void with_plan(const OpView& op, std::span<const Tensor> tensors,
                                        const PolicyView& policy, const RunOptions& options,
                                        Use use) {
    const Invocation call{id_, op, tensors, policy, active_pins()};
    if (const CachedPlan* plan = ThreadPlans::mine().find(call)) [[likely]] {
      return use(plan->executable(options.workspace));
    }
    use(find_or_plan(call, options.stream)->executable(options.workspace));
  }

  struct Loaded {
    PlannedCall call;
    // A tuning, a compile or a check had to wait for a graph's capture to end, so a later call
    // plans again.
    bool is_provisional = false;
    // It has misses, which the caller should hand to tune_in_background.
    bool awaits_tuning = false;
    // It has stand-ins, for compile_in_background.
    bool awaits_compiling = false;
  };
  // The cold path of an application's call, without the caches of plans.
  Loaded plan_and_load(Signature signature, const Target& target, const PolicyView& policy);

  // The one device of these tensors. Refuses none, too many, and a mix.
  const std::shared_ptr<Backend>& backend_of(std::span<const Tensor> tensors);

 private:
  struct NewPlan {
    std::shared_ptr<const CachedPlan> plan;
    bool is_kept;
  };

  NewPlan make_plan(const Invocation& call, void* stream);
  std::shared_ptr<const CachedPlan> find_or_plan(const Invocation& call, void* stream);
  bool load_without_compiling(PlannedCall& call, Target target);

  const std::uint64_t id_;  // never reused, unlike an address
  Context context_;
  std::optional<Recorder> recorder_;
  SharedPlans plans_;
};

}  // namespace accy::detail
