// Matmul's, syrk's and herk's rules for shapes, types and fields.
#pragma once

#include "accy/ops/herk.hpp"
#include "accy/ops/matmul.hpp"
#include "accy/ops/syrk.hpp"
#include "families/common/expression.hpp"

namespace accy::matmul {

// a, b and c, beside which a call has only extras.
inline constexpr std::size_t kFixedTensors = 3;

// The shape of a @ b. Refuses operands that cannot be multiplied.
Dims result_shape(const Layout& a, const Layout& b);
Dims result_shape(const Syrk& op, const Layout& a);

// A herk is this syrk, but that it conjugates the factor that is transposed.
inline Syrk as_syrk(const Herk& op) { return {op.uplo, op.trans, op.alpha, op.beta}; }

// The type that holds both factors' values, which is NumPy's. But u64 by a signed integer stays an
// integer if c is one, and so wraps and does not round.
DType factor_type(DType a, DType b, DType c);

// Whether round_to_i8 lets `factor` be rounded beside `other`.
inline bool may_round(const Matmul& op, DType factor, DType other) {
  return op.round_to_i8 && is_floating(factor) && is_quantized(other);
}

// The matmul that computes all of a syrk's c.
inline Matmul product_of(const Syrk& op, bool conjugates = false) {
  return {.alpha = op.alpha,
          .beta = op.beta,
          .conj_a = conjugates && op.trans,
          .conj_b = conjugates && !op.trans};
}

inline bool has_complex_scale(const Matmul& op) {
  return op.alpha.imag() != 0 || op.beta.imag() != 0;
}

// The type of the epilogue's x. It is complex only if one of its terms is.
DType accumulator_of(const Matmul& op, std::span<const Layout> tensors);

// Empty if the op has none.
std::optional<Expression> parse_epilogue(const Matmul& op, std::span<const Layout> tensors);

}  // namespace accy::matmul
