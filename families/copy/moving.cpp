#include "families/copy/moving.hpp"

#include <cmath>
#include <cstring>

#include "families/common/types.hpp"

namespace accy::copying {

void simplify_cast(DType& from, DType& to) {
  const auto is_integer = [](DType dtype) {
    return !is_floating(dtype) && dtype != DType::boolean;
  };
  if (from != to && !(is_integer(from) && is_integer(to))) return;
  if (size_of(from) >= size_of(to)) from = bits_type(from);
  to = bits_type(to);
}

void fill_for_casting(const Tensor& tensor, Random& random) {
  const DType dtype = tensor.dtype();
  generate(tensor, [&]() -> Scalar {
    if (dtype == DType::boolean) return random.chance(0.5);
    const Index magnitude = random.between(0, dtype == DType::f16 ? 15 : 63);
    if (!is_floating(dtype)) return static_cast<Index>(random.bits()) >> magnitude;
    return std::ldexp(2 * random.unit() - 1, static_cast<int>(magnitude));
  });
}

void move_element(const Tensor& from, const Dims& source, const Tensor& to, const Dims& target) {
  if (from.dtype() == to.dtype()) {
    std::memmove(element_at(to, target), element_at(from, source), size_of(to.dtype()));
  } else {
    store(element_at(to, target), to.dtype(), load(element_at(from, source), from.dtype()));
  }
}

}  // namespace accy::copying
