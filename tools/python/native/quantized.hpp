// accy.Quantized: GGUF's blocks of weights, seen in another array's bytes.
#pragma once

#include "tools/python/native/array.hpp"

namespace accy::python {

struct Quantized {
  // Made once, so that passing it costs less than passing an array.
  Array weights;
  // The caller's array of bytes. A call asks its library about streams and results.
  nb::object raw;
};

// Null for any other object.
const Quantized* as_quantized(nb::handle value);

void bind_quantized(nb::module_& module);

}  // namespace accy::python
