// The text at the head of a .npy file: a Python dictionary of descr, fortran_order and shape.
#pragma once

#include <string>
#include <string_view>

#include "runtime/family.hpp"

namespace accy::cli {

// NumPy has no bf16, so files hold it as raw items or integers of two bytes.
enum class NpyItems { as_described, bf16 };

struct NpyHeader {
  Layout layout;  // Fortran order shows in the strides
  bool big_endian = false;
};

// Refuses malformed text, and names the kind of any type that accy lacks.
NpyHeader parse_npy_header(std::string_view text, NpyItems items);

// For little-endian data in row-major order.
std::string format_npy_header(DType dtype, const Dims& shape);

}  // namespace accy::cli
