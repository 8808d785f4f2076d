#include "tools/python/native/errors.hpp"

#include <cstdarg>
#include <new>

#include "accy/error.hpp"

namespace accy::python {
namespace {

PyObject* exception_for(const std::exception& thrown) {
  if (dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr) return PyExc_MemoryError;
  if (dynamic_cast<const detail::DataError*>(&thrown) != nullptr) return PyExc_IndexError;
  const auto* error = dynamic_cast<const Error*>(&thrown);
  if (error == nullptr) return PyExc_RuntimeError;
  switch (error->code()) {
    case ErrorCode::invalid_argument: return PyExc_ValueError;
    case ErrorCode::unsupported: return PyExc_NotImplementedError;
    case ErrorCode::out_of_memory: return PyExc_MemoryError;
    case ErrorCode::io: return PyExc_OSError;
    default: return PyExc_RuntimeError;
  }
}

}  // namespace

void raise(PyObject* type, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  PyErr_FormatV(type, pattern, arguments);
  va_end(arguments);
  throw nb::python_error();
}

// Unlike PyErr_SetString, this takes a message whose paths are not UTF-8.
void set_python_error(const std::exception& error) {
  PyErr_Format(exception_for(error), "%s", error.what());
}

}  // namespace accy::python
