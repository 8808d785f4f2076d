#include "runtime/plan/planner.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/plan/lower.hpp"
#include "runtime/workload/text.hpp"

namespace accy {
namespace {

// Little, since the model knows how the work is shared out.
constexpr double kDistanceOfTwiceTheThreads = 0.25;

std::optional<Pin> pin_for(const Analysis& analysis, const Policy& policy,
                           const Settings& settings) {
  if (!policy.preferred.empty()) {
    const Candidate* preferred = analysis.find(policy.preferred);
    if (preferred == nullptr || !preferred->unfit.empty()) return std::nullopt;
    return Pin{policy.preferred, "the prepared plan"};
  }
  if (!policy.pinned.empty()) return Pin{policy.pinned, "the call"};
  const std::string_view family = analysis.signature().family->info().name;
  const std::vector<FamilyPin>& scoped = policy.scoped_pins;
  const auto innermost =
      std::ranges::find(scoped.rbegin(), scoped.rend(), family, &FamilyPin::family);
  if (innermost != scoped.rend()) return Pin{innermost->kernel, "a ScopedPin"};
  const auto found = settings.pins.find(family);
  if (found == settings.pins.end()) return std::nullopt;
  return Pin{found->second, "ACCY_PIN or Config::pins"};
}

// Of tables and results alike, but for kernels that one of those results found wrong.
std::vector<Row> rows_of_other_thread_counts(Context& context, const Analysis& analysis) {
  const DeviceInfo& device = analysis.device();
  if (device.is_cuda()) return {};
  const std::vector<double>& weights = analysis.problem_key().weights;
  std::set<std::uint64_t> others = context.results.devices();
  others.insert(context.tables.devices().begin(), context.tables.devices().end());
  others.erase(analysis.key().device);

  std::vector<Row> all;
  std::set<std::string> rejected;
  for (const std::uint64_t other : others) {
    const int threads = context.thread_counts.find(device, other);
    if (threads == 0) continue;
    TuningKey key = analysis.key();
    key.device = other;
    std::vector<Row> rows;
    for (const auto& [result, distance] : context.results.near(key, weights)) {
      for (const auto& [kernel, fault] : result->rejected) rejected.insert(kernel);
      if (result->winner && speaks_for(analysis, *result)) {
        rows.push_back({*result->winner, "tuning on this machine", result->key.extents, distance});
      }
    }
    std::ranges::move(context.tables.rows(key, weights), std::back_inserter(rows));
    for (Row& row : rows) {
      row.threads = threads;
      row.distance +=
          kDistanceOfTwiceTheThreads * std::abs(std::log2(1.0 * threads / device.units));
      all.push_back(std::move(row));
    }
  }
  std::erase_if(all, [&](const Row& row) { return rejected.contains(row.record.kernel); });
  return all;
}

Choice choice_for(Context& context, PlannedCall& call) {
  Analysis& analysis = *call.analysis;
  if (call.pin) return choose_pinned(analysis, *call.pin);
  if (call.policy.deterministic) {
    const Analysis nominal = Analysis::normalized(*call.signature, analysis.device());
    for (const Candidate& candidate : nominal.candidates()) {
      if (!candidate.unfit.empty()) analysis.rule_out(candidate.name, candidate.unfit);
    }
    return choose_deterministic(analysis, nominal);
  }
  if (!call.evidence) {
    call.evidence = gather_evidence(context, analysis);
    call.is_miss = is_miss(analysis, *call.evidence);
    rule_out_rejected(analysis, *call.evidence);
  }
  return choose(analysis, *call.evidence);
}

}  // namespace

PlannedCall choose_for(Context& context, Signature signature, const DeviceInfo& device,
                       Policy policy) {
  PlannedCall call{std::make_shared<const Signature>(std::move(signature)), std::move(policy),
                   device};
  call.policy.deterministic |= context.settings.deterministic;
  if (call.signature->writes_nothing()) {
    call.choice.reasons = {"the output is empty"};
    return call;
  }
  call.analysis.emplace(*call.signature, device);
  call.pin = pin_for(*call.analysis, call.policy, context.settings);
  call.choice = choice_for(context, call);
  return call;
}

PlannedCall plan_call(Context& context, Signature signature, const DeviceInfo& device,
                      Policy policy) {
  PlannedCall call = choose_for(context, std::move(signature), device, std::move(policy));
  if (call.analysis) replace_choice(context, call, std::move(call.choice));
  return call;
}

void choose_again(Context& context, PlannedCall& call) {
  replace_choice(context, call, choice_for(context, call));
}

void replace_choice(Context& context, PlannedCall& call, Choice choice) {
  call.choice = std::move(choice);
  call.has_code = call.passed_check = false;
  call.program = lower(*call.analysis, call.candidate());
  call.inner.clear();
  for (Signature& inner : inner_calls(context, *call.analysis, call.program)) {
    call.inner.push_back(plan_call(
        context, std::move(inner), call.device,
        {.deterministic = call.policy.deterministic, .scoped_pins = call.policy.scoped_pins}));
  }
}

std::vector<StandIn> stand_ins(const PlannedCall& call) {
  return stand_ins(*call.analysis, call.is_bound() ? &call.candidate() : nullptr);
}

std::string workload_line(const PlannedCall& call) {
  return workload_line(*call.signature, call.device,
                       {call.pin ? call.pin->kernel : "", call.policy.deterministic});
}

std::vector<const Source*> sources_of(const PlannedCall& call) {
  std::vector<const Source*> sources;
  auto inner = call.inner.begin();
  for (const Step& step : call.program.steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) sources.push_back(&launch->source);
    if (std::holds_alternative<Call>(step))
      std::ranges::copy(sources_of(*inner++), std::back_inserter(sources));
  }
  return sources;
}

BufferRef inner_scratch_of(const PlannedCall& call) {
  return Program{.scratch_bytes = call.program.scratch_bytes}.scratch(0);
}

Index scratch_bytes(const PlannedCall& call) {
  Index most = 0;
  for (const PlannedCall& inner : call.inner) most = std::max(most, scratch_bytes(inner));
  return most == 0 ? call.program.scratch_bytes : inner_scratch_of(call).offset + most;
}

Evidence gather_evidence(Context& context, const Analysis& analysis) {
  const std::vector<double>& weights = analysis.problem_key().weights;
  Evidence evidence{.measured = context.results.near(analysis.key(), weights),
                    .rows = context.tables.rows(analysis.key(), weights),
                    .other_threads = rows_of_other_thread_counts(context, analysis)};
  if (!evidence.measured.empty()) evidence.conditions = current_conditions(context, analysis);
  return evidence;
}

Conditions current_conditions(const Context& context, const Analysis& analysis) {
  Conditions now{std::string(analysis.device().driver), "",
                 catalog_fingerprint(analysis.candidates())};
  try {
    now.compiler = context.platform.compiler(analysis.device().kind).identity();
  } catch (const Error& error) {
    // A bundle may do without one. Then no result is current.
    if (error.code() != ErrorCode::unavailable) throw;
  }
  return now;
}

std::shared_ptr<const TuningResult> current_result(Context& context, const Analysis& analysis) {
  const std::shared_ptr<const TuningResult> result = context.results.find(analysis.key());
  return result && result->conditions == current_conditions(context, analysis) ? result : nullptr;
}

}  // namespace accy
