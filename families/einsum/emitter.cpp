// A nest of loops has the sliced labels of the output outside, and the summed ones inside. The
// results of the inner rounds are added to a total, in f64 if they are floating, which is rounded
// once. A label whose last slice is shorter has a second copy of all that is inside its loop.
#include "families/einsum/emitter.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "accy/ops/copy.hpp"
#include "accy/ops/map.hpp"
#include "accy/ops/matmul.hpp"
#include "accy/ops/reduce.hpp"
#include "accy/ops/syrk.hpp"
#include "families/common/types.hpp"
#include "families/einsum/schedule.hpp"

namespace accy::einsum {
namespace {

constexpr Index kLeastSyrkRows = 16;

// Syrk's time beside Matmul's. It has half the sums to make, and then mirrors them.
double syrk_share(Index depth) {
  constexpr double kArithmeticShare = 0.6;
  constexpr double kMirroringSteps = 32;  // along k, that take as long as the mirroring
  constexpr double kMostShare = 1.25;
  return std::min(kArithmeticShare + kMirroringSteps / double(depth), kMostShare);
}

// Sums over the labels that `to` lacks, or else copies.
OwnedOp transfer_op(const Dims& order, Labels to) {
  Dims summed;
  for (int axis = 0; axis < int(order.size()); ++axis) {
    if (!has(to, int(order[axis]))) summed.push_back(axis);
  }
  return summed.empty() ? OwnedOp(Copy{}) : OwnedOp(Reduce{.axes = summed});
}

class Emitter {
 public:
  Emitter(const Contraction& contraction, const Recipe& recipe, Device::Kind kind)
      : whole_(contraction),
        recipe_(recipe),
        kind_(kind),
        operands_(contraction.network.count()),
        last_step_(operands_ - 2),
        schedule_(operands_ + 1, contraction.terms),
        slice_(contraction.slice(recipe.extents)),
        starts_(contraction.sizes.size()),
        made_(recipe.path.size()) {
    for (int label = 0; label < std::ssize(whole_.sizes); ++label) {
      if (recipe.extents[label] < whole_.sizes[label]) sliced_ |= only(label);
    }
    arrangement_ = arranged({});
  }

  Emitted emit() {
    const std::vector<Nest> nests = nests_of(whole_.network, recipe_.path, sliced_);
    for (int step = 0; step <= last_step_; ++step) {
      const auto nest = std::ranges::find_if(
          nests, [&](const Nest& each) { return std::ranges::count(each.steps, step) > 0; });
      if (nest == nests.end()) {
        product(arrangement_, step, result_of(arrangement_, step));
      } else if (step == nest->steps.back()) {
        loops(*nest);
      }
    }
    emitted_.program = schedule_.program(recipe_.alignment);
    return std::move(emitted_);
  }

 private:
  struct Value {
    Schedule::Place place = 0;
    View view{};
  };

  // Loops

  // Of out in this slice, before the slices of summed labels are added.
  View partial_out() const { return slice_.dense(slice_.accumulator, slice_.out.order()); }

  Arrangement arranged(const std::map<int, View>& settled) const {
    const auto of = [&](const Contraction& part) {
      return arrange(part, Estimator(part, kind_), recipe_.path, recipe_.aim, settled);
    };
    const auto root_sums = [&](const Nest& nest) {
      return nest.steps.back() == last_step_ && (nest.labels & ~whole_.out.labels) != 0;
    };
    if (std::ranges::none_of(nests_of(whole_.network, recipe_.path, sliced_), root_sums)) {
      return of(slice_);
    }
    Contraction part = slice_;
    part.out = partial_out();
    return of(part);
  }

  // Calls body() for each size of slice that the labels have, within the loops over those slices.
  void for_each_slice(std::span<const Index> labels, const std::function<void()>& body) {
    if (labels.empty()) return body();
    const Index label = labels[0];
    const Index extent = recipe_.extents[label];
    const Index size = whole_.sizes[label];

    Repeat loop{.count = size / extent};
    for (int i = 0; i <= operands_; ++i) loop.strides.push_back(extent * byte_stride(i, label));
    const double outer_rounds = std::exchange(rounds_, rounds_ * double(loop.count));
    const bool repeats = loop.count > 1;
    if (repeats) schedule_.begin_loop(std::move(loop));
    for_each_slice(labels.subspan(1), body);
    if (repeats) schedule_.end_loop();
    rounds_ = outer_rounds;
    if (size % extent == 0) return;

    Dims extents = slice_.sizes;
    extents[label] = size % extent;
    Contraction longer = std::exchange(slice_, whole_.slice(extents));
    starts_[label] = size - size % extent;
    for_each_slice(labels.subspan(1), body);
    starts_[label] = 0;
    slice_ = std::move(longer);
  }

  // The nest's steps for one slice. Returns the last one's result.
  Value round(const Nest& nest, bool is_partial) {
    const int top = nest.steps.back();
    std::optional<Arrangement> shorter;
    if (!is_full_slice()) {
      std::map<int, View> settled;
      for (int step = 0; step < last_step_; ++step) {
        if (step == top || std::ranges::count(nest.steps, step) == 0) {
          settled[step] = arrangement_.products[step].result;
        }
      }
      shorter = arranged(settled);
    }
    const Arrangement& used = shorter ? *shorter : arrangement_;
    for (const int step : nest.steps) {
      product(used, step,
              is_partial ? temporary(used.products[step].result) : result_of(used, step));
    }
    return made_[top];
  }

  void loops(const Nest& nest) {
    const int top = nest.steps.back();
    const Dims kept = whole_.out.order(nest.labels & whole_.out.labels);
    const Dims summed = whole_.out.order(nest.labels & ~whole_.out.labels);
    for_each_slice(kept, [&] {
      if (summed.empty()) return void(round(nest, /*is_partial=*/false));
      const DType wide = is_inexact(whole_.accumulator)
                             ? promoted_type(whole_.accumulator, DType::f64)
                             : whole_.accumulator;
      const Dims order =
          (top == last_step_ ? slice_.out : arrangement_.products[top].result).order();
      const Value total = temporary(slice_.dense(wide, order));
      schedule_.clear(total.place);
      for_each_slice(summed, [&] {
        const Value part = round(nest, /*is_partial=*/true);
        schedule_.call(Map{"e0 + e1"}, {use(total, order), use(part, order), use(total, order)});
        charge(
            Estimator(slice_, kind_).sweep_ns(total.view, {&total.view, &part.view, &part.view}));
      });
      made_[top] = transfer(total, result_of(arrangement_, top));
      charge(2 * Estimator(slice_, kind_).transfer_ns(total.view, made_[top].view));
    });
  }

  bool is_full_slice() const { return slice_.sizes == recipe_.extents; }
  void charge(double ns) { emitted_.ns += rounds_ * ns; }

  // Values

  Index byte_stride(int tensor, Index label) const {
    return whole_.tensor(tensor).strides[label] * bytes_of(whole_.tensor(tensor).dtype);
  }

  Value result_of(const Arrangement& arrangement, int step) {
    return step == last_step_ ? Value{operands_, slice_.out}
                              : temporary(arrangement.products[step].result);
  }

  Value temporary(const View& view) {
    const double bytes = slice_.network.size(view.labels) * double(bytes_of(view.dtype));
    if (bytes > double(kMaxBytes)) {
      fail(ErrorCode::out_of_memory, "a copy of an operand would take {:.3g} bytes", bytes);
    }
    if (is_full_slice()) emitted_.buffers.push_back({view.labels, bytes});
    return {schedule_.temporary(slice_.layout(view, view.order()).reach().bytes()), view};
  }

  Schedule::Use use(const Value& value, const Dims& order) const {
    Index offset = 0;
    for (Index label = 0; value.place <= operands_ && label < std::ssize(starts_); ++label) {
      offset += starts_[label] * byte_stride(value.place, label);
    }
    return {value.place, slice_.layout(value.view, order), offset};
  }

  // Steps

  // An operand's own labels are summed only when it is needed, so that the sum is held briefly.
  Value factor(const Arrangement& arrangement, int node) {
    if (node >= operands_) return made_[node - operands_];
    const Value given{node, slice_.inputs[node]};
    const View& summed = arrangement.operands[node];
    return summed.labels == given.view.labels ? given : transfer(given, temporary(summed));
  }

  void product(const Arrangement& arrangement, int step, const Value& result) {
    const Product& way = arrangement.products[step];
    std::array<Value, 2> inputs;
    for (const int side : {0, 1}) {
      const auto& [view, copied] = way.inputs[side];
      inputs[side] = factor(arrangement, recipe_.path[step][side]);
      if (copied) inputs[side] = transfer(inputs[side], temporary(view));
    }
    const Value written = way.draft ? temporary(*way.draft) : result;
    if (way.folding) {
      contract(inputs[0], inputs[1], written, *way.folding);
    } else {
      multiply(inputs[0], inputs[1], written);
    }
    made_[step] = way.draft ? transfer(written, result) : result;
    charge(way.ns);
  }

  Value transfer(const Value& from, Value to) {
    const Dims order = from.view.order();
    schedule_.call(transfer_op(order, to.view.labels),
                   {use(from, order), use(to, filtered(order, to.view.labels))});
    return to;
  }

  void multiply(Value a, Value b, const Value& c) {
    // Map would take u64 beside a signed integer as f64. Products that wrap are those of i64.
    for (Value* factor : {&a, &b}) {
      const bool wraps = is_integer(whole_.accumulator) && a.view.dtype != b.view.dtype;
      if (wraps && factor->view.dtype == DType::u64) factor->view.dtype = DType::i64;
    }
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
    if (recipe_.takes_syrk && are_twins(a, b) && m.size >= kLeastSyrkRows &&
        matrices(a, m, k).layout == matrices(b, n, k).layout) {
      emitted_.has_syrk = true;
      charge((syrk_share(k.size) - 1) * ns);
      schedule_.call(Syrk{Uplo::full}, {matrices(a, m, k), matrices(c, m, n)});
    } else {
      schedule_.call(Matmul{}, {matrices(a, m, k), matrices(b, k, n), matrices(c, m, n)});
    }
  }

  // Whether they start at one address, in every slice.
  bool are_twins(const Value& a, const Value& b) const {
    const auto [first, second] = std::minmax(a.place, b.place);
    if (second >= operands_ || whole_.twin_of[second] != first) return false;
    return std::ranges::all_of(whole_.out.order(sliced_), [&](Index label) {
      return byte_stride(a.place, label) == byte_stride(b.place, label);
    });
  }

  const Contraction& whole_;
  const Recipe& recipe_;
  Device::Kind kind_;
  int operands_;
  int last_step_;
  Labels sliced_ = 0;
  Schedule schedule_;
  Emitted emitted_;

  // The slice that is being emitted, where its labels start but for the loops, and how often it
  // runs.
  Contraction slice_;
  std::vector<Index> starts_;
  double rounds_ = 1;

  Arrangement arrangement_;  // for slices of full size
  std::vector<Value> made_;  // by step
};

}  // namespace

Emitted emit_products(const Contraction& contraction, const Recipe& recipe, Device::Kind kind) {
  return Emitter(contraction, recipe, kind).emit();
}

Emitted emit_one_operand(const Contraction& contraction, Device::Kind kind) {
  const View& from = contraction.inputs[0];
  const View& to = contraction.out;
  const Dims order = from.order();
  Emitted emitted{.ns = Estimator(contraction, kind).transfer_ns(from, to)};
  emitted.program.steps.emplace_back(
      Call{transfer_op(order, to.labels),
           {{BufferRef::of_operand(0), contraction.layout(from, order)},
            {BufferRef::of_operand(1), contraction.layout(to, filtered(order, to.labels))}}});
  return emitted;
}

Emitted emit_zeros(const Contraction& contraction, Device::Kind kind) {
  const Layout out = contraction.layout(contraction.out, contraction.out.order());
  const BufferRef target = BufferRef::of_operand(contraction.network.count());
  const Reach reach = out.reach();
  Emitted emitted{.ns = Estimator(contraction, kind).sweep_ns(contraction.out, {&contraction.out})};
  Program& program = emitted.program;
  if (reach.bytes() == out.size() * bytes_of(out.dtype)) {
    program.steps.emplace_back(Fill{target + reach.begin, reach.bytes()});
    return emitted;
  }
  const BufferRef zero = program.scratch(bytes_of(out.dtype));
  program.steps.emplace_back(Fill{zero, bytes_of(out.dtype)});
  program.steps.emplace_back(Call{Copy{}, {{zero, Layout{out.dtype}}, {target, out}}});
  return emitted;
}

}  // namespace accy::einsum
