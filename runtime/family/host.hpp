// Elements of host tensors, one at a time, for references, seeded inputs and comparisons.
// No kernel shares this code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "accy/scalar.hpp"
#include "accy/tensor.hpp"
#include "runtime/family/types.hpp"

namespace accy {

// SplitMix64: the same numbers for one seed everywhere, unlike <random>'s distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  // Both ends included.
  Index between(Index low, Index high) {
    return low + static_cast<Index>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  // In [0, 1).
  double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[bits() % items.size()];
  }

 private:
  std::uint64_t state_;
};

Scalar load(const void* element, DType dtype);
// Converts as the numerical contract says: integers wrap, floats round once to nearest, float to
// integer saturates with NaN as 0, and bool is "not zero". A real type takes the real part.
void store(void* element, DType dtype, Scalar value);
// `value` as it would be after a store and a load.
Scalar convert(Scalar value, DType dtype);

inline std::byte* element_at(const Tensor& tensor, std::span<const Index> index) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    offset += index[axis] * tensor.strides()[axis];
  }
  return static_cast<std::byte*>(tensor.data()) + bytes_of(tensor.dtype(), offset);
}

// The element at that index, of any type. A quantised weight is decoded to f32.
Scalar load_at(const Tensor& tensor, std::span<const Index> index);

// Calls visit(index) for each index of a shape, in row-major order.
template <class Visit>
void for_each_index(const Dims& shape, Visit visit) {
  Dims index = shape;
  for (Index& position : index) {
    if (position == 0) return;
    position = 0;
  }
  while (true) {
    visit(static_cast<const Dims&>(index));
    std::size_t axis = shape.size();
    while (axis > 0 && ++index[axis - 1] == shape[axis - 1]) index[--axis] = 0;
    if (axis == 0) return;
  }
}

// Between tensors of one shape that do not overlap, of which `to` is not quantised. Within one type
// it keeps every bit. It is a plain loop, so that moving data to or from a GPU does not need the
// CPU's compiler.
void copy_on_host(const Tensor& from, const Tensor& to);

// Sets each element to next(), which returns anything that makes a Scalar.
template <class Next>
void generate(const Tensor& tensor, Next next) {
  for_each_index(tensor.shape(), [&](const Dims& index) {
    store(element_at(tensor, index), tensor.dtype(), next());
  });
}

// Seeded data for a quantised tensor.
enum class Weights {
  // Every weight, scale and minimum is a whole number of at most kLargestWholeWeight. So they are
  // exact in f16 and bf16, and right kernels agree on their sums.
  whole,
  fractional,  // from about -1 to 1
};
inline constexpr Index kLargestWholeWeight = 256;

// With chance 1 - density, a block is all zeros.
void fill_weights(const Tensor& tensor, Random& random, Weights kind, double density = 1);

}  // namespace accy
