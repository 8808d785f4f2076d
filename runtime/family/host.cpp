#include "runtime/family/host.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <numeric>

#include "runtime/family/quantized.hpp"
#include "support/text.hpp"

namespace accy {
namespace {

template <class Visit>
auto with_element_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::boolean: return visit(bool{});
    case DType::i8: return visit(std::int8_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::u8: return visit(std::uint8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::u64: return visit(std::uint64_t{});
    case DType::f16: return visit(f16{});
    case DType::bf16: return visit(bf16{});
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::c64: return visit(std::complex<float>{});
    case DType::c128: return visit(std::complex<double>{});
    default: refuse("{} has no elements that can be read or written one by one", dtype);
  }
}

// A double that rounds to 16 bits as the exact value would: the bits that a wide integer loses
// leave a trace in the last one kept.
double without_double_rounding(Scalar value) {
  if (value.kind() == Scalar::Kind::floating) return value.as<double>();
  const bool negative = value.kind() == Scalar::Kind::signed_integer && value.as<Index>() < 0;
  std::uint64_t magnitude = negative ? 0 - value.as<std::uint64_t>() : value.as<std::uint64_t>();
  if (magnitude >> 53 != 0 && (magnitude & 0x7ff) != 0) magnitude = (magnitude & ~0x7ffULL) | 0x800;
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

template <class T>
T cast_to(Scalar value) {
  if constexpr (std::is_class_v<T> && !detail::Complex<T>) {
    return T(without_double_rounding(value));
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (value.kind() != Scalar::Kind::floating) return value.as<T>();
    const auto real = value.as<double>();
    if (std::isnan(real)) return 0;
    if (real <= double(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
    if (real >= double(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
    return static_cast<T>(real);
  } else {
    return value.as<T>();
  }
}

}  // namespace

Scalar load(const void* element, DType dtype) {
  if (dtype == DType::boolean) return *static_cast<const std::uint8_t*>(element) != 0;
  return with_element_type(dtype, [&]<class T>(T value) {
    std::memcpy(static_cast<void*>(&value), element, sizeof(T));
    return Scalar(value);
  });
}

void store(void* element, DType dtype, Scalar value) {
  with_element_type(dtype, [&]<class T>(T /*type*/) {
    const T cast = cast_to<T>(value);
    std::memcpy(element, &cast, sizeof(T));
  });
}

Scalar convert(Scalar value, DType dtype) {
  return with_element_type(dtype, [&]<class T>(T /*type*/) { return Scalar(cast_to<T>(value)); });
}

Scalar load_at(const Tensor& tensor, std::span<const Index> index) {
  const DType dtype = tensor.dtype();
  if (!is_quantized(dtype)) return load(element_at(tensor, index), dtype);
  const Index offset =
      std::inner_product(index.begin(), index.end(), tensor.strides().begin(), Index{0});
  const Index within = offset & (type_info(dtype).block_elements - 1);
  const auto* data = static_cast<const std::uint8_t*>(tensor.data());
  return weight_of(data + bytes_of(dtype, offset - within), dtype, static_cast<int>(within));
}

void copy_on_host(const Tensor& from, const Tensor& to) {
  for_each_index(to.shape(), [&](const Dims& index) {
    if (from.dtype() == to.dtype()) {
      std::memcpy(element_at(to, index), element_at(from, index), size_of(to.dtype()));
    } else {
      store(element_at(to, index), to.dtype(), load_at(from, index));
    }
  });
}

}  // namespace accy
