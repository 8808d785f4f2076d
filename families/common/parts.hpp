#pragma once

#include <algorithm>

#include "runtime/family.hpp"

namespace accy {

// How the elements of one total may be cut into consecutive parts. It depends on the sizes alone,
// never on the device, since the cuts decide the last bits.
struct Parts {
  Index span = 1;
  Index count = 1;

  // About `wanted` parts of `length`, each a multiple of `least`.
  static Parts of(Index length, Index wanted, Index least) {
    const Index span = round_up(std::max<Index>(ceil_div(length, wanted), 1), least);
    return {span, std::max<Index>(ceil_div(length, span), 1)};
  }
};

}  // namespace accy
