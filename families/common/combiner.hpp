// The `combine` and `identity` fields of the ops that total elements.
#pragma once

#include "families/common/expression.hpp"

namespace accy {

enum class Combine { sum, prod, min, max, expression };

Combine classify_combine(std::string_view combine);
// NumPy's type for such totals: it widens small integers for sums and products.
DType combined_type(Combine kind, DType input);

// The named operators are expressions too, so one path serves all. Refuses bad fields.
struct Combiner {
  Combiner(std::string_view combine_text, std::string_view identity_text, DType input,
           DType output);

  Combine kind;
  DType accumulator;
  bool has_identity;  // the user's, or a named operator's own
  Expression combine;
  Expression identity;  // 0 if there is none

  // Whether every grouping of the elements gives the same bits.
  bool exact() const;
  // Whether elements may also be reordered. A floating product of every eighth factor can overflow
  // where no run of neighbours does.
  bool commutative() const;

  Scalar apply(Scalar earlier, Scalar later) const;
};

}  // namespace accy
