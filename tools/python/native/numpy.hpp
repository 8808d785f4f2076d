// NumPy's arrays, through its C API: DLPack would cost more than a small op does.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/python/native/array.hpp"

namespace accy::python::numpy {

// Before any of the others.
void import_api();

bool is_array(nb::handle value);

// As numpy.asarray reads it. An array is copied only if it is misaligned or byte-swapped, or if its
// strides are not whole elements.
// NumPy has bf16 only once the program has imported ml_dtypes.
Array read(nb::handle value, std::optional<DType> dtype = {});
Array allocate(DType dtype, const Dims& shape);
void assign(nb::handle from, nb::handle to);
// An array of opaque elements over a host tensor's memory, which it does not keep alive.
nb::object bits_of(const Tensor& tensor);
bool share_memory(nb::handle a, nb::handle b);
// False if each axis steps over all of the faster ones.
bool may_overlap_itself(nb::handle array);
// The scalar of an array with no axes, as NumPy's functions return it; else the array.
nb::object scalar_or_array(nb::object array);

// From all that numpy.dtype takes, from "bfloat16", and from what prints as "torch.float32" does.
DType parse_dtype(nb::handle value);
// "float32", "bfloat16".
nb::str dtype_name(DType dtype);

// Raises NumPy's AxisError unless a tensor of that rank has the axis.
void check_axis(std::int64_t axis, int rank);

}  // namespace accy::python::numpy
