// The `combine` and `identity` fields of the ops that total elements.
#pragma once

#include "families/common/expression.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy {

enum class Combine { sum, prod, min, max, expression };

Combine classify_combine(std::string_view combine);
// NumPy's type for such totals: it widens small integers for sums and products.
DType combined_type(Combine kind, DType input);

// Whether seeded triples give the same in both groupings, up to rounding. It evaluates an
// expression a few thousand times, and remembers the answer.
bool is_associative(std::string_view combine, DType input, DType output);
// Why the device's candidates that regroup are unfit for it; empty if they are not.
std::string_view why_in_order(std::string_view combine, DType input, DType output,
                              const DeviceInfo& device);

// A complex sum is two real ones, which the CPU's vector kernels take. In these requests x comes
// first, and out last.
bool sums_in_parts(std::string_view combine, const Request& request);
// The request for the real sums: x and out have one more axis, over their parts. If x is real there
// is only one, so out is staged as real.
Request in_parts(Request& request);

// An operator, parsed for given types. The named ones are expressions too, so one path serves all.
// Refuses bad fields.
struct Combiner {
  Combiner(std::string_view combine_text, std::string_view identity_text, DType input,
           DType output);

  DType accumulator;
  bool has_identity;  // the user's, or a named operator's own
  Expression combine;
  Combine kind;         // also `sum` for a + b, and `prod` for a * b
  Expression identity;  // 0 if there is none

  // Whether every grouping of the elements gives the same bits.
  bool exact() const;
  // Whether elements may also be reordered. A floating product of every eighth factor can overflow
  // where no run of neighbours does.
  bool commutative() const;

  bool is_float_sum() const { return kind == Combine::sum && is_floating(part_type(accumulator)); }
  bool is_float_product() const {
    return kind == Combine::prod && is_floating(part_type(accumulator));
  }

  Scalar apply(Scalar earlier, Scalar later) const;
  // Gives a kernel Acc, combine(a, b), identity<V>(), kCommutative, kFloatSum and kFloatProduct.
  void define_in(KernelBuilder& kernel) const;
};

}  // namespace accy
