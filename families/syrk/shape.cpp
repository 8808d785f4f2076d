#include "families/syrk/shape.hpp"

#include "accy/ops/matmul.hpp"

namespace accy::syrk {
namespace {

using matmul::Part;

Part part_of(Uplo uplo) {
  if (uplo == Uplo::full) return Part::symmetric;
  return uplo == Uplo::lower ? Part::lower : Part::upper;
}

std::string_view name_of(Part part) {
  if (part == Part::symmetric) return "full";
  return part == Part::lower ? "lower" : "upper";
}

std::string_view form_of(Index n, Index k) {
  if (2 * std::min(n, k) >= std::max(n, k)) return "square";
  return n > k ? "tall" : "wide";
}

}  // namespace

Layout turned(Layout matrices) {
  const int last = matrices.rank() - 1;
  std::swap(matrices.shape[last - 1], matrices.shape[last]);
  std::swap(matrices.strides[last - 1], matrices.strides[last]);
  return matrices;
}

Shape make_shape(const Request& request) {
  const auto op = decode<Syrk>(request.op);
  const OwnedOp product = Matmul{.alpha = op.alpha, .beta = op.beta};
  Request as_matmul = request;
  as_matmul.op = product.view();
  as_matmul.operands = {request.operands[0], request.operands[0], request.operands[1]};
  Layout& factor = as_matmul.operands[op.trans ? 0 : 1];
  factor = turned(factor);

  Shape shape = matmul::make_shape(as_matmul, part_of(op.uplo));
  shape.c.buffer = BufferRef::of_operand(1);
  shape.a.buffer = shape.b.buffer = shape.k() == 0 ? shape.c.buffer : BufferRef::of_operand(0);
  return shape;
}

ProblemKey key_of(const Syrk& op, const Shape& shape) {
  const Index k = std::max<Index>(shape.k(), 1);
  return {
      .operation = formatted("form={} trans={} uplo={} {}", form_of(shape.n(), k), int(op.trans),
                             name_of(shape.part), matmul::key_of(shape).operation),
      .dtype = shape.a.dtype,
      .extents = {shape.n(), k, shape.batches()},
      .weights = {2, 1, 1}};
}

}  // namespace accy::syrk
