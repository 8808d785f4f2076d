#include "runtime/planner.hpp"

#include <algorithm>

#include "runtime/placement.hpp"
#include "runtime/relocation.hpp"
#include "runtime/scoped_pins.hpp"
#include "runtime/tuning/tuner.hpp"

namespace accy {
namespace {

// The signature of a step's call, inside a call with these operands.
Signature inner_signature(const Family& family, const Call& call, const Signature& outer,
                          const DeviceInfo& device) {
  std::vector<Layout> layouts;
  layouts.reserve(call.tensors.size());
  for (const Call::View& tensor : call.tensors) layouts.push_back(tensor.layout);
  Signature inner = Signature::of_layouts(family, call.op.view(), layouts, device);
  inner.exact_sizes = outer.exact_sizes;

  const auto origin = [&](const BufferRef& buffer) {
    if (buffer.space == BufferRef::Space::scratch) return std::pair(-1, buffer.offset);
    const Operand& operand = outer.operands[buffer.operand];
    return std::pair(operand.in_place() ? operand.in_place_of : buffer.operand, buffer.offset);
  };
  for (int i = 0; i < static_cast<int>(layouts.size()); ++i) {
    const BufferRef& buffer = call.tensors[i].buffer;
    const int base = buffer.space == BufferRef::Space::scratch
                         ? static_cast<int>(kScratchAlignment)
                         : outer.operands[buffer.operand].alignment;
    inner.operands[i].alignment =
        alignment_class(base | buffer.offset, layouts[i].dtype, device.useful_alignment);
    for (int input = 0; input < i; ++input) {
      if (origin(call.tensors[input].buffer) == origin(buffer)) inner.try_in_place(input, i);
    }
  }
  return inner;
}

Explanation describe(const Analysis& analysis, Choice choice) {
  Explanation explanation{.call = to_string(analysis.signature()),
                          .device = analysis.device().name,
                          .operation = analysis.problem_key().operation,
                          .key = analysis.key(),
                          .choice = std::move(choice)};
  for (const Candidate* candidate : analysis.ranked()) {
    explanation.candidates.push_back({candidate->name, "", candidate->predicted_ns});
  }
  for (const Candidate& candidate : analysis.candidates()) {
    if (!candidate.unfit.empty())
      explanation.candidates.push_back({candidate.name, candidate.unfit});
  }
  return explanation;
}

std::string step_text(const Step& step, const DeviceInfo& device) {
  if (const auto* fill = std::get_if<Fill>(&step)) return formatted("fill {} bytes", fill->bytes);
  if (std::holds_alternative<VendorCall>(step))
    return device.is_cuda() ? "call cuBLAS" : "call CBLAS";
  const auto& [source, geometry, arguments] = std::get<Launch>(step);
  if (!device.is_cuda()) return "run " + source.name;
  return formatted("launch {} in {} blocks of {} threads", source.name, geometry.blocks,
                   geometry.threads);
}

}  // namespace

Planner::Planner(const Config& config, Platform platform)
    : settings_(Settings::resolve(config)),
      platform_(std::move(platform)),
      store_(settings_.cache_dir, settings_.cache_max, settings_.log),
      library_(settings_, platform_, store_, counters_),
      results_(store_, settings_.log) {
  std::string_view setting = config.pins ? "Config::pins" : "ACCY_PIN";
  try {
    for (const auto& [name, kernel] : settings_.pins) family(name);
    setting = config.tables.empty() ? "ACCY_TABLE" : "Config::tables";
    for (const auto& path : settings_.tables) tables_.push_back(read_table(path));
  } catch (const Error& error) {
    fail(error.code(), "accy: {}: {}", setting, error.what());
  }
}

Stats Planner::stats() const {
  return {.compiled = counters_.compiled,
          .cache_hits = counters_.cache_hits,
          .tuned = counters_.tuned,
          .planned = counters_.planned,
          .ptx_fallbacks = counters_.ptx_fallbacks};
}

const std::shared_ptr<Backend>& Planner::backend(Device device) {
  if (device.index() < 0 || device.index() >= kMostGpus) refuse("there is no device {}", device);
  OpenDevice& slot = devices_[device.kind() == Device::Kind::cpu ? 0 : 1 + device.index()];
  if (!slot.ready.load(std::memory_order_acquire)) {
    const std::lock_guard lock(devices_mutex_);
    if (!slot.backend) slot.backend = platform_.open(device, settings_.threads, settings_.vendor);
    slot.ready.store(true, std::memory_order_release);
  }
  return slot.backend;
}

std::optional<Pin> Planner::pin_for(const Analysis& analysis, const Policy& policy) const {
  if (policy.kernel_is_wish) {
    const Candidate* wish = analysis.find(policy.kernel);
    if (wish == nullptr || !wish->unfit.empty()) return std::nullopt;
    return Pin{wish->name, "the prepared plan"};
  }
  if (!policy.kernel.empty()) return Pin{std::string(policy.kernel), "the call"};
  const std::string_view name = analysis.signature().family->info().name;
  for (auto pins = active_pins(); !pins.empty(); pins = pins.first(pins.size() - 1)) {
    if (pins.back().family == name) return Pin{pins.back().kernel, "a ScopedPin"};
  }
  const auto found = settings_.pins.find(name);
  if (found == settings_.pins.end()) return std::nullopt;
  return Pin{found->second, "ACCY_PIN or Config::pins"};
}

Conditions Planner::conditions(const Analysis& analysis) const {
  return {analysis.device().driver, platform_.compiler(analysis.device().kind).identity(),
          catalog_fingerprint(analysis.candidates())};
}

Evidence Planner::evidence(const Analysis& analysis) {
  Evidence evidence{.measured = results_.find(analysis.key())};
  evidence.measured_is_current =
      evidence.measured && evidence.measured->conditions == conditions(analysis);
  for (std::size_t i = tables_.size(); i-- > 0;) {
    const auto found = tables_[i].find(analysis.key());
    if (found != tables_[i].end()) evidence.rows.push_back({found->second, settings_.tables[i]});
  }
  return evidence;
}

TuningResult Planner::tune_and_save(const Analysis& analysis, const Target& target) {
  TuningResult result = measure_candidates(*this, analysis, target);
  result.conditions = conditions(analysis);
  results_.save(result);
  ++counters_.tuned;
  settings_.log.info("tuned {}: {}", result.problem,
                     result.winner ? result.winner->kernel + " wins" : "no clear winner");
  return result;
}

TuningResult Planner::tune(const Signature& signature, const Target& target) {
  const std::lock_guard lock(tuning_turn_);
  return tune_and_save(Analysis(signature, target.info), target);
}

void Planner::wait_for_tuning() { const std::lock_guard lock(tuning_turn_); }

bool Planner::tune_if_missed(const Analysis& analysis, const Target& target) {
  if (analysis.ranked().size() < 2 || !is_miss(analysis, evidence(analysis))) return true;
  if (target.backend->capturing(target.stream)) return false;
  const std::lock_guard lock(tuning_turn_);
  try {
    // The thread that held the lock may have tuned this very key.
    if (is_miss(analysis, evidence(analysis))) tune_and_save(analysis, target);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    settings_.log.info("not tuning {}: {}", to_string(analysis.signature()), error.what());
  }
  return true;
}

Planned Planner::realize(const Analysis& analysis, Choice choice, const Target& target,
                         const Policy& policy, Goal goal) {
  Program lowered_program = analysis.lower(*analysis.find(choice.kernel));
  Planned planned{describe(analysis, std::move(choice)), {}};
  planned.explanation.facts = std::move(lowered_program.facts);
  Program& flat = planned.program;
  // Inner calls run one after another, so they share the scratch beyond the outer program's.
  const BufferRef inner_scratch =
      Program{.scratch_bytes = lowered_program.scratch_bytes}.scratch(0);
  flat.scratch_bytes = lowered_program.scratch_bytes;

  std::vector<const Source*> sources;
  for (const Step& step : lowered_program.steps) {
    if (const auto* launch = std::get_if<Launch>(&step)) sources.push_back(&launch->source);
  }
  // With compiling off, what is at hand decides the choice, so even explaining looks.
  if (goal != Goal::explain || !settings_.jit) {
    library_.prefetch(sources, target.info);
    for (const Source* source : sources) {
      if (goal == Goal::load) {
        library_.load(*source, target);
      } else {
        library_.product(*source, target.info);
      }
    }
  }

  for (Step& step : lowered_program.steps) {
    const auto* call = std::get_if<Call>(&step);
    if (call == nullptr) {
      planned.explanation.steps.push_back(step_text(step, target.info));
      flat.steps.push_back(std::move(step));
      continue;
    }
    const Family& callee = family(call->op.view().name);
    Planned inner =
        plan(inner_signature(callee, *call, analysis.signature(), target.info), target,
             {.deterministic = policy.deterministic, .may_tune = policy.may_tune}, goal);
    freeze_scalars(inner.program, callee, call->op.view());
    move_buffers(inner.program, [&](BufferRef buffer) {
      const bool scratch = buffer.space == BufferRef::Space::scratch;
      return (scratch ? inner_scratch : call->tensors[buffer.operand].buffer) + buffer.offset;
    });
    std::ranges::move(inner.program.steps, std::back_inserter(flat.steps));
    if (const Index bytes = inner.program.scratch_bytes; bytes != 0) {
      flat.scratch_bytes = std::max(flat.scratch_bytes, inner_scratch.offset + bytes);
    }
    planned.provisional |= inner.provisional;
    planned.explanation.steps.push_back(
        formatted("{} with {}", inner.explanation.call, inner.explanation.choice.kernel));
  }
  planned.explanation.workspace_bytes = workspace_bytes_for(flat.scratch_bytes);
  return planned;
}

Planned Planner::plan_by_evidence(Analysis& analysis, const Target& target, const Policy& policy,
                                  Goal goal) {
  const bool tunes = goal == Goal::load && policy.may_tune && settings_.tune == Tune::blocking;
  const bool postponed = tunes && settings_.jit && !tune_if_missed(analysis, target);
  const Evidence known = evidence(analysis);
  if (known.measured) {
    for (const auto& [kernel, fault] : known.measured->rejected) {
      if (analysis.ranked().size() > 1) analysis.rule_out(kernel, "in tuning, " + fault);
    }
  }

  Choice choice = choose(analysis, known);
  while (true) {
    try {
      Planned planned = realize(analysis, choice, target, policy, goal);
      planned.provisional |= postponed;
      return planned;
    } catch (const Error& error) {
      const bool missing = error.code() == ErrorCode::missing_kernel;
      if ((!missing && error.code() != ErrorCode::compile_failed) || analysis.ranked().size() < 2) {
        throw;
      }
      if (missing) {
        analysis.rule_out(choice.kernel, "it is not in the cache, and compiling is off");
        choice = choose(analysis, known);
        continue;
      }
      settings_.log.warn("giving up on {} for {}: {}", choice.kernel,
                         to_string(analysis.signature()), error.what());
      analysis.rule_out(choice.kernel, "it failed to compile or load");
      choice.reasons.push_back(formatted("{} failed to compile or load", choice.kernel));
      const auto next = std::ranges::find_if(
          analysis.candidates(), [](const Candidate& c) { return c.unfit.empty() && c.proven; });
      if (next == analysis.candidates().end()) throw;
      choice.kernel = next->name;
      choice.selected_by = SelectedBy::last_resort;
    }
  }
}

Planned Planner::plan(const Signature& signature, const Target& target, const Policy& policy,
                      Goal goal) {
  if (signature.writes_nothing()) {
    return {{.call = to_string(signature),
             .device = target.info.name,
             .choice = {.reasons = {"the output is empty"}}},
            {}};
  }
  Analysis analysis(signature, target.info);
  if (const std::optional<Pin> pin = pin_for(analysis, policy)) {
    try {
      return realize(analysis, choose_pinned(analysis, *pin), target, policy, goal);
    } catch (const Error& error) {
      // Other pointers may need other code for the same candidate. Without it, a wish is unfit.
      const bool no_code =
          error.code() == ErrorCode::missing_kernel || error.code() == ErrorCode::compile_failed;
      if (!policy.kernel_is_wish || !no_code) throw;
    }
  }
  if (!policy.deterministic && !settings_.deterministic) {
    return plan_by_evidence(analysis, target, policy, goal);
  }

  // Any other kernel would give other bits, so here there is no falling back.
  const Analysis nominal = Analysis::normalized(signature, target.info);
  for (const Candidate& candidate : nominal.candidates()) {
    if (!candidate.unfit.empty()) analysis.rule_out(candidate.name, candidate.unfit);
  }
  const std::vector<const Candidate*> ranked = nominal.ranked();
  const auto best = std::ranges::find_if(
      ranked, [&](const Candidate* c) { return analysis.find(c->name)->unfit.empty(); });
  const Choice choice{
      (*best)->name,
      SelectedBy::model,
      {"deterministic ignores tables and tuning, and asks the model about a nominal device"}};
  return realize(analysis, choice, target, policy, goal);
}

Executable Planner::load(const Signature& signature, const Target& target, const Policy& policy) {
  return {signature, plan(signature, target, policy, Goal::load).program, target, library_};
}

}  // namespace accy
