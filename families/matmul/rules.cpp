#include "families/matmul/rules.hpp"

#include "families/common/fold.hpp"
#include "families/common/types.hpp"

namespace accy::matmul {
namespace {

Dims batch_shape(const Layout& operand) {
  return std::span(operand.shape.data(), std::max(operand.rank() - 2, 0));
}

// That of the same call on the tensors' real parts.
DType real_accumulator(const Matmul& op, std::span<const Layout> tensors) {
  const DType c = part_type(tensors.back().dtype);
  const DType factor = part_type(factor_type(tensors[0].dtype, tensors[1].dtype, c));
  if (op.epilogue.empty() || is_floating(factor)) return accumulator_type(factor, c);

  // Integers' sums are known exactly, so x keeps as many digits as the epilogue computes with.
  DType inputs = promoted_type(factor, expression::floating_casts(op.epilogue));
  for (const Layout& extra : tensors.subspan(2, tensors.size() - kFixedTensors)) {
    inputs = promoted_type(inputs, part_type(extra.dtype));
  }
  if (is_floating(c)) return holding_accumulator(inputs, c);

  const DType word = is_signed_integer(factor) ? DType::i32 : DType::u32;
  // Tensor cores have no sums of 8-bit factors that are wider than a word.
  const bool bytes = size_of(factor) == 1;
  if (bytes && size_of(c) == 4) return factor == DType::i8 ? word : c;
  // Floats and a bool c have no width to wrap at.
  const bool unwrapped = is_floating(inputs) || (c == DType::boolean && size_of(inputs) < 4);
  if (unwrapped || (bytes && size_of(inputs) == 8)) inputs = word;
  const DType usual = holding_accumulator(factor, c);
  return size_of(inputs) > size_of(usual) ? holding_accumulator(usual, inputs) : usual;
}

}  // namespace

Dims result_shape(const Layout& a, const Layout& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    refuse("a and b need at least one axis each: a is {}, b is {}", a, b);
  }
  const Index k = a.shape[a.rank() - 1];
  if (b.shape[std::max(b.rank() - 2, 0)] != k) {
    refuse("inner sizes differ: a is {}, b is {}; b needs {} {}", a, b, k,
           b.rank() == 1 ? "elements" : "rows");
  }
  std::optional<Dims> shape = broadcast_shapes(batch_shape(a), batch_shape(b));
  if (!shape) refuse("the batch axes do not broadcast: a is {}, b is {}", a, b);
  if (a.rank() > 1) shape->push_back(a.shape[a.rank() - 2]);
  if (b.rank() > 1) shape->push_back(b.shape[b.rank() - 1]);
  return *shape;
}

Dims result_shape(const Syrk& op, const Layout& a) {
  if (a.rank() < 2) refuse("a needs at least two axes, but is {}", a);
  Dims shape = a.shape;
  shape[a.rank() - 1] = shape[a.rank() - 2] = a.shape[a.rank() - (op.trans ? 1 : 2)];
  return shape;
}

DType factor_type(DType a, DType b, DType c) {
  const DType both = promoted_type(a, b);
  const bool whole = is_integer(a) && is_integer(b) && is_integer(c);
  return whole && !is_integer(both) ? DType::i64 : both;
}

DType accumulator_of(const Matmul& op, std::span<const Layout> tensors) {
  const DType real = real_accumulator(op, tensors);
  const bool adds_complex =
      classify(op.beta) != ScalarClass::zero && is_complex(tensors.back().dtype);
  const bool complex = is_complex(tensors[0].dtype) || is_complex(tensors[1].dtype) ||
                       has_complex_scale(op) || adds_complex;
  return complex ? promoted_type(real, DType::c64) : real;
}

std::optional<Expression> parse_epilogue(const Matmul& op, std::span<const Layout> tensors) {
  if (op.epilogue.empty()) return std::nullopt;
  const Layout& c = tensors.back();
  const DType x = accumulator_of(op, tensors);
  const DType key_type = part_type(
      accumulator_type(factor_type(tensors[0].dtype, tensors[1].dtype, c.dtype), c.dtype));
  expression::Scope scope{{"x"}, {x}, c.dtype, key_type, c.shape};
  for (std::size_t extra = 0; extra < tensors.size() - kFixedTensors; ++extra) {
    scope.names.push_back(formatted("e{}", extra));
    scope.inputs.push_back(tensors[2 + extra].dtype);
  }
  return Expression("epilogue", op.epilogue, scope);
}

}  // namespace accy::matmul
