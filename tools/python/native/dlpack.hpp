// Every other library's arrays. Which stream to use, and how to make the library's own kind of
// array, is in accy/_exchange.py.
#pragma once

#include "tools/python/native/array.hpp"

namespace accy::python::dlpack {

// Takes over what __dlpack__ returned.
Array consume(nb::handle capsule);
// Whether its producer says that it is a copy of the array; and saying so. Capsules from before
// DLPack 1.0 cannot.
bool is_copy(nb::handle capsule);
void mark_as_copy(nb::handle capsule);

// accy's own memory.
Array allocate(DType dtype, const Dims& shape, Device device);
// Tells its owner from a library's array.
inline bool is_allocation(nb::handle owner) { return PyCapsule_CheckExact(owner.ptr()); }
// An object with __dlpack__, which ignores streams.
nb::object produce(const Array& array);

}  // namespace accy::python::dlpack
