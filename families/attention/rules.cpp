#include "families/attention/rules.hpp"

#include <cmath>

#include "families/common/fold.hpp"
#include "families/common/types.hpp"

namespace accy::attention {
namespace {

// Kernels count features in an int.
constexpr Index kMostFeatures = Index{1} << 28;

// Counted from the last. A missing axis has size 1.
Index size_from_end(const Layout& layout, int axis) {
  return axis <= layout.rank() ? layout.shape[layout.rank() - axis] : 1;
}

Dims batch_of(const Layout& layout) {
  return std::span(layout.shape.data(), std::max(layout.rank() - 3, 0));
}

}  // namespace

Sizes::Sizes(const Layout& q, const Layout& k, const Layout& v)
    : has_heads(std::max({q.rank(), k.rank(), v.rank()}) > 2),
      heads(size_from_end(q, 3)),
      key_heads(size_from_end(size_from_end(k, 3) == 1 ? v : k, 3)),
      queries(size_from_end(q, 2)),
      keys(size_from_end(k, 2)),
      features(size_from_end(q, 1)),
      value_features(size_from_end(v, 1)) {
  const auto expect = [&](bool holds, std::string_view rule) {
    if (!holds) refuse("{}: q is {}, k is {}, v is {}", rule, q, k, v);
  };
  expect(std::min({q.rank(), k.rank(), v.rank()}) >= 2,
         "q, k and v must each have axes of rows and features");
  expect(size_from_end(k, 1) == features, "q and k must have the same number of features");
  expect(size_from_end(v, 2) == keys, "k and v must have the same number of rows");
  expect(size_from_end(v, 3) == key_heads || size_from_end(v, 3) == 1,
         "k and v must have the same number of heads");
  expect(key_heads == 0 ? heads == 0 : heads % key_heads == 0,
         "the number of heads of k and v must divide that of q");
  std::optional<Dims> common = broadcast_shapes(batch_of(q), batch_of(k));
  if (common) common = broadcast_shapes(*common, batch_of(v));
  expect(common.has_value(), "the batch axes, before the heads, do not broadcast");
  batch = *common;
}

Dims Sizes::shape(Index head_count, Index rows, Index columns) const {
  Dims dims = batch;
  if (has_heads) dims.push_back(head_count);
  dims.push_back(rows);
  dims.push_back(columns);
  return dims;
}

double Sizes::default_scale() const { return 1 / std::sqrt(double(std::max<Index>(features, 1))); }

std::optional<Dims> Sizes::strides_of_lengths(Layout lengths) const {
  // With no batch axis, one length may still come as a list.
  while (lengths.shape.size() > batch.size() && lengths.shape[0] == 1) {
    lengths = {lengths.dtype, without_axis(lengths.shape, 0), without_axis(lengths.strides, 0)};
  }
  return broadcast_strides(lengths, batch);
}

DType accumulator_of(std::span<const Layout> tensors) {
  DType accumulator = accumulator_type(DType::f32, tensors.back().dtype);
  for (const Layout& input : tensors.first(3)) {
    accumulator = accumulator_type(input.dtype, accumulator);
  }
  return accumulator;
}

std::optional<Expression> score_of(const Attention& op, std::span<const Layout> tensors) {
  if (op.score.empty()) return std::nullopt;
  const DType x = accumulator_of(tensors);
  expression::Scope scope{{"x"}, {x}, x, x, Sizes(tensors[0], tensors[1], tensors[2]).scores()};
  for (std::size_t i = first_extra(op); i + 1 < tensors.size(); ++i) {
    scope.names.push_back(formatted("e{}", i - first_extra(op)));
    scope.inputs.push_back(tensors[i].dtype);
  }
  return Expression("score", op.score, scope);
}

void check_call(const Attention& op, std::span<const Layout> tensors) {
  const Layout& q = tensors[0];
  const Layout& v = tensors[2];
  const Layout& out = tensors.back();
  const Kinds floating{TypeKind::floating};
  expect_kinds("q", q, floating);
  expect_kinds("k", tensors[1], floating);
  expect_kinds("v", v, floating);
  expect_kinds("out", out, floating);
  if (op.scale && classify(*op.scale) == ScalarClass::complex) refuse("scale must be real");

  const Sizes sizes(q, tensors[1], v);
  if (out.shape != sizes.result()) {
    refuse("out must have the shape {}: q is {}, v is {}, out is {}", sizes.result(), q, v, out);
  }
  if (std::max(sizes.features, sizes.value_features) > kMostFeatures) {
    fail(ErrorCode::unsupported, "the limit is {} features: q is {}, v is {}", kMostFeatures, q, v);
  }
  if (op.lengths) {
    const Layout& lengths = tensors[kLengthsOperand];
    expect_index_type("lengths", lengths);
    if (!sizes.strides_of_lengths(lengths)) {
      refuse("lengths is {}, which does not broadcast to the batch axes {}: q is {}", lengths,
             sizes.batch, q);
    }
  }
  for (std::size_t i = first_extra(op); i + 1 < tensors.size(); ++i) {
    if (!broadcast_strides(tensors[i], sizes.scores())) {
      refuse("e{} is {}, which does not broadcast to the scores' shape {}", i - first_extra(op),
             tensors[i], sizes.scores());
    }
  }
  score_of(op, tensors);
}

}  // namespace accy::attention
