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

using detail::is_floating, detail::is_integer, detail::is_signed_integer, detail::type_info;

}  // namespace accy::python
