#include "families/einsum/problem.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "families/common/types.hpp"

namespace accy::einsum {
namespace {

View view_of(const Layout& layout, const Dims& labels, const Dims& sizes) {
  View view{.dtype = layout.dtype, .strides = sizes};
  std::ranges::fill(view.strides, 0);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    view.labels |= only(int(labels[axis]));
    view.strides[labels[axis]] += layout.strides[axis];
  }
  return view;
}

// Integers that go into a floating output are summed in a type that holds every partial sum, as far
// as f64 can.
DType intermediate_type(std::span<const Layout> inputs, DType out, Index terms) {
  const DType given = product_type(inputs, out);
  // Real operands have a real product.
  out = part_type(out);
  if (is_inexact(given) || !is_floating(out)) return accumulator_type(given, out);
  int bits = 0;
  for (const Layout& input : inputs) {
    bits += 8 * int(bytes_of(input.dtype)) - (is_signed_integer(input.dtype) ? 1 : 0);
  }
  const bool small = std::ldexp(double(terms), bits) <= 0x1p24;
  return small ? accumulator_type(given, out) : DType::f64;
}

}  // namespace

DType common_type(std::span<const Layout> operands) {
  DType common = DType::boolean;
  // Floats first: f16 holds an i8 and a u8, but not the i16 that those two make.
  for (const bool inexact : {true, false}) {
    for (const Layout& operand : operands) {
      if (is_inexact(operand.dtype) != inexact) continue;
      common = promoted_type(common, operand.dtype);
    }
  }
  return common;
}

DType product_type(std::span<const Layout> operands, DType out) {
  const DType common = common_type(operands);
  const auto inexact = [](const Layout& layout) { return is_inexact(layout.dtype); };
  const bool wraps = is_integer(out) && std::ranges::none_of(operands, inexact);
  return wraps && is_floating(common) ? DType::i64 : common;
}

Dims View::order(Labels some) const {
  Dims sorted;
  for (int label = 0; some != 0; ++label, some >>= 1) {
    if ((some & 1) == 0) continue;
    sorted.push_back(label);
    const auto is_inside = [&](Index other) {
      return std::abs(strides[other]) < std::abs(strides[label]);
    };
    for (Index* place = sorted.end() - 1; place != sorted.begin() && is_inside(place[-1]);
         --place) {
      std::swap(place[0], place[-1]);
    }
  }
  return sorted;
}

Contraction::Contraction(const Equation& equation, std::span<const Operand> operands)
    : sizes(equation.sizes),
      out(view_of(operands.back(), equation.output, sizes)),
      axes(equation.inputs),
      network(sizes) {
  Labels seen = out.labels;
  Labels shared = 0;
  for (const Dims& labels : equation.inputs) {
    const Operand& operand = operands[inputs.size()];
    inputs.push_back(view_of(operand, labels, sizes));
    twin_of.push_back(operand.twin_of);
    shared |= seen & inputs.back().labels;
    seen |= inputs.back().labels;
  }
  axes.push_back(equation.output);
  terms = Index(std::min(network.size(seen & ~out.labels), double(kMaxBytes)));
  const std::vector<Layout> given(operands.begin(), operands.end() - 1);
  accumulator = intermediate_type(given, out.dtype, terms);
  network.output = out.labels;
  for (const View& input : inputs) {
    const Labels kept = input.labels & shared;
    const bool summed_first = kept != input.labels && inputs.size() > 1;
    network.operands.push_back({kept, summed_first ? network.size(kept) : 0});
  }
}

bool Contraction::sums_nothing() const { return std::ranges::count(sizes, 0) > 0; }

double Contraction::tensor_bytes() const {
  double total = 0;
  for (int i = 0; i <= network.count(); ++i) {
    auto bytes = double(bytes_of(tensor(i).dtype));
    for (const Index label : tensor(i).order()) {
      if (tensor(i).strides[label] != 0) bytes *= double(sizes[label]);
    }
    total += bytes;
  }
  return total;
}

Contraction Contraction::slice(const Dims& extents) const {
  Contraction part = *this;
  if (extents == sizes) return part;
  Labels left = 0;
  for (int label = 0; label < std::ssize(extents); ++label) {
    if (extents[label] > 1) left |= only(label);
  }
  const auto narrow = [&](View& view) {
    for (const Index gone : view.order(view.labels & ~left)) view.strides[gone] = 0;
    view.labels &= left;
  };
  std::ranges::for_each(part.inputs, narrow);
  narrow(part.out);
  part.sizes = extents;
  part.network = Network(extents);
  part.network.output = part.out.labels;
  for (const auto& [labels, held] : network.operands) {
    part.network.operands.push_back({labels & left, held > 0 ? part.network.size(labels) : 0});
  }
  return part;
}

View Contraction::dense(DType dtype, const Dims& order) const {
  View view{.dtype = dtype, .strides = sizes};
  std::ranges::fill(view.strides, 0);
  Index stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    view.labels |= only(int(order[i]));
    view.strides[order[i]] = stride;
    stride *= sizes[order[i]];
  }
  return view;
}

Layout Contraction::layout(const View& view, const Dims& order) const {
  Layout layout{view.dtype};
  for (const Index label : order) {
    layout.shape.push_back(has(view.labels, int(label)) ? sizes[label] : 1);
    layout.strides.push_back(view.strides[label]);
  }
  return layout;
}

std::vector<Run> Contraction::runs(Labels labels, const View& first, const View& second) const {
  std::vector<Run> found;
  const Dims order = first.order(labels);
  for (std::size_t i = order.size(); i-- > 0;) {
    const int label = int(order[i]);
    const auto continues = [&](const View& view) {
      return view.strides[label] == found.back().stride_in(view) * found.back().size;
    };
    if (found.empty() || !continues(first) || !continues(second)) {
      found.push_back({.innermost = label});
    }
    found.back().labels |= only(label);
    found.back().size *= sizes[label];
  }
  return found;
}

Dims concatenated(std::initializer_list<Dims> orders) {
  Dims all;
  for (const Dims& order : orders) {
    for (const Index label : order) all.push_back(label);
  }
  return all;
}

Dims filtered(const Dims& order, Labels labels) {
  Dims some;
  for (const Index label : order) {
    if (has(labels, int(label))) some.push_back(label);
  }
  return some;
}

ProblemKey key_of(const Equation& equation, const Request& request, bool symmetric) {
  std::vector<std::string> terms;
  Index largest = 1;
  for (const Dims& labels : equation.inputs) {
    largest = std::max(largest, request.operands[terms.size()].size());
    terms.push_back(to_string(labels));
  }
  const Operand& out = request.operands.back();
  std::string operation = formatted("{}->{} out={} symmetric={:d}", joined(terms, ""),
                                    equation.output, out.dtype, symmetric);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    const DType type = request.operands[i].dtype;
    if (type != request.operands[0].dtype) operation += formatted(" type{}={}", i, type);
  }
  return {.operation = std::move(operation),
          .dtype = request.operands[0].dtype,
          .extents = {largest, out.size()}};
}

}  // namespace accy::einsum
