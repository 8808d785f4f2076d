// What every part of the module shares: a tensor that Python owns, and questions about types.
#pragma once

#include <nanobind/nanobind.h>

#include "accy/outputs.hpp"
#include "accy/tensor.hpp"

namespace accy::python {

namespace nb = nanobind;

// A view, and the Python object that keeps its memory alive.
struct Array {
  Tensor tensor;
  nb::object owner;
};

using detail::is_complex;
using detail::is_floating, detail::is_integer, detail::is_signed_integer, detail::type_info;
using detail::is_quantized;

// The type of a complex type's parts, or any other type itself.
inline DType parts_of(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype == DType::c128 ? DType::f64 : dtype;
}

// The type of NumPy's `a + b`.
inline DType promoted(DType a, DType b) {
  return result_type({view(nullptr, a, {0}), view(nullptr, b, {0})});
}

}  // namespace accy::python
