// A call reduced to a batch of m x n x k products. A syrk is one with a as both factors, no
// epilogue, and a part of c in place of all of it; so is a herk. A complex product is a real one of
// the factors' parts, as Form describes, so m and n count sums and not elements of c.
#pragma once

#include "accy/ops/herk.hpp"
#include "accy/ops/matmul.hpp"
#include "accy/ops/syrk.hpp"
#include "families/common/definition.hpp"
#include "families/common/expression.hpp"
#include "families/matmul/kernels/constants.hpp"

namespace accy::matmul {

// One matrix for each batch. Strides count elements, and are 0 along an axis of size 1.
struct Matrix {
  DType dtype = DType::f32;
  BufferRef buffer{};
  int alignment = 1;
  Index rows = 1;
  Index columns = 1;
  Index row_stride = 0;
  Index column_stride = 0;
  Dims batch_strides{};
  // Of a factor. Unless it is real, all the above count parts, but for row_stride: a row of real
  // parts lies two of those after the last, and its imaginary parts one element after it.
  Form form = Form::real;

  Index parts() const { return form == Form::real ? 1 : 2; }
};

// A factor as the kernels take it, and back.
Matrix in_parts(Matrix factor, bool conjugated);
Matrix as_stored(Matrix factor);

Matrix transposed(Matrix matrix);
// The same memory with its last two axes swapped.
Layout transposed(Layout matrices);

// For costs: a quantised element takes a share of its block.
inline double element_bytes(const Matrix& matrix) {
  return double(bytes_of(matrix.dtype)) / type_info(matrix.dtype).block_elements;
}

// One of the first three. For a complex factor, it is the order of its numbers.
Order order_of(const Matrix& factor);

// Whether k is the axis of a factor's shorter steps through memory, or its only one.
bool runs_along_k(const Matrix& factor);

ColumnStep step_of(const Matrix& matrix);

// Whether every run of four elements along the contiguous axis is whole and aligned.
bool has_quads(const Matrix& matrix);

// Where c starts in a larger product, whose positions the epilogue is to see.
struct Origin {
  BufferRef counters;  // an i64 for each axis
  int last_axis = 0;
  Index setback = 0;  // which is taken off that axis's counter
};

struct Shape {
  DeviceInfo device{};
  Dims batch{};  // at least one axis
  // The factors have a column for each step along k: a is m x k, and b is kept as n x k.
  Matrix a{};
  Matrix b{};
  Matrix c{};
  // After the real ones come the epilogue's positions, which have no buffer.
  std::vector<Matrix> extras{};
  // A product covers `slice` of k, or what is left of it, from the depth that these strides give
  // its batch. Unless k is split, that is all of it.
  Index slice = 0;
  Dims depth_strides{};

  Part part = Part::all;
  DType sum = DType::f32;  // of the sum of products; an integer one wraps
  // Of alpha, beta and the epilogue's x, to which the sum is converted.
  DType accumulator = DType::f32;
  Index terms = 0;              // k, or more if the sums are parts of a longer one
  bool tf32 = false;            // f32 factors that this device may round, summed in f32
  bool rounds = false;          // the factor beside a quantised one may be rounded to 8 bits
  bool scales = false;          // by an alpha that is not 1
  bool reads_c = false;         // for a beta that is not 0
  bool complex_scales = false;  // whether alpha or beta is; else both are real even if x is not
  bool hermitian = false;       // whether a complex result's diagonal is made real
  bool chains_vary = false;     // whether one kernel serves sums in chains and plain ones
  bool steps_vary = false;      // whether a CPU kernel serves any column strides of c and extras
  std::optional<Expression> epilogue{};
  // Whether it may have a kernel of its own, with its sizes as constants.
  bool exact = false;
  std::optional<Origin> origin{};

  std::span<const Matrix> stored_extras() const {
    return {extras.data(), extras.size() - (epilogue ? epilogue->positions().size() : 0)};
  }
  Index m() const { return c.rows * a.parts(); }
  Index n() const { return c.columns * b.parts(); }
  Index k() const { return a.columns; }
  // The type that holds both factors' values.
  DType factor_type() const;
  bool has_quantized() const { return is_quantized(a.dtype) || is_quantized(b.dtype); }
  bool has_complex_factor() const { return a.form != Form::real || b.form != Form::real; }
  // Whether any of its tensors or scales is.
  bool is_complex() const;
  bool is_half() const { return part == Part::lower || part == Part::upper; }
  Index batches() const { return Layout{.shape = batch}.size(); }
  // What the kernels sum in: `sum`, or for integers one of at least 4 bytes.
  Index sum_bytes() const { return std::max<Index>(bytes_of(sum), 4); }
  // What any kernel must read and write.
  double bytes() const;
  // Simple instructions that one element of c takes after its sum.
  double finish_cost() const;
};

// Folds batch axes into m or n wherever the strides allow, and turns the problem so that the rows
// of c are its denser axis. An alpha of 0 becomes a k of 0. A part of c stays square.
Shape matmul_shape(const Request& request);
Shape syrk_shape(const Syrk& op, const Request& request, bool conjugates);

// The same problem, as the transpose of c.
Shape transposed(Shape shape);

// The same problem, with m at most n.
Shape widened(const Shape& shape);

ProblemKey matmul_key(const Shape& shape);
ProblemKey syrk_key(const Syrk& op, const Shape& shape);

// The candidate `vendor`, if the settings allow it: the device's own BLAS, for all or a half of c.
void offer_vendor(Catalog<Shape>& catalog, bool tf32);
// Each offers its device's candidates for either op, ending with the last resort.
void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

// samples.cpp has the random calls, and testing.cpp their data and the references.
Sample sample_matmul(const DeviceInfo& device, Random& random);
Sample sample_syrk(const DeviceInfo& device, Random& random);
Sample sample_herk(const DeviceInfo& device, Random& random);
Testing<Matmul> matmul_testing();
Testing<Syrk> syrk_testing();
Testing<Herk> herk_testing();

}  // namespace accy::matmul
