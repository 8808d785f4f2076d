
#include <algorithm>
#include <cstdlib>

#include "families/common/fold.hpp"
#include "families/common/types.hpp"
#include "families/matmul/rules.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

Layout with_unit_axis(Layout layout, int position) {
  layout.shape.push_back(1);
  layout.strides.push_back(0);
  for (Dims* dims : {&layout.shape, &layout.strides}) {
    std::rotate(dims->begin() + position, dims->end() - 1, dims->end());
  }
  return layout;
}

// `layout` is the operand with every axis that NumPy implies, and broadcasts to `batch` matrices.
Matrix matrix_of(const Request& request, int operand, const Layout& layout, Dims batch) {
  const int rank = static_cast<int>(batch.size());
  const Index rows = layout.shape[layout.rank() - 2];
  const Index columns = layout.shape[layout.rank() - 1];
  batch.push_back(rows);
  batch.push_back(columns);
  const Dims strides = *broadcast_strides(layout, batch);
  return {.dtype = layout.dtype,
          .buffer = BufferRef::of_operand(operand),
          .alignment = request.operands[operand].alignment,
          .rows = rows,
          .columns = columns,
          .row_stride = strides[rank],
          .column_stride = strides[rank + 1],
          .batch_strides = std::span(strides.data(), rank)};
}

// b first and c last.
std::vector<Matrix*> matrices_of(Shape& shape) {
  std::vector<Matrix*> matrices{&shape.b, &shape.a};
  for (Matrix& extra : shape.extras) matrices.push_back(&extra);
  matrices.push_back(&shape.c);
  return matrices;
}

void merge_batch_axes(Shape& shape) {
  const std::vector<Matrix*> matrices = matrices_of(shape);
  std::vector<Dims> strides;
  strides.reserve(matrices.size());
  for (const Matrix* matrix : matrices) strides.push_back(matrix->batch_strides);
  const Walk walk = fold(shape.batch, strides);
  shape.batch = walk.sizes;
  for (std::size_t i = 0; i < matrices.size(); ++i) matrices[i]->batch_strides = walk.strides[i];
}

// Batches that share b, and follow on from each other's rows, are one taller product.
void fold_batches_into_rows(Shape& shape) {
  const std::vector<Matrix*> matrices = matrices_of(shape);
  const auto tall = std::span(matrices).subspan(1);
  for (std::size_t axis = shape.batch.size(); axis-- > 0;) {
    const Index m = shape.m();
    const auto follows = [&](const Matrix* matrix) {
      return m == 1 || matrix->batch_strides[axis] == m * matrix->row_stride;
    };
    if (shape.batch[axis] == 1 || shape.b.batch_strides[axis] != 0) continue;
    if (!std::ranges::all_of(tall, follows)) continue;
    for (Matrix* matrix : tall) {
      if (m == 1) matrix->row_stride = matrix->batch_strides[axis];
      matrix->rows *= shape.batch[axis];
    }
    shape.batch[axis] = 1;
  }
  merge_batch_axes(shape);
}

double distinct_bytes(const Matrix& matrix, const Dims& batch) {
  double elements = double(matrix.row_stride == 0 ? matrix.parts() : matrix.rows) *
                    double(matrix.column_stride == 0 ? 1 : matrix.columns);
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (matrix.batch_strides[axis] != 0) elements *= double(batch[axis]);
  }
  return elements * element_bytes(matrix);
}

// Each factor, as sums, must have room on a thread's stack.
bool is_tiny(const Shape& shape) {
  constexpr Index kLongestSide = 64;
  constexpr Index kMostFactorBytes = Index{16} << 10;
  const Index outers = std::max(shape.m(), shape.n());
  return shape.k() > 0 && !shape.has_quantized() && std::max(outers, shape.k()) <= kLongestSide &&
         outers * shape.k() * shape.sum_bytes() <= kMostFactorBytes;
}

Shape make_shape(const Request& request, Part part) {
  const auto op = decode<Matmul>(request.op);
  const int last = static_cast<int>(request.operands.size()) - 1;
  const Layout& a = request.operands[0];
  const Layout& b = request.operands[1];
  const Layout& c = request.operands[last];
  const int batch_rank = std::max({a.rank(), b.rank(), 2}) - 2;

  Shape shape{.device = request.device, .batch = std::span(c.shape.data(), batch_rank)};
  const auto like_c = [&](const Layout& given, int operand) {
    Layout layout{given.dtype, c.shape, *broadcast_strides(given, c.shape)};
    if (a.rank() == 1) layout = with_unit_axis(layout, batch_rank);
    if (b.rank() == 1) layout = with_unit_axis(layout, batch_rank + 1);
    return matrix_of(request, operand, layout, shape.batch);
  };
  shape.c = like_c(c, last);
  for (int operand = 2; operand < last; ++operand) {
    shape.extras.push_back(like_c(request.operands[operand], operand));
  }
  const std::vector<Layout> tensors(request.operands.begin(), request.operands.end());
  shape.epilogue = parse_epilogue(op, tensors);
  if (shape.epilogue) {
    for (const expression::Position& position : shape.epilogue->positions()) {
      shape.extras.push_back(like_c(position.layout(c.shape), last));
    }
  }
  shape.a = matrix_of(request, 0, a.rank() == 1 ? with_unit_axis(a, 0) : a, shape.batch);
  shape.b = matrix_of(request, 1, b.rank() == 1 ? with_unit_axis(b, 1) : b, shape.batch);
  shape.b = transposed(shape.b);

  const ScalarClass alpha = classify(op.alpha);
  if (alpha == ScalarClass::zero || shape.k() == 0) {
    for (Matrix* unread : {&shape.a, &shape.b}) {
      unread->buffer = shape.c.buffer;
      unread->columns = unread->row_stride = unread->column_stride = 0;
      std::ranges::fill(unread->batch_strides, 0);
    }
  }
  shape.slice = shape.k();
  shape.part = part;
  shape.accumulator = accumulator_of(op, tensors);
  shape.sum = is_inexact(c.dtype) ? sum_type(shape) : part_type(shape.accumulator);
  shape.complex_scales = has_complex_scale(op);
  shape.terms = std::max(shape.k(), request.terms);
  shape.chains_vary = shape.device.any_size && shape.sum == DType::f32;
  shape.tf32 = op.tf32 && shape.factor_type() == DType::f32 && shape.sum == DType::f32 &&
               shape.device.cuda.capability >= 80;
  shape.rounds = !shape.device.is_cuda() && shape.sum == DType::f32 &&
                 (may_round(op, a.dtype, b.dtype) || may_round(op, b.dtype, a.dtype));
  shape.scales = shape.k() > 0 && alpha != ScalarClass::one;
  shape.reads_c = classify(op.beta) != ScalarClass::zero;

  merge_batch_axes(shape);
  const bool folds = part == Part::all && shape.batches() > 1;
  for (int side = 0; side < 2 && folds; ++side) {
    fold_batches_into_rows(shape);
    shape = transposed(std::move(shape));
  }
  shape.depth_strides = shape.batch;
  std::ranges::fill(shape.depth_strides, 0);

  shape.a = in_parts(std::move(shape.a), op.conj_a);
  shape.b = in_parts(std::move(shape.b), op.conj_b);

  shape.exact =
      request.exact_sizes && !shape.device.is_cuda() && part == Part::all && is_tiny(shape);

  const bool by_columns =
      shape.c.columns == 1 || std::abs(shape.c.row_stride) < std::abs(shape.c.column_stride);
  return shape.c.rows > 1 && by_columns ? transposed(std::move(shape)) : shape;
}

}  // namespace

Matrix in_parts(Matrix factor, bool conjugated) {
  if (!is_complex(factor.dtype)) return factor;
  factor.form = conjugated ? Form::conjugate : Form::complex;
  factor.dtype = part_type(factor.dtype);
  factor.rows *= 2;
  factor.column_stride *= 2;
  for (Index& stride : factor.batch_strides) stride *= 2;
  return factor;
}

Matrix as_stored(Matrix factor) {
  if (factor.form == Form::real) return factor;
  factor.form = Form::real;
  factor.dtype = complex_type(factor.dtype);
  factor.rows /= 2;
  factor.column_stride /= 2;
  for (Index& stride : factor.batch_strides) stride /= 2;
  return factor;
}

Matrix transposed(Matrix matrix) {
  std::swap(matrix.rows, matrix.columns);
  std::swap(matrix.row_stride, matrix.column_stride);
  return matrix;
}

Layout transposed(Layout matrices) {
  const int last = matrices.rank() - 1;
  std::swap(matrices.shape[last - 1], matrices.shape[last]);
  std::swap(matrices.strides[last - 1], matrices.strides[last]);
  return matrices;
}

Order order_of(const Matrix& factor) {
  if (factor.row_stride == 1) return Order::along_outer;
  // A lone column is as good as contiguous, unless that would promise whole blocks along it.
  const bool is_lone = factor.columns == 1 && !is_quantized(factor.dtype);
  return factor.column_stride == factor.parts() || is_lone ? Order::along_depth : Order::strided;
}

bool runs_along_k(const Matrix& factor) {
  const Index parts = factor.parts();
  return factor.rows == parts || factor.column_stride == parts ||
         std::abs(factor.column_stride) < parts * std::abs(factor.row_stride);
}

ColumnStep step_of(const Matrix& matrix) {
  if (matrix.column_stride == 1) return ColumnStep::unit;
  return matrix.column_stride == 0 ? ColumnStep::broadcast : ColumnStep::any;
}

bool has_quads(const Matrix& matrix) {
  const auto whole = [](Index elements) { return elements % 4 == 0; };
  const bool down = matrix.row_stride == 1;
  const Index parts = matrix.parts();
  return (down || matrix.column_stride == parts) &&
         whole(down ? matrix.rows : parts * matrix.columns) &&
         whole(down ? matrix.column_stride : parts * matrix.row_stride) &&
         std::ranges::all_of(matrix.batch_strides, whole) &&
         (is_quantized(matrix.dtype) ||
          matrix.alignment >= std::min<Index>(16, 4 * bytes_of(matrix.dtype)));
}

DType Shape::factor_type() const { return matmul::factor_type(a.dtype, b.dtype, c.dtype); }

bool Shape::is_complex() const {
  const auto complex = [](const Matrix& matrix) { return accy::is_complex(matrix.dtype); };
  return accy::is_complex(accumulator) || complex(c) || std::ranges::any_of(extras, complex);
}

double Shape::bytes() const {
  double total = distinct_bytes(c, batch) * (reads_c ? 2 : 1) / (is_half() ? 2 : 1);
  for (const Matrix& extra : stored_extras()) total += distinct_bytes(extra, batch);
  // Slices are parts of one matrix.
  const auto slices = double(slice == 0 ? 1 : ceil_div(k(), slice));
  const double b_bytes = part == Part::all ? distinct_bytes(b, batch) : 0;
  return total + (distinct_bytes(a, batch) + b_bytes) / slices;
}

double Shape::finish_cost() const {
  return 1 + (scales ? 1 : 0) + (reads_c ? 2 : 0) + (c.dtype == accumulator ? 0 : 4) +
         2 * double(extras.size()) + (epilogue ? epilogue->cost() : 0);
}

Shape matmul_shape(const Request& request) { return make_shape(request, Part::all); }

Shape syrk_shape(const Syrk& op, const Request& request, bool conjugates) {
  const OwnedOp product = product_of(op, conjugates);
  Request as_matmul = request;
  as_matmul.op = product.view();
  as_matmul.operands = {request.operands[0], request.operands[0], request.operands[1]};
  Layout& factor = as_matmul.operands[op.trans ? 0 : 1];
  factor = transposed(factor);

  const Part half = op.uplo == Uplo::lower ? Part::lower : Part::upper;
  Shape shape = make_shape(as_matmul, op.uplo == Uplo::full ? Part::symmetric : half);
  shape.hermitian = conjugates && is_complex(shape.accumulator);
  shape.c.buffer = BufferRef::of_operand(1);
  shape.a.buffer = shape.b.buffer = shape.k() == 0 ? shape.c.buffer : BufferRef::of_operand(0);
  return shape;
}

Shape transposed(Shape shape) {
  std::swap(shape.a, shape.b);
  shape.c = transposed(shape.c);
  if (shape.is_half()) shape.part = shape.part == Part::lower ? Part::upper : Part::lower;
  for (Matrix& extra : shape.extras) extra = transposed(extra);
  return shape;
}

Shape widened(const Shape& shape) { return shape.m() > shape.n() ? transposed(shape) : shape; }

// Users' tables hold the keys' fingerprints, so their spelling must stay.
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
  const DType a_type = as_stored(shape.a).dtype;
  const DType b_type = as_stored(shape.b).dtype;
  const bool dense = shape.c.columns == 1 || step_of(shape.c) == ColumnStep::unit;
  std::string operation = formatted("a={} b={} c={}{} acc={} out={} beta={}", factor(shape.a, "m"),
                                    factor(shape.b, "n"), dense ? "n" : "strided", quads(shape.c),
                                    accumulator_type(shape.factor_type(), part_type(shape.c.dtype)),
                                    shape.c.dtype, shape.reads_c ? "any" : "0");
  if (b_type != a_type) operation += formatted(" b_type={}", b_type);
  if (shape.tf32) operation += " tf32";
  if (shape.rounds) operation += " round_to_i8";
  if (shape.epilogue) operation += formatted(" epilogue={}", shape.epilogue->canonical());
  if (shape.exact) operation += " exact";
  return {
      .operation = std::move(operation),
      .dtype = a_type,
      .extents = {shape.c.rows, shape.c.columns, std::max<Index>(shape.k(), 1), shape.batches()}};
}

ProblemKey syrk_key(const Syrk& op, const Shape& shape) {
  const Index n = shape.c.columns;
  const Index k = std::max<Index>(shape.k(), 1);
  const char* const form = 2 * std::min(n, k) >= std::max(n, k) ? "square"
                           : n > k                              ? "tall"
                                                                : "wide";
  const char* const half = shape.part == Part::lower ? "lower" : "upper";
  return {.operation = formatted("form={} trans={:d} uplo={} {}", form, op.trans,
                                 shape.is_half() ? half : "full", matmul_key(shape).operation),
          .dtype = as_stored(shape.a).dtype,
          .extents = {n, k, shape.batches()},
          .weights = {2, 1, 1}};
}

}  // namespace accy::matmul
