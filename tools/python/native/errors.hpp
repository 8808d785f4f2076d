// Raising Python's exceptions from C++.
#pragma once

#include <exception>

#include "tools/python/native/array.hpp"

namespace accy::python {

// The pattern is PyErr_Format's.
[[noreturn]] void raise(PyObject* type, const char* pattern, ...);

// Owns what a function of Python's C API returned, or raises its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Makes Python's nearest built-in exception the pending one.
void set_python_error(const std::exception& error);

}  // namespace accy::python
