#pragma once

#include <nanobind/nanobind.h>

#include "accy/tensor.hpp"

namespace accy::python {

namespace nb = nanobind;

// A view, and the Python object that keeps its memory alive.
struct Array {
  Tensor tensor;
  nb::object owner;
};

constexpr bool is_floating(DType dtype) { return dtype >= DType::f16; }

}  // namespace accy::python
