#include "families/matmul/summation.hpp"

#include <cstdint>

#include "families/common/types.hpp"

namespace accy::matmul {
namespace {

// Whether it has integer factors whose sums must neither wrap nor round.
bool is_exact(const Shape& shape) {
  const DType factor = shape.a.dtype;
  return !is_floating(factor) && bytes_of(factor) <= 2 && is_floating(shape.c.dtype);
}

// How many products of such factors `sum` holds exactly, in whole stages of any kernel.
Index capacity(DType sum, DType factor) {
  constexpr Index kStage = 128;
  const Index values = Index{1} << (8 * bytes_of(factor));
  const Index largest = is_signed_integer(factor) ? values / 2 : values - 1;
  const Index most = sum == DType::i32 ? INT32_MAX : sum == DType::i64 ? INT64_MAX : Index{1} << 53;
  return most / (largest * largest) / kStage * kStage;
}

}  // namespace

DType sum_type(DType factor, DType c, const DeviceInfo& device) {
  if (is_floating(factor) || !is_floating(c)) return accumulator_type(factor, c);
  if (bytes_of(factor) == 1) return DType::i32;
  // Both are exact for 16 bits. Most GPUs are slow at f64, and most CPUs at i64.
  return bytes_of(factor) == 2 && device.is_cuda() ? DType::i64 : DType::f64;
}

bool is_chained(const Shape& shape) {
  return shape.sum == DType::f32 && shape.terms > kMostPlainTerms && shape.k() > kChainDepth;
}

Shape unchained(Shape shape) {
  shape.terms = 0;
  return shape;
}

Index least_slices(const Shape& shape) {
  if (!is_exact(shape) || shape.k() == 0) return 1;
  return ceil_div(shape.k(), capacity(shape.sum, shape.a.dtype));
}

DType total_type(const Shape& shape) {
  if (!is_exact(shape)) return is_chained(shape) ? DType::f64 : shape.sum;
  return shape.k() <= capacity(DType::i64, shape.a.dtype) ? DType::i64 : DType::f64;
}

}  // namespace accy::matmul
