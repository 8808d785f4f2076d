#include "families/matmul/summation.hpp"

#include "families/common/types.hpp"

namespace accy::matmul {
namespace {

// Whether it has integer factors whose sums must neither wrap nor round.
bool is_exact(const Shape& shape) {
  const auto narrow = [](const Matrix& factor) {
    return factor.dtype == DType::boolean ||
           (is_integer(factor.dtype) && bytes_of(factor.dtype) <= 2);
  };
  return narrow(shape.a) && narrow(shape.b) && is_inexact(shape.c.dtype);
}

// How many of its products `sum` holds exactly, in whole stages of any kernel.
Index capacity(DType sum, const Shape& shape) {
  constexpr Index kStage = 128;
  const auto largest = [](const Matrix& factor) {
    const Index values = Index{1} << (8 * bytes_of(factor.dtype));
    return is_signed_integer(factor.dtype) ? values / 2 : values - 1;
  };
  const Index most_integer = bytes_of(sum) == 4 ? INT32_MAX : INT64_MAX;
  const Index most = is_integer(sum) ? most_integer : Index{1} << 53;
  return most / (largest(shape.a) * largest(shape.b)) / kStage * kStage;
}

}  // namespace

DType sum_type(const Shape& shape) {
  if (!is_integer(shape.factor_type())) {
    return part_type(accumulator_type(shape.factor_type(), shape.c.dtype));
  }
  const Index bytes = std::max(bytes_of(shape.a.dtype), bytes_of(shape.b.dtype));
  if (bytes == 1) return DType::i32;
  // Both are exact for 16 bits. Most GPUs are slow at f64, and most CPUs at i64.
  return bytes == 2 && shape.device.is_cuda() ? DType::i64 : DType::f64;
}

bool is_chained(const Shape& shape) {
  return shape.sum == DType::f32 && shape.terms > kMostPlainTerms && shape.k() > kChainDepth;
}

Shape unchained(Shape shape) {
  shape.terms = 0;
  shape.chains_vary = false;
  return shape;
}

Index least_slices(const Shape& shape) {
  if (!is_exact(shape) || shape.k() == 0) return 1;
  return ceil_div(shape.k(), capacity(shape.sum, shape));
}

DType total_type(const Shape& shape) {
  if (!is_exact(shape)) return is_chained(shape) ? DType::f64 : shape.sum;
  return shape.k() <= capacity(DType::i64, shape) ? DType::i64 : DType::f64;
}

}  // namespace accy::matmul
