#include "runtime/dispatch/dispatcher.hpp"

#include <atomic>

#include "runtime/tuning/check.hpp"
#include "runtime/tuning/online.hpp"
#include "support/cancellation.hpp"
#include "support/float_mode.hpp"
#include "support/stack.hpp"

namespace accy::detail {
namespace {

std::atomic<std::uint64_t> next_dispatcher_id{1};

bool has_stand_in(const PlannedCall& call) { return call.missing.has_value(); }

// Whether any kernel will do for now.
bool may_make_do(const PlannedCall& call) {
  return !call.signature->exact_sizes &&
         !any_call(call, [](const PlannedCall& each) { return each.is_bound(); });
}

// Whether this machine's measurements, its checks or the code at hand had a say, so that the same
// call may have another kernel at another time.
bool depends_on_history(const PlannedCall& call) {
  return (call.evidence && call.evidence->may_change()) || !call.check_remarks.empty() ||
         has_stand_in(call);
}

}  // namespace

Dispatcher::Dispatcher(const Config& config, Platform platform)
    : id_(next_dispatcher_id++), context_(config, std::move(platform)) {
  naming_setting(config.record ? "Config::record" : "ACCY_RECORD", [&] {
    if (context_.settings.record) recorder_.emplace(context_);
  });
}

Dispatcher::~Dispatcher() {
  background::cancel(&context_);
  ThreadPlans::forget(id_);
}

const std::shared_ptr<Backend>& Dispatcher::backend_of(std::span<const Tensor> tensors) {
  if (tensors.empty() || tensors.size() > kMaxTensors) {
    refuse("a call takes from 1 to {} tensors, not {}", kMaxTensors, tensors.size());
  }
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].device() != tensors[0].device()) {
      refuse("all tensors must be on one device, but tensor 0 is on {} and tensor {} is on {}",
             tensors[0].device(), i, tensors[i].device());
    }
  }
  return context_.backend(tensors[0].device());
}

void Dispatcher::run(const OpView& op, std::span<const Tensor> tensors, const RunOptions& options) {
  naming_errors(op.name, [&] {
    // Copying a whole view that the caller has just written in halves would stall the processor.
    PolicyView policy{.deterministic = options.deterministic};
    if (!options.kernel.empty()) policy.pinned = options.kernel;
    with_plan(op, tensors, policy, options, [&](const Executable& executable) {
      executable.run_checked(op, tensors, options.stream, options.workspace);
    });
  });
}

// False, with the call as it was, if it must wait for a compiler.
bool Dispatcher::load_without_compiling(PlannedCall& call, Target target) {
  target.may_compile = false;
  if (!try_check_and_load(context_, call, target, Goal::load)) return true;
  call = plan_call(context_, *call.signature, target.info, call.policy);
  return false;
}

Dispatcher::Loaded Dispatcher::plan_and_load(Signature signature, const Target& target,
                                             const PolicyView& policy) {
  const CancellationDelay uncancelled;
  const std::span<const ActivePin> pins = active_pins();
  Loaded loaded{plan_call(context_, std::move(signature), target.info,
                          {std::string(policy.pinned),
                           std::string(policy.preferred),
                           policy.deterministic,
                           {pins.begin(), pins.end()}})};
  PlannedCall& call = loaded.call;
  if (recorder_) recorder_->add(call);  // even if its kernel turns out to be missing

  const bool waits = !context_.settings.background_compile || !may_make_do(call);
  if (needs_tuning(context_, call, target)) {
    if (target.backend->capturing(target.stream)) {
      loaded.is_provisional = true;
    } else if (context_.settings.tune == Tune::blocking && waits) {
      tune_misses(context_, call, target);
    } else {
      loaded.awaits_tuning = true;
    }
  }
  if (waits || !load_without_compiling(call, target)) {
    check_and_load(context_, call, target, Goal::load);
  } else if (any_call(call, has_stand_in)) {
    loaded.awaits_compiling = true;
    loaded.is_provisional |= target.backend->capturing(target.stream);
  }

  for_each_call(call, [&](const PlannedCall& each) {
    loaded.is_provisional |= each.check_postponed;
    // An outer call's line stands for its inner calls, unless a pin changes those.
    if (recorder_ && each.pin && &each != &call) recorder_->add(each);
  });
  loaded.awaits_tuning &= !loaded.is_provisional;
  ++context_.counters.planned;
  return loaded;
}

Dispatcher::NewPlan Dispatcher::make_plan(const Invocation& call, void* stream) {
  // Literals and predictions are worked out on the host, whatever the device.
  const DefaultFloatMode mode;
  const Target target(backend_of(call.tensors), stream);
  Signature signature =
      Signature::of_tensors(context_.family(call.op.name), call.op, call.tensors, target.info);
  signature.check_addresses(call.tensors, Signature::Nulls::refused);
  PlanKey key(call, signature, target.info.useful_alignment);
  const auto [planned, is_provisional, awaits_tuning, awaits_compiling] =
      plan_and_load(std::move(signature), target, call.policy);
  context_.settings.log.debug("{} runs {}, selected by {}", *planned.signature,
                              planned.choice.kernel, to_string(planned.choice.selected_by));
  Executable executable(planned, target);
  // The caller may have sized its workspace for that other kernel.
  if (any_call(planned, depends_on_history)) executable.excuse_small_workspaces();
  auto plan = std::make_shared<const CachedPlan>(std::move(key), std::move(executable));
  if (is_provisional) return {plan, false};
  const auto swap_in = [weak = std::weak_ptr(plan)](Executable better) {
    if (const auto cached = weak.lock()) cached->replace(std::move(better));
  };
  if (awaits_compiling && !compile_in_background(context_, planned, target, swap_in)) {
    return {plan, false};
  }
  plans_.insert(plan);
  if (awaits_tuning) tune_in_background(context_, planned, target, swap_in);
  return {plan, true};
}

std::shared_ptr<const CachedPlan> Dispatcher::find_or_plan(const Invocation& call, void* stream) {
  std::shared_ptr<const CachedPlan> plan = plans_.find(call);
  if (!plan) {
    NewPlan made = with_stack_room(kCallStackBytes, [&] { return make_plan(call, stream); });
    if (!made.is_kept) return made.plan;
    plan = std::move(made.plan);
  }
  ThreadPlans::mine().remember(plan);
  return plan;
}

}  // namespace accy::detail
