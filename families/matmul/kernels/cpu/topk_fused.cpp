// The search of topk_search.hpp, with every point scored.
#include "families/matmul/kernels/cpu/topk_search.hpp"

struct EveryRow {
  ACCY_FN static void prepare(const auto&...) {}

  ACCY_FN static Index list(const Queries&, const Strip& strip, Index, u16* listed) {
    for (Index row = 0; row < strip.rows; ++row) listed[row] = row;
    return strip.rows;
  }
};

ACCY_KERNEL() { search<EveryRow>(args, host); }
