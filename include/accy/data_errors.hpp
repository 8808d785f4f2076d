// For bindings to other languages: the earliest reports of bad data in calls on a GPU.
#pragma once

#include "accy/export.hpp"
#include "accy/op.hpp"
#include "accy/tensor.hpp"

namespace accy::detail {

// Throws the DataError that `op` would find in those of its inputs that are still on the host.
ACCY_API void check_data(OpView op, Tensors tensors);

// Throws a DataError if a kernel that this thread launched has met bad data, on any stream, and
// nothing has reported that yet. It does not wait, and calls no driver.
ACCY_API void report_data_errors();

}  // namespace accy::detail
