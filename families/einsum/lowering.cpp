#include "families/einsum/lowering.hpp"

#include <algorithm>
#include <utility>

#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

// Of intermediates, unless memory is short: as much as any kernel gains from.
constexpr Index kRoomyAlignment = 256;
// Paths to try within a memory_limit, each with less room than the last.
constexpr int kMostSearches = 4;

// Of one slice of each operand, and of out.
std::vector<Dims> slice_shapes(const Contraction& contraction, const Dims& extents) {
  std::vector<Dims> shapes;
  for (const Dims& axes : contraction.axes) {
    const Labels labels = contraction.tensor(int(shapes.size())).labels;
    Dims& shape = shapes.emplace_back();
    for (const Index label : axes) shape.push_back(has(labels, int(label)) ? extents[label] : 1);
  }
  return shapes;
}

Emitted with_facts(Emitted emitted, const Contraction& contraction, const Recipe& recipe) {
  const Network& network = contraction.network;
  std::vector<Dims> positions;
  for (const auto& pair : by_position(recipe.path)) positions.emplace_back(pair);
  if (recipe.path.empty()) positions.push_back({0});

  double flops = 0;
  if (!contraction.sums_nothing()) {
    flops = network.flops(recipe.path);
    for (int operand = 0; operand < network.count(); ++operand) {
      const Labels given = contraction.inputs[operand].labels;
      if (given != network.operands[operand].labels) flops += network.size(given);
    }
  }
  std::vector<Fact>& facts = emitted.program.facts;
  facts = {{"path", std::move(positions)},
           {"flops", flops},
           {"peak_bytes", double(emitted.program.scratch_bytes)}};
  if (recipe.extents != contraction.sizes) {
    facts.push_back({"slice_shapes", slice_shapes(contraction, recipe.extents)});
  }
  return emitted;
}

// The quickest found within the op's memory_limit.
Prospect best_prospect(Contraction& contraction, const Einsum& op, Device::Kind kind) {
  Network& network = contraction.network;
  const Index element = bytes_of(contraction.accumulator);
  const Index limit = op.memory_limit > 0 ? std::min(op.memory_limit, kMaxBytes) : kMaxBytes;
  const auto unsliced = [&](const Path& path, Aim aim) {
    const Index alignment =
        aim == Aim::speed ? kRoomyAlignment : std::max(element, bytes_of(contraction.out.dtype));
    const Recipe recipe{path, contraction.sizes, aim, alignment};
    return Prospect{recipe, emit_products(contraction, recipe, kind)};
  };

  std::optional<Prospect> best;
  double least_bytes = HUGE_VAL;
  bool has_sliced = false;
  // Returns whether it fits as it is. Slicing until it does is tried for the first one alone.
  const auto consider = [&](Prospect prospect) {
    const bool fits = prospect.peak_bytes() <= limit;
    if (fits || !std::exchange(has_sliced, true)) {
      prospect = sliced(contraction, std::move(prospect), limit, kind);
    }
    least_bytes = std::min(least_bytes, double(prospect.peak_bytes()));
    if (prospect.peak_bytes() <= limit && (!best || prospect.emitted.ns < best->emitted.ns)) {
      best = std::move(prospect);
    }
    return fits;
  };

  // The first search ignores the limit. Later ones bound what one step holds, which is less than
  // the plan does: copies, and the intermediates that wait meanwhile, come on top.
  Path last;
  for (int searches = 0; searches < kMostSearches; ++searches) {
    const Path path = find_path(network, op);
    if (path == last) break;
    last = path;
    const double widest = network.widest_step(path);
    if (const double bytes = widest * double(element); bytes > double(kMaxBytes)) {
      least_bytes = std::min(least_bytes, bytes);
    } else if (consider(unsliced(path, Aim::speed)) || consider(unsliced(path, Aim::memory))) {
      break;
    }
    network.room = std::min(double(limit) / double(element), widest - 1);
  }
  if (best) return std::move(*best);
  if (op.memory_limit == 0) {
    fail(ErrorCode::out_of_memory, "the intermediates of the best path found take {:.3g} bytes",
         least_bytes);
  }
  refuse(
      "no plan found is within the memory_limit of {} bytes; the smallest found that ends in "
      "reasonable time needs {:.0f}",
      op.memory_limit, least_bytes);
}

}  // namespace

Lowerings lower(Contraction contraction, const Einsum& op, Device::Kind kind) {
  if (contraction.sums_nothing()) {
    const Path any = find_path(contraction.network, {.strategy = Strategy::left_to_right});
    return {with_facts(emit_zeros(contraction, kind), contraction, {any, contraction.sizes})};
  }
  if (contraction.network.count() == 1) {
    return {with_facts(emit_one_operand(contraction, kind), contraction, {{}, contraction.sizes})};
  }
  auto [recipe, emitted] = best_prospect(contraction, op, kind);
  Lowerings lowerings{with_facts(std::move(emitted), contraction, recipe)};
  if (std::ranges::max(contraction.twin_of) >= 0) {
    recipe.takes_syrk = true;
    Emitted symmetric = emit_products(contraction, recipe, kind);
    if (symmetric.has_syrk)
      lowerings.symmetric = with_facts(std::move(symmetric), contraction, recipe);
  }
  return lowerings;
}

}  // namespace accy::einsum
