// What a scan computes, whatever its layout.
#pragma once

#include "accy/ops/scan.hpp"
#include "families/common/expression.hpp"

namespace accy::scan {

enum class Combine { sum, prod, min, max, expression };

Combine classify_combine(std::string_view combine);

// The named operators are expressions too, so one path serves all. Refuses bad fields.
struct Operation {
  Operation(const Scan& scan, DType input, DType output);

  Combine kind;
  DType accumulator;
  bool exclusive;
  // An exclusive scan starts from a given identity as from a first element. A named operator's own
  // is only written, since 0 + -0 would lose the sign.
  bool seeded;
  Expression combine;
  Expression identity;

  // Whether every grouping of the elements gives the same bits.
  bool exact() const;
  // Whether elements may also be reordered. A floating product of every eighth factor can overflow
  // where no run of neighbours does.
  bool commutative() const;

  Scalar apply(Scalar earlier, Scalar later) const;
};

}  // namespace accy::scan
