// The tuning keys. Users' tables hold their fingerprints, so the spelling must stay.
#include "families/common/types.hpp"
#include "families/matmul/problem.hpp"

namespace accy::matmul {

ProblemKey matmul_key(const Shape& shape) {
  const auto quads = [&](const Matrix& matrix) {
    return shape.device.is_cuda() && has_quads(matrix) ? "4" : "";
  };
  const auto factor = [&](const Matrix& matrix, const char* outer) {
    const Order order = order_of(matrix);
    if (shape.k() == 0) return std::string("unread");
    if (order == Order::strided) return std::string("strided");
    return formatted("{}{}", order == Order::along_depth ? "k" : outer, quads(matrix));
  };
  const bool dense = shape.n() == 1 || step_of(shape.c) == ColumnStep::unit;
  std::string operation = formatted("a={} b={} c={}{} acc={} out={} beta={}", factor(shape.a, "m"),
                                    factor(shape.b, "n"), dense ? "n" : "strided", quads(shape.c),
                                    accumulator_type(shape.factor_type(), shape.c.dtype),
                                    shape.c.dtype, shape.reads_c ? "any" : "0");
  if (shape.b.dtype != shape.a.dtype) operation += formatted(" b_type={}", shape.b.dtype);
  if (shape.tf32) operation += " tf32";
  if (shape.epilogue) operation += formatted(" epilogue={}", shape.epilogue->canonical());
  if (shape.exact) operation += " exact";
  return {.operation = std::move(operation),
          .dtype = shape.a.dtype,
          .extents = {shape.m(), shape.n(), std::max<Index>(shape.k(), 1), shape.batches()}};
}

ProblemKey syrk_key(const Syrk& op, const Shape& shape) {
  const Index n = shape.n();
  const Index k = std::max<Index>(shape.k(), 1);
  const char* const form = 2 * std::min(n, k) >= std::max(n, k) ? "square"
                           : n > k                              ? "tall"
                                                                : "wide";
  const char* const half = shape.part == Part::lower ? "lower" : "upper";
  return {.operation = formatted("form={} trans={:d} uplo={} {}", form, op.trans,
                                 shape.is_half() ? half : "full", matmul_key(shape).operation),
          .dtype = shape.a.dtype,
          .extents = {n, k, shape.batches()},
          .weights = {2, 1, 1}};
}

}  // namespace accy::matmul
