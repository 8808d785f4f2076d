#include "runtime/deployment/cover.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "runtime/deployment/variations.hpp"
#include "runtime/deployment/workload.hpp"
#include "runtime/plan/lower.hpp"
#include "runtime/tuning/probe.hpp"
#include "runtime/workload/text.hpp"

namespace accy {
namespace {

// The search ends when this many calls in a row, inner ones too, have needed nothing new.
constexpr Index kPatience = 3000;
// No other candidate may stand in for a pinned or deterministic call's, so it is searched longer.
constexpr Index kBoundPatience = 30'000;
// The first draws add nothing. They show which kernels would serve many calls.
constexpr Index kSurveyDraws = 200;
// A size that so many draws have not met is rare. It counts for little in the mean, so it gets the
// next tolerance.
constexpr Index kCommonDraws = 500;
constexpr Index kCommonNearDraws = 1500;
// So many inner calls count as one draw.
constexpr Index kCallsPerDraw = 8;
// A stand-in's predicted time may be this many times the best.
constexpr double kNearTolerance = 1.1;
constexpr double kTolerance = 1.3;
constexpr double kRareTolerance = 1.4;
constexpr double kAnyTime = std::numeric_limits<double>::infinity();
// A more general form also serves calls that were not drawn.
constexpr double kWorthOfGenerality = 0.25;
// What a warm call takes beside its kernels.
constexpr double kCallNs = 100;

double tolerance_for(Variations::Kinship kinship, Index draw) {
  using enum Variations::Kinship;
  if (kinship == one_size) return draw < kCommonNearDraws ? kNearTolerance : kTolerance;
  if (kinship == sizes) return draw < kCommonDraws ? kTolerance : kRareTolerance;
  return kAnyTime;
}

class Cover {
 public:
  Cover(Context& context, SourceSet& kernels) : context_(context), kernels_(kernels) {}

  Index calls() const { return calls_; }
  void start_draw(Index draw) {
    surveys_ = draw < kSurveyDraws;
    inner_tolerances_.clear();
  }

  void add(const Signature& signature, const DeviceInfo& device, const Policy& policy,
           double tolerance, bool needs_general_form = false) {
    ++calls_;
    const PlannedCall call = choose_for(context_, signature, device, policy);
    std::vector<StandIn> options = stand_ins(call);
    const auto is_usual = [](const StandIn& option) {
      return option.generality == Generality::none;
    };
    if (needs_general_form && !std::ranges::all_of(options, is_usual))
      std::erase_if(options, is_usual);
    add_calls_of(one_within(tolerance, options), call, tolerance);
    if (surveys_) return;

    // A search can overlook a rare size. The most general kernels, of which there are few, catch
    // that, and a failed check too.
    std::erase_if(options, [&](const StandIn& option) {
      return option.generality != Generality::any_size_and_alignment ||
             (option.candidate->needs_check && !call.is_bound());
    });
    if (!options.empty()) add_calls_of(one_within(kAnyTime, options), call, kAnyTime);
    if (call.is_bound()) return;
    std::erase_if(options, std::not_fn(&StandIn::is_last_resort));
    add_calls_of(one_within(kAnyTime, options), call, kAnyTime);
  }

 private:
  bool has_kernels_of(const StandIn& option) const {
    if (!tried_.contains(option.candidate->name)) return false;
    const Program program = option.candidate->lower();
    return std::ranges::all_of(
        sources_of(program), [&](const Source* source) { return kernels_.contains(source->text); });
  }

  // The option that loading would take, after adding one if that would be too slow.
  const StandIn& one_within(double tolerance, const std::vector<StandIn>& options) {
    const StandIn& best = options.front();
    const auto speed_of = [&](const StandIn& option) {
      return (best.candidate->predicted_ns + kCallNs) / (option.candidate->predicted_ns + kCallNs);
    };
    const auto is_ruled_out = [&](const StandIn& option) {
      return speed_of(option) < 1 / tolerance ||
             (option.is_last_resort() && !best.is_last_resort());
    };
    const std::span within(options.begin(), std::ranges::find_if(options, is_ruled_out));
    for (const StandIn& option : within) {
      if (has_kernels_of(option)) return option;
    }
    const StandIn* wanted = &best;
    double most = 0;
    for (const StandIn& option : within) {
      const double speed = speed_of(option);
      const double worth = speed * vote_for(option, speed);
      if (worth > most) wanted = &option;
      most = std::max(most, worth);
    }
    if (!surveys_) add_kernels_of(*wanted);
    return *wanted;
  }

  // Notes that a call which lacks a kernel could run the option at that share of the best speed.
  // Returns the votes so far for each kernel that it would add.
  double vote_for(const StandIn& option, double speed) {
    const double generality = 1 + kWorthOfGenerality * double(option.generality);
    const Program program = option.candidate->lower();
    double cost = 0;
    for (const Source* source : sources_of(program)) {
      if (kernels_.contains(source->text)) continue;
      cost += 1 / (votes_[std::hash<std::string>{}(source->text)] += speed);
    }
    return generality / std::max(cost, 1 / double(calls_));
  }

  void add_kernels_of(const StandIn& option) {
    const auto& [generality, analysis, candidate] = option;
    tried_.insert(candidate->name);
    const Program program = candidate->lower();
    for (const Source* source : sources_of(program)) kernels_.emplace(source->text, *source);
    if (!candidate->needs_check) return;
    if (const std::optional<Signature> probe = probe_for(*analysis, *candidate)) {
      for (const Candidate* each : {candidate, &analysis->candidates().back()}) {
        add(*probe, probe_device(analysis->device()), probe_policy(each->name), kAnyTime);
      }
    }
  }

  void add_calls_of(const StandIn& option, const PlannedCall& call, double tolerance) {
    for (const Signature& inner : calls_made_by(context_, *option.analysis, *option.candidate)) {
      const auto [covered, is_new] =
          inner_tolerances_.try_emplace(workload_line(inner, call.device, {}), tolerance);
      if (!is_new && covered->second <= tolerance) {
        ++calls_;
        continue;
      }
      covered->second = tolerance;
      add(inner, call.device, {.deterministic = call.policy.deterministic}, tolerance);
    }
  }

  Context& context_;
  SourceSet& kernels_;
  // Lowering takes most of the time, and a candidate that was never added seldom has its kernels.
  std::unordered_set<std::string> tried_;
  std::unordered_map<std::size_t, double> votes_;  // by the hash of a kernel's text
  // Of this draw, whose forms and candidates often make the same calls.
  std::unordered_map<std::string, double> inner_tolerances_;
  Index calls_ = 0;
  bool surveys_ = true;
};

}  // namespace

void cover_every_size(Context& context, std::span<const Outline> outlines, const Target& target,
                      const Policy& policy, SourceSet& kernels) {
  constexpr std::uint64_t kSeed = 1;
  std::vector<DeviceInfo> devices{target.info};
  if (!target.backend) std::ranges::copy(relatives_of(target.info), std::back_inserter(devices));
  Variations variations(outlines, target.info, kSeed);
  Cover cover(context, kernels);
  const bool is_bound =
      !policy.pinned.empty() || policy.deterministic || context.settings.deterministic;
  const Index patience = is_bound ? kBoundPatience : kPatience;
  for (Index draw = 0, idle = 0; draw <= kSurveyDraws || idle < patience; ++draw, ++idle) {
    cover.start_draw(draw);
    const std::optional<Variations::Variation> variation = variations.next();
    if (!variation) continue;
    const std::size_t kernels_before = kernels.size();
    const Index calls_before = cover.calls();
    try {
      cover.add(variation->call, devices[draw % std::ssize(devices)], policy,
                tolerance_for(variation->kinship, draw), variation->needs_general_form);
    } catch (const Error& error) {
      // The application's own call would be refused too: a pin does not fit, or a limit is passed.
      if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::unsupported) {
        throw;
      }
    }
    idle += (cover.calls() - calls_before) / kCallsPerDraw;
    if (kernels.size() == kernels_before) continue;
    idle = 0;
    variations.dwell();
  }
}

}  // namespace accy
