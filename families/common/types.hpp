// Which types kernels compute in, for given inputs and outputs. These are rules for kNumberKinds.
#pragma once

#include <algorithm>

#include "runtime/family.hpp"

namespace accy {

// Whether its arithmetic rounds.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
// The one whose parts are f32 or f64.
constexpr DType complex_type(DType part) { return part == DType::f64 ? DType::c128 : DType::c64; }

// The wider of the two, and floating or complex if either is, but never below f32. Between integers
// of one width, the output's.
constexpr DType accumulator_type(DType input, DType output) {
  if (is_complex(input) || is_complex(output)) {
    return complex_type(accumulator_type(part_type(input), part_type(output)));
  }
  if (is_floating(input) || is_floating(output)) {
    return std::max(size_of(input), size_of(output)) == 8 ? DType::f64 : DType::f32;
  }
  return size_of(input) > size_of(output) || output == DType::boolean ? input : output;
}

// The accumulator for an expression, which must see the input's digits and sign. It holds the
// output's values too, if any type holds both.
inline DType holding_accumulator(DType input, DType output) {
  const DType usual = accumulator_type(input, output);
  const DType both = promoted_type(input, usual);
  if (is_floating(usual) || !is_floating(both)) return both;
  return is_signed_integer(input) ? DType::i64 : DType::u64;
}

constexpr bool has_negatives(DType dtype) { return is_inexact(dtype) || is_signed_integer(dtype); }

// Kernels compute with a bool as 0 or 1 in a u8.
constexpr DType arithmetic_type(DType accumulator) {
  return accumulator == DType::boolean ? DType::u8 : accumulator;
}

// For kernels that only move bits: the unsigned integer of that size, or of a type's size.
constexpr DType unsigned_type(Index bytes) {
  for (const DType dtype : kRealTypes) {
    if (is_unsigned_integer(dtype) && bytes_of(dtype) >= bytes) return dtype;
  }
  fail(ErrorCode::unsupported, "no integer type has {} bytes", bytes);
}
constexpr DType bits_type(DType dtype) { return unsigned_type(bytes_of(dtype)); }

// Gives a cast that only moves bits unsigned types, so that all such casts share kernels. No
// integer is aligned as a complex type is.
inline void simplify_cast(DType& from, DType& to) {
  if (is_complex(to) || (from != to && !(is_integer(from) && is_integer(to)))) return;
  if (size_of(from) >= size_of(to)) from = bits_type(from);
  to = bits_type(to);
}

// Refuses a real output for a complex input's values.
inline void expect_no_imaginary_loss(std::string_view input_name, const Layout& input,
                                     std::string_view output_name, const Layout& output) {
  if (!is_complex(input.dtype) || is_complex(output.dtype)) return;
  refuse("{0} is {1}, which would lose the imaginary parts of the complex {2}, {3}", output_name,
         output, input_name, input);
}

// Refuses a tensor of positions whose type kernels do not take.
inline void expect_index_type(std::string_view name, const Layout& layout) {
  if (layout.dtype == DType::i32 || layout.dtype == DType::i64) return;
  refuse("{} must be i32 or i64, and is {}", name, layout);
}

}  // namespace accy
