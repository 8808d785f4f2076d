#include "families/einsum/lowering.hpp"

#include <algorithm>

#include "accy/ops/copy.hpp"
#include "accy/ops/map.hpp"
#include "accy/ops/matmul.hpp"
#include "accy/ops/reduce.hpp"
#include "accy/ops/syrk.hpp"
#include "families/einsum/arrangement.hpp"
#include "families/einsum/schedule.hpp"
#include "families/einsum/search.hpp"

namespace accy::einsum {
namespace {

// Of intermediates, unless memory is short: as much as any kernel gains from.
constexpr Index kRoomyAlignment = 256;
// Paths to try, each with less room than the last, before a memory_limit is refused.
constexpr int kMostSearches = 4;
constexpr Index kLeastSyrkRows = 16;

// Syrk's time beside Matmul's. It has half the sums to make, and then mirrors them.
double syrk_share(Index depth) { return std::min(0.6 + 32 / double(depth), 1.25); }

enum class Symmetry { ignore, exploit };

class Emitter {
 public:
  explicit Emitter(const Contraction& contraction, Symmetry symmetry = Symmetry::ignore)
      : contraction_(contraction),
        symmetry_(symmetry),
        schedule_(contraction.network.count() + 1) {}

  // What calls of Syrk save, which may be negative. Empty if there are none.
  std::optional<double> saved_ns() const { return saved_ns_; }

  Program one_operand() {
    transfer({0, contraction_.inputs[0]}, out());
    return schedule_.program(1);
  }

  Program products(const Path& path, const Arrangement& arrangement, Index alignment) {
    std::vector<Value> made;
    // An operand's own labels are summed only when it is needed, so that the sum is held briefly.
    const auto factor = [&](int node) {
      const int count = contraction_.network.count();
      if (node >= count) return made[node - count];
      const Value given{node, contraction_.inputs[node]};
      const View& summed = arrangement.operands[node];
      return summed.labels == given.view.labels ? given : transfer(given, temporary(summed));
    };
    for (const Product& product : arrangement.products) {
      std::array<Value, 2> inputs;
      for (const int side : {0, 1}) {
        const auto& [view, copied] = product.inputs[side];
        inputs[side] = factor(path[made.size()][side]);
        if (copied) inputs[side] = transfer(inputs[side], temporary(view));
      }
      const Value result = made.size() + 1 == path.size() ? out() : temporary(product.result);
      const Value written = product.draft ? temporary(*product.draft) : result;
      if (product.folding) {
        contract(inputs[0], inputs[1], written, *product.folding);
      } else {
        multiply(inputs[0], inputs[1], written);
      }
      made.push_back(product.draft ? transfer(written, result) : result);
    }
    return schedule_.program(alignment);
  }

 private:
  struct Value {
    Schedule::Place place = 0;
    View view{};
  };

  Value out() const { return {contraction_.network.count(), contraction_.out}; }

  Value temporary(const View& view) {
    const double bytes = contraction_.network.size(view.labels) * double(bytes_of(view.dtype));
    if (bytes > double(kMaxBytes)) {
      fail(ErrorCode::out_of_memory, "a copy of an operand would take {:.3g} bytes", bytes);
    }
    return {schedule_.temporary(contraction_.layout(view, view.order()).reach().bytes()), view};
  }

  Schedule::Use use(const Value& value, const Dims& order) const {
    return {value.place, contraction_.layout(value.view, order)};
  }

  // Sums over the labels that `to` lacks, or else copies.
  Value transfer(const Value& from, Value to) {
    const Dims order = from.view.order();
    Dims summed;
    for (int axis = 0; axis < int(order.size()); ++axis) {
      if (!has(to.view.labels, int(order[axis]))) summed.push_back(axis);
    }
    schedule_.call(summed.empty() ? OwnedOp(Copy{}) : OwnedOp(Reduce{.axes = summed}),
                   {use(from, order), use(to, filtered(order, to.view.labels))});
    return to;
  }

  void multiply(const Value& a, const Value& b, const Value& c) {
    const Dims order = c.view.order();
    schedule_.call(Map{"e0 * e1"}, {use(a, order), use(b, order), use(c, order)});
  }

  void contract(const Value& a, const Value& b, const Value& c, const Folding& folding) {
    const Dims batch = c.view.order(c.view.labels & ~folding.m.labels & ~folding.n.labels);
    const auto matrices = [&](const Value& value, const Run& rows, const Run& columns) {
      Schedule::Use matrix = use(value, batch);
      for (const Run* run : {&rows, &columns}) {
        matrix.layout.shape.push_back(run->size);
        matrix.layout.strides.push_back(run->stride_in(value.view));
      }
      return matrix;
    };
    const auto& [m, n, k, ns] = folding;
    if (symmetry_ == Symmetry::exploit && are_twins(a, b) && m.size >= kLeastSyrkRows &&
        matrices(a, m, k).layout == matrices(b, n, k).layout) {
      saved_ns_ = saved_ns_.value_or(0) + (1 - syrk_share(k.size)) * ns;
      schedule_.call(Syrk{Uplo::full}, {matrices(a, m, k), matrices(c, m, n)});
    } else {
      schedule_.call(Matmul{}, {matrices(a, m, k), matrices(b, k, n), matrices(c, m, n)});
    }
  }

  bool are_twins(const Value& a, const Value& b) const {
    const auto [first, second] = std::minmax(a.place, b.place);
    return second < contraction_.network.count() && contraction_.twin_of[second] == first;
  }

  const Contraction& contraction_;
  Symmetry symmetry_;
  Schedule schedule_;
  std::optional<double> saved_ns_;
};

Program zeros(const Contraction& contraction) {
  const Layout out = contraction.layout(contraction.out, contraction.out.order());
  const BufferRef target = BufferRef::of_operand(contraction.network.count());
  const Reach reach = out.reach();
  Program program;
  if (reach.bytes() == out.size() * bytes_of(out.dtype)) {
    program.steps.emplace_back(Fill{target + reach.begin, reach.bytes()});
    return program;
  }
  const BufferRef zero = program.scratch(bytes_of(out.dtype));
  program.steps.emplace_back(Fill{zero, bytes_of(out.dtype)});
  program.steps.emplace_back(Call{Copy{}, {{zero, Layout{out.dtype}}, {target, out}}});
  return program;
}

Lowered with_facts(Lowered lowered, const Contraction& contraction, const Path& path) {
  const Network& network = contraction.network;
  std::vector<Dims> positions;
  for (const auto& pair : by_position(path)) positions.emplace_back(pair);
  if (path.empty()) positions.push_back({0});

  double flops = 0;
  if (!contraction.sums_nothing()) {
    flops = network.flops(path);
    for (int operand = 0; operand < network.count(); ++operand) {
      const Labels given = contraction.inputs[operand].labels;
      if (given != network.operands[operand].labels) flops += network.size(given);
    }
  }
  lowered.program.facts = {{"path", std::move(positions)},
                           {"flops", flops},
                           {"peak_bytes", double(lowered.program.scratch_bytes)}};
  return lowered;
}

std::optional<Lowered> with_syrk(const Contraction& contraction, const Path& path,
                                 const Arrangement& arrangement, Index alignment) {
  if (std::ranges::max(contraction.twin_of) < 0) return std::nullopt;
  Emitter emitter(contraction, Symmetry::exploit);
  Program program = emitter.products(path, arrangement, alignment);
  if (!emitter.saved_ns()) return std::nullopt;
  const double ns = arrangement.ns - *emitter.saved_ns();
  return with_facts({std::move(program), ns}, contraction, path);
}

Lowerings lower_products(Contraction& contraction, const Einsum& op, const Estimator& estimator) {
  Network& network = contraction.network;
  const Index element = bytes_of(contraction.accumulator);
  const Index limit = op.memory_limit > 0 ? std::min(op.memory_limit, kMaxBytes) : kMaxBytes;
  double least = HUGE_VAL;
  Path last;
  // The first search ignores the limit. Later ones bound what one step holds, which is less than
  // the plan does: copies, and the intermediates that wait meanwhile, come on top.
  for (int searches = 0; searches < kMostSearches; ++searches) {
    const Path path = find_path(network, op);
    if (path == last) break;
    last = path;
    const double widest = network.widest_step(path);
    double bytes = widest * double(element);
    for (const Aim aim : {Aim::speed, Aim::memory}) {
      if (widest * double(element) > double(kMaxBytes)) break;
      const Arrangement arrangement = arrange(contraction, estimator, path, aim);
      const Index alignment =
          aim == Aim::speed ? kRoomyAlignment : std::max(element, bytes_of(contraction.out.dtype));
      Program program = Emitter(contraction).products(path, arrangement, alignment);
      if (program.scratch_bytes <= limit) {
        return {with_facts({std::move(program), arrangement.ns}, contraction, path),
                with_syrk(contraction, path, arrangement, alignment)};
      }
      bytes = double(program.scratch_bytes);
    }
    least = std::min(least, bytes);
    network.room = std::min(double(limit) / double(element), widest - 1);
  }
  if (op.memory_limit == 0) {
    fail(ErrorCode::out_of_memory, "the intermediates of the best path found take {:.3g} bytes",
         least);
  }
  refuse("no plan found is within the memory_limit of {} bytes; the smallest found needs {:.0f}",
         op.memory_limit, least);
}

}  // namespace

Lowerings lower(Contraction contraction, const Einsum& op, Device::Kind kind) {
  const Estimator estimator(contraction, kind);
  if (contraction.sums_nothing()) {
    const Path any = find_path(contraction.network, {.strategy = Strategy::left_to_right});
    return {
        with_facts({zeros(contraction), estimator.sweep_ns(contraction.out, {&contraction.out})},
                   contraction, any)};
  }
  if (contraction.network.count() > 1) return lower_products(contraction, op, estimator);
  return {with_facts({Emitter(contraction).one_operand(),
                      estimator.transfer_ns(contraction.inputs[0], contraction.out)},
                     contraction, {})};
}

}  // namespace accy::einsum
