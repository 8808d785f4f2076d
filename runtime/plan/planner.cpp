#include "runtime/plan/planner.hpp"

#include <algorithm>

#include "runtime/tuning/check.hpp"
#include "runtime/compile/bundle.hpp"
#include "runtime/workload/text.hpp"
#include "runtime/call/placement.hpp"
#include "runtime/relocation.hpp"
#include "runtime/dispatch/scoped_pins.hpp"
#include "runtime/base/background.hpp"
#include "support/cancellation.hpp"
#include "support/loader.hpp"
#include "support/stack.hpp"

namespace accy {
namespace {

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
  if (const auto* loop = std::get_if<Repeat>(&step))
    return formatted("repeat {} times", loop->count);
  if (std::holds_alternative<EndRepeat>(step)) return "end of repeat";
  if (const auto* call = std::get_if<HostCall>(&step)) return formatted("call {}", call->name);
  const auto& [source, geometry, arguments] = std::get<Launch>(step);
  if (!device.is_cuda()) return "run " + source.name;
  return formatted("launch {} in {} blocks of {} threads", source.name, geometry.blocks,
                   geometry.threads);
}

// Sizes that a bundle did not foresee often do without the model's first choice, and lose little.
void log_stand_in(const Log& log, const Analysis& analysis, const Choice& wanted,
                  const Choice& used) {
  const std::string message =
      formatted("{} runs {}, since the code of {} is not at hand", to_string(analysis.signature()),
                used.kernel, wanted.kernel);
  const bool may_be_slow =
      wanted.selected_by != SelectedBy::model || used.kernel == analysis.candidates().back().name;
  may_be_slow ? log.warn("{}", message) : log.info("{}", message);
}

}  // namespace

Signature inner_signature(const Family& family, const Call& call, const Signature& outer,
                          const DeviceInfo& device) {
  std::vector<Layout> layouts;
  layouts.reserve(call.tensors.size());
  for (const Call::View& tensor : call.tensors) layouts.push_back(tensor.layout);
  Signature inner = Signature::of_layouts(family, call.op.view(), layouts, device);
  inner.exact_sizes = outer.exact_sizes;
  inner.terms = call.terms;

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
    inner.operands[i].alignment = alignment_class(base | buffer.offset | buffer.cursor.alignment,
                                                  layouts[i].dtype, device.useful_alignment);
    for (int input = 0; input < i; ++input) {
      if (origin(call.tensors[input].buffer) == origin(buffer)) inner.try_in_place(input, i);
    }
  }
  return inner;
}

Planner::Planner(const Config& config, Platform platform)
    : settings_(Settings::resolve(config)),
      platform_(std::move(platform)),
      tables_(platform_.shipped_tables, settings_.log),
      store_(settings_.cache_dir, settings_.cache_max, settings_.log),
      library_(settings_, platform_, store_, counters_),
      results_(store_, settings_.log) {
  std::string_view setting = config.pins ? "Config::pins" : "ACCY_PIN";
  try {
    for (const auto& [name, kernel] : settings_.pins) family(name);
    setting = config.bundles.empty() ? "ACCY_BUNDLE" : "Config::bundles";
    for (const auto& path : settings_.bundles) add_bundle(path);
    setting = config.tables.empty() ? "ACCY_TABLE" : "Config::tables";
    for (const auto& path : settings_.tables) {
      tables_.add("table " + in_quotes(path.native()), read_table_or_bundle(path));
    }
    setting = config.record ? "Config::record" : "ACCY_RECORD";
    if (settings_.record) recorder_.emplace(*settings_.record, settings_.log);
  } catch (const Error& error) {
    fail(error.code(), "accy: {}: {}", setting, error.what());
  }
}

Planner::~Planner() { background::cancel(this); }

void Planner::add_bundle(const std::filesystem::path& path) {
  Bundle bundle = read_bundle(path);
  const std::string name = "bundle " + in_quotes(path.native());
  tables_.add(name, std::move(bundle.table));
  if (bundle.version == accy_version()) {
    library_.add_bundled(std::move(bundle.kernels),
                         formatted("the {} (for {})", name, joined(bundle.targets, "; ")));
    return;
  }
  const std::string maker = formatted("accy {}", in_quotes(bundle.version));
  library_.add_bundled({}, formatted("the {} (of {})", name, maker));
  settings_.log.warn("the kernels of the {} are for {}, so accy {} uses only its table", name,
                     maker, accy_version());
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
  if (slot.ready.load(std::memory_order_acquire)) return slot.backend;
  const CancellationDelay uncancelled;
  // Without the turn a device may be opened twice, and the first is kept.
  const std::unique_lock turn = lock_unless_loading(devices_mutex_);
  if (slot.ready) return slot.backend;
  std::shared_ptr<Backend> opened = with_stack_room(
      kCallStackBytes, [&] { return platform_.open(device, settings_.threads, settings_.vendor); });
  constinit static Mutex keeping;
  const std::lock_guard lock(keeping);
  if (!slot.ready) slot.backend = std::move(opened);
  slot.ready.store(true, std::memory_order_release);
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

  // With compiling off, what is at hand decides the choice, so even explaining looks.
  Kernels own;
  if (goal == Goal::load) {
    own = library_.load(sources_of(lowered_program), target);
  } else if (goal == Goal::compile || (goal == Goal::explain && !settings_.jit)) {
    library_.require(sources_of(lowered_program), target.info);
  }

  auto next_own = own.begin();
  for (Step& step : lowered_program.steps) {
    const auto* call = std::get_if<Call>(&step);
    if (call == nullptr) {
      planned.explanation.steps.push_back(step_text(step, target.info));
      if (goal == Goal::load && std::holds_alternative<Launch>(step)) {
        planned.kernels.push_back(std::move(*next_own++));
      }
      flat.steps.push_back(std::move(step));
      continue;
    }
    const Family& callee = family(call->op.view().name);
    Planned inner =
        plan_at(Depth::inner, inner_signature(callee, *call, analysis.signature(), target.info),
                target, {.deterministic = policy.deterministic, .may_tune = policy.may_tune}, goal);
    freeze_scalars(inner.program, callee, call->op.view());
    move_buffers(inner.program, [&](BufferRef buffer) {
      const bool scratch = buffer.space == BufferRef::Space::scratch;
      return (scratch ? inner_scratch : call->tensors[buffer.operand].buffer) + buffer.offset;
    });
    std::ranges::move(inner.program.steps, std::back_inserter(flat.steps));
    if (const Index bytes = inner.program.scratch_bytes; bytes != 0) {
      flat.scratch_bytes = std::max(flat.scratch_bytes, inner_scratch.offset + bytes);
    }
    std::ranges::move(inner.kernels, std::back_inserter(planned.kernels));
    planned.provisional |= inner.provisional;
    planned.missed |= inner.missed;
    planned.follows_tuning |= inner.follows_tuning;
    planned.explanation.steps.push_back(
        formatted("{} with {}", inner.explanation.call, inner.explanation.choice.kernel));
  }
  planned.explanation.workspace_bytes = workspace_bytes_for(flat.scratch_bytes);
  return planned;
}

Planner::CheckedChoice Planner::choose_checked(Analysis& analysis, const Evidence& known,
                                               const Target& target, Goal goal) {
  CheckedChoice checked{choose(analysis, known)};
  std::vector<std::string> reasons;
  while (analysis.find(checked.choice.kernel)->needs_check) {
    const Candidate& candidate = *analysis.find(checked.choice.kernel);
    const Clearance clearance = clear_for_use(*this, analysis, candidate, target, goal);
    checked.had_check = true;
    checked.postponed |= clearance.postponed;
    reasons.push_back(formatted("{} {}: {}", candidate.name,
                                clearance.granted ? "may run" : "is skipped", clearance.reason));
    if (clearance.granted) break;
    analysis.rule_out(candidate.name, clearance.reason);
    checked.choice = choose(analysis, known);
  }
  std::ranges::move(reasons, std::back_inserter(checked.choice.reasons));
  return checked;
}

Planned Planner::plan_by_evidence(Analysis& analysis, const Target& target, const Policy& policy,
                                  Goal goal) {
  Evidence known = evidence(analysis);
  bool due = may_tune(target, policy, goal) && is_worth_tuning(analysis, known);
  const bool postponed = due && target.backend->capturing(target.stream);
  if (due && !postponed && (settings_.tune == Tune::blocking || background::is_this_thread())) {
    tune_miss(analysis, target, known);
    due = is_miss(analysis, known);
  }
  rule_out_rejected(analysis, known);

  CheckedChoice checked = choose_checked(analysis, known, target, goal);
  Choice& choice = checked.choice;
  const Choice wanted = choice;
  bool lacks_code = false;
  while (true) {
    try {
      Planned planned = realize(analysis, choice, target, policy, goal);
      if (goal == Goal::load && lacks_code) log_stand_in(settings_.log, analysis, wanted, choice);
      if (goal == Goal::compile && checked.had_check) {
        const Analysis rest = analysis.without_checked_kernels();
        realize(rest, choose(rest, known), target, policy, goal);
      }
      planned.follows_tuning |= !known.measured.empty() || checked.had_check;
      planned.provisional |= postponed || checked.postponed;
      planned.missed |= due && settings_.tune == Tune::background;
      return planned;
    } catch (const Error& error) {
      const bool missing = error.code() == ErrorCode::missing_kernel;
      const auto is_left = [&](const Candidate& c) {
        return c.unfit.empty() && c.proven && !c.needs_check && c.name != choice.kernel;
      };
      const auto next = std::ranges::find_if(analysis.candidates(), is_left);
      if ((!missing && error.code() != ErrorCode::compile_failed) ||
          next == analysis.candidates().end()) {
        throw;
      }
      if (missing) {
        lacks_code = true;
        analysis.rule_out(choice.kernel, "its code is not at hand, and cannot be compiled here");
        CheckedChoice again = choose_checked(analysis, known, target, goal);
        checked = {std::move(again.choice), checked.had_check || again.had_check,
                   checked.postponed || again.postponed};
        continue;
      }
      settings_.log.warn("giving up on {} for {}: {}", choice.kernel,
                         to_string(analysis.signature()), error.what());
      analysis.rule_out(choice.kernel, "it failed to compile or load");
      choice.reasons.push_back(formatted("{} failed to compile or load", choice.kernel));
      choice.kernel = next->name;
      choice.selected_by = SelectedBy::last_resort;
    }
  }
}

Planned Planner::plan_deterministically(Analysis& analysis, const Target& target,
                                        const Policy& policy, Goal goal) {
  // Any other kernel would give other bits, so here there is no falling back.
  const Analysis nominal = Analysis::normalized(analysis.signature(), target.info);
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

Planned Planner::plan_at(Depth depth, const Signature& signature, const Target& target,
                         const Policy& policy, Goal goal) {
  if (signature.writes_nothing()) {
    return {{.call = to_string(signature),
             .device = target.info.name,
             .choice = {.reasons = {"the output is empty"}}},
            {}};
  }
  Analysis analysis(signature, target.info);
  const bool deterministic = policy.deterministic || settings_.deterministic;
  // An outer call's line stands for its inner calls, unless a pin changes those.
  const auto record = [&](const std::string& pin) {
    if (!recorder_ || goal != Goal::load || !policy.may_tune || background::is_this_thread() ||
        (depth == Depth::inner && pin.empty())) {
      return;
    }
    recorder_->add(workload_line(signature, target.info, {pin, deterministic}));
  };

  // A pin is the user's word, but a wish for other pointers may mean code that is yet unchecked.
  const auto may_run = [&](const Pin& pin) {
    if (!policy.kernel_is_wish) return true;
    const Candidate& wish = *analysis.find(pin.kernel);
    return !wish.needs_check || clear_for_use(*this, analysis, wish, target, goal).granted;
  };

  if (const std::optional<Pin> pin = pin_for(analysis, policy); pin && may_run(*pin)) {
    Choice choice = choose_pinned(analysis, *pin);
    record(pin->kernel);
    try {
      return realize(analysis, std::move(choice), target, policy, goal);
    } catch (const Error& error) {
      // Other pointers may need other code for the same candidate. Without it, a wish is unfit.
      const bool no_code =
          error.code() == ErrorCode::missing_kernel || error.code() == ErrorCode::compile_failed;
      if (!policy.kernel_is_wish || !no_code) throw;
    }
  }
  record("");
  return deterministic ? plan_deterministically(analysis, target, policy, goal)
                       : plan_by_evidence(analysis, target, policy, goal);
}

Planned Planner::plan(const Signature& signature, const Target& target, const Policy& policy,
                      Goal goal) {
  const CancellationDelay uncancelled;
  return plan_at(Depth::outermost, signature, target, policy, goal);
}

Executable Planner::load(const Signature& signature, const Target& target, const Policy& policy) {
  const Planned planned = plan(signature, target, policy, Goal::load);
  return {signature, planned.program, target, planned.kernels};
}

}  // namespace accy
