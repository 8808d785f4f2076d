// Python before 3.14 ends a daemon thread that asks for the GIL during finalisation by unwinding
// its stack. Our destructors would then run without the GIL, or abort. So each call that may ask
// for it, which any Python code does, goes through here, where such a thread sleeps until the
// process ends.
#pragma once

#include <unistd.h>

#include <array>

#include "tools/python/native/errors.hpp"

namespace accy::python {

// `call` uses only Python's C API, and so throws nothing.
template <class Call>
[[gnu::noinline]] auto may_switch_threads(Call call) {
  struct Sleeper {
    ~Sleeper() {
      while (unwinding) pause();
    }
    bool unwinding = true;
  } sleeper;
  const auto result = call();
  sleeper.unwinding = false;
  return result;
}

template <class... Objects>
nb::object call_method(nb::handle self, const char* name, const Objects&... arguments) {
  const nb::object method = checked(PyUnicode_InternFromString(name));
  const std::array all{self.ptr(), arguments.ptr()...};
  return checked(may_switch_threads(
      [&] { return PyObject_VectorcallMethod(method.ptr(), all.data(), all.size(), nullptr); }));
}

inline bool has_attribute(nb::handle value, const char* name) {
  return may_switch_threads([&] { return PyObject_HasAttrString(value.ptr(), name); }) != 0;
}

inline nb::object import_module(const char* name) {
  return checked(may_switch_threads([&] { return PyImport_ImportModule(name); }));
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    may_switch_threads([this] { return (PyEval_RestoreThread(state_), true); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace accy::python
