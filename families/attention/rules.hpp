// What makes a call of Attention valid, and the sizes and types that follow from it.
#pragma once

#include "accy/ops/attention.hpp"
#include "families/common/expression.hpp"

namespace accy::attention {

// Among a call's tensors, which start with q, k and v, and end with out.
inline constexpr std::size_t kLengthsOperand = 3;
inline std::size_t first_extra(const Attention& op) { return op.lengths ? 4 : 3; }

struct Sizes {
  // Refuses tensors that do not go together.
  Sizes(const Layout& q, const Layout& k, const Layout& v);

  Dims batch;
  bool has_heads;  // false if all three are matrices
  Index heads;
  Index key_heads;
  Index queries;
  Index keys;
  Index features;
  Index value_features;

  // The heads of q that share one of k.
  Index members() const { return heads / key_heads; }
  // [..., heads, rows, columns].
  Dims shape(Index head_count, Index rows, Index columns) const;
  Dims scores() const { return shape(heads, queries, keys); }
  Dims result() const { return shape(heads, queries, value_features); }
  double default_scale() const;
  // Along the batch axes; empty if it does not broadcast to them.
  std::optional<Dims> strides_of_lengths(Layout lengths) const;
};

// f64 if q, k, v or out is, and else f32.
DType accumulator_of(std::span<const Layout> tensors);

std::optional<Expression> score_of(const Attention& op, std::span<const Layout> tensors);

void check_call(const Attention& op, std::span<const Layout> tensors);

}  // namespace accy::attention
