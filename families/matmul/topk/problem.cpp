#include "families/matmul/topk/problem.hpp"

#include "families/matmul/rules.hpp"

namespace accy::matmul {

std::vector<Layout> product_layouts(std::span<const Layout> tensors) {
  std::vector<Layout> layouts(tensors.begin(), tensors.end() - 1);
  layouts.back().shape = result_shape(tensors[0], tensors[1]);
  return layouts;
}

Search::Search(const Request& request)
    : device(request.device),
      operands(request.operands.begin(), request.operands.end() - 1),
      values(operands.back()),
      indices(request.operands.back()) {
  const auto op = decode<MatmulTopK>(request.op);
  k = op.k;
  smallest = op.smallest;
  product_op = product_of(op);
  operands.back().shape = result_shape(operands[0], operands[1]);
  epilogue = parse_epilogue(product_of(op), std::vector<Layout>(operands.begin(), operands.end()));
}

Shape Search::product(const std::vector<Operand>& tensors) const {
  return matmul_shape({.op = product_op.view(), .operands = tensors, .device = device});
}

ProblemKey Search::key() const {
  std::vector<Operand> dense = operands;
  dense.back().strides = Layout::row_major(values.dtype, shape()).strides;
  const Shape whole = product(dense);
  ProblemKey key = matmul_key(whole);
  key.extents = {ceil_div(rows(), whole.batches()), length(), key.extents[2], whole.batches(), k};
  key.weights = {1, 1, 1, 1, 0.5};
  return key;
}

}  // namespace accy::matmul
