// MatmulTopK: the best k of each row of a product whose elements, the scores, are not stored whole.
#pragma once

#include "accy/ops/matmul_topk.hpp"
#include "families/matmul/problem.hpp"

namespace accy::matmul {

// The Matmul whose rows are searched.
inline Matmul product_of(const MatmulTopK& op) { return {.epilogue = op.epilogue}; }
// Its tensors. Its c has the type and strides of the values.
std::vector<Layout> product_layouts(std::span<const Layout> tensors);

struct Search {
  explicit Search(const Request& request);

  DeviceInfo device;
  Index k;
  bool smallest;
  OwnedOp product_op;
  std::vector<Operand> operands;  // of the product; the last is its c
  Operand values;
  Operand indices;
  std::optional<Expression> epilogue;

  const Dims& shape() const { return operands.back().shape; }
  int last_axis() const { return operands.back().rank() - 1; }
  Index length() const { return shape()[last_axis()]; }
  Index rows() const { return values.size() / k; }
  Index depth() const { return operands[0].shape[operands[0].rank() - 1]; }
  BufferRef values_buffer() const { return BufferRef::of_operand(int(operands.size()) - 1); }
  BufferRef indices_buffer() const { return BufferRef::of_operand(int(operands.size())); }

  // The product, or a part of it, as matmul's kernels see it.
  Shape product(const std::vector<Operand>& tensors) const;
  ProblemKey key() const;
};

void offer_fused(Catalog<Search>& catalog);
// The last of these is the last resort.
void offer_tiles(Catalog<Search>& catalog);

Testing<MatmulTopK> matmul_topk_testing();

}  // namespace accy::matmul
