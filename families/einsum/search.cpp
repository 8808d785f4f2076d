// The strategies, each made of the three searches.
#include "families/einsum/search.hpp"

#include <algorithm>

namespace accy::einsum {
namespace {

// Whatever the settings say: past these, a search would take minutes or gigabytes.
constexpr int kMostExactOperands = 22;
constexpr Index kMostBeamStates = Index{1} << 20;

// Up to here an exact search is over before a bound for it could be found.
constexpr int kFewOperands = 8;
// Up to here it is quicker than a beam.
constexpr int kCheapExactOperands = 12;
// `auto` ends within a second, whatever exact_state_limit allows.
constexpr int kMostAutoExactOperands = 18;
constexpr double kMostAutoExactSteps = 3e7;
// One of its steps takes as long as about 100 operations of a contraction, and `auto` gives it a
// tenth of the contraction's time.
constexpr double kFlopsPerExactStep = 1000;
// Its beam is no wider than takes about the contraction's own time, down to a least width.
constexpr double kNarrowestAutoBeam = 32;
constexpr double kFlopsPerBeamState = 30'000;

bool within_state_limit(const Einsum& op, int operands) {
  return operands <= kMostExactOperands && (Index{1} << operands) <= op.exact_state_limit;
}

Path left_to_right(int count) {
  Path path;
  for (int next = 1; next < count; ++next) path.push_back({next == 1 ? 0 : count + next - 2, next});
  return path;
}

Path cheaper(const Network& network, Path first, Path second) {
  return network.cost(second) < network.cost(first) ? std::move(second) : std::move(first);
}

Index widest_beam(const Network& network) {
  return kMostBeamStates / std::max(network.count(), 16);
}

Path refined_beam(const Network& network, Index width) {
  return refined(network, beam_search(network, std::min(width, widest_beam(network))));
}

Path anytime(const Network& network, Index width) {
  Path best = refined_beam(network, width);
  for (Index narrower = 1; narrower < std::min(width, widest_beam(network)); narrower *= 2) {
    best = cheaper(network, std::move(best), refined_beam(network, narrower));
  }
  return best;
}

Path exact(const Network& network, Path known, double most_steps = HUGE_VAL) {
  return exact_search(network, network.operands, {network.output}, network.cost(known), most_steps)
      .value_or(std::move(known));
}

Path first_guess(const Network& network) {
  return network.count() <= kFewOperands ? left_to_right(network.count())
                                         : refined_beam(network, 1);
}

Path automatic(const Network& network, const Einsum& op) {
  const int count = network.count();
  const bool may_be_exact = within_state_limit(op, count) && count <= kMostAutoExactOperands;
  Path best = first_guess(network);
  if (may_be_exact && count <= kCheapExactOperands) return exact(network, std::move(best));

  const double width = std::clamp(network.flops(best) / (count * kFlopsPerBeamState),
                                  kNarrowestAutoBeam, double(widest_beam(network)));
  best = cheaper(network, std::move(best),
                 refined_beam(network, std::min(op.auto_beam_width, Index(width))));
  // The searches for a path within a memory limit are repeated, so they stop here.
  const bool repays = network.room == HUGE_VAL &&
                      std::pow(3, count) / 2 * kFlopsPerExactStep <= network.flops(best);
  return may_be_exact && repays ? exact(network, std::move(best), kMostAutoExactSteps) : best;
}

Path search(const Network& network, const Einsum& op) {
  if (network.count() <= 2) return left_to_right(network.count());
  switch (op.strategy) {
    case Strategy::automatic: return automatic(network, op);
    case Strategy::left_to_right: return left_to_right(network.count());
    case Strategy::greedy: return beam_search(network, 1);
    case Strategy::beam: return refined_beam(network, op.beam_width);
    case Strategy::anytime: return anytime(network, op.beam_width);
    case Strategy::optimal: break;
  }
  return exact(network, first_guess(network));
}

}  // namespace

void check_search(const Einsum& op, int operands) {
  const auto at_least = [](Index least, std::string_view name, Index value) {
    if (value < least) refuse("{} is {}, but must be at least {}", name, value, least);
  };
  at_least(1, "beam_width", op.beam_width);
  at_least(1, "auto_beam_width", op.auto_beam_width);
  at_least(0, "exact_state_limit", op.exact_state_limit);
  at_least(0, "memory_limit", op.memory_limit);
  if (op.strategy != Strategy::optimal || within_state_limit(op, operands)) return;
  const std::uint64_t states = std::uint64_t{1} << operands;
  if (states > std::uint64_t(op.exact_state_limit)) {
    refuse(
        "the strategy optimal needs {} states for {} operands, past the exact_state_limit of "
        "{}; use auto or beam",
        states, operands, op.exact_state_limit);
  }
  refuse(
      "{} operands are past the strategy optimal's limit of {}, whatever exact_state_limit is; "
      "use auto or beam",
      operands, kMostExactOperands);
}

Path find_path(const Network& network, const Einsum& op) {
  const Path path = search(network, op);
  return in_frugal_order(path, network.factors(path));
}

}  // namespace accy::einsum
