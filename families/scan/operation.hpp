// What a scan computes, whatever its layout.
#pragma once

#include "accy/ops/scan.hpp"
#include "families/common/combiner.hpp"

namespace accy::scan {

// Refuses bad fields.
struct Operation : Combiner {
  Operation(const Scan& scan, DType input, DType output)
      : Combiner(scan.combine, scan.identity, input, output),
        exclusive(scan.exclusive),
        seeded(exclusive && !trimmed(scan.identity).empty()) {
    if (exclusive && !has_identity) {
      refuse("an exclusive scan with combine {} needs an identity", in_quotes(scan.combine));
    }
  }

  bool exclusive;
  // An exclusive scan starts from a given identity as from a first element. A named operator's own
  // is only written, since 0 + -0 would lose the sign.
  bool seeded;
};

}  // namespace accy::scan
