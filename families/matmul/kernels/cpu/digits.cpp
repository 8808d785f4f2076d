// Rows of a times quantised weights: the arithmetic of digits.hpp, with a column in each lane.
#include "families/matmul/kernels/cpu/digits.hpp"

using given::InB, given::kTileRows;

class Digits {
 public:
  using Run = DigitRun;
  // With three digits, only those that share bytes: a long loop is slow on a core that is shared.
  static constexpr int kRunsAtOnce = kTileRows > 1 ? 1
                                                   : lesser(kRunsInBlock, kGroupsInRun > 1 ? 4
                                                                          : kDigits > 1    ? 2
                                                                                           : 8);
  static constexpr bool kFetchesAhead = kTileRows == 1;

  ACCY_FN static int height(Index rows) { return kTileRows == 1 ? 1 : int(rows); }

  ACCY_FN void add(const Group& group, int part, const Run* runs, int height, Sums* sums) {
    const auto add_row = [&](int row, auto codes) __attribute__((always_inline)) {
      const auto dots = GroupDots::of<kPiece>(codes, [&](int digit, int quad) {
        return load_for_pieces<kPiece>(runs[row].quads[digit] + part * Group::kQuads + quad);
      });
      bounds_[row].add(sums[row], dots, group, RunLanes(runs[row], part));
    };
    const auto decoded = [&](int quad, int vector) __attribute__((always_inline)) {
      return adapted(piece_codes<kPiece>(group, quad, vector));
    };
    if constexpr (kTileRows == 1) {
      add_row(0, decoded);
    } else {
      Words codes[Group::kQuads];
#pragma unroll
      for (int quad = 0; quad < Group::kQuads; ++quad) codes[quad] = decoded(quad, 0);
      int row = 0;
#pragma nounroll
      do {
        add_row(row, [&](int quad, int /*vector*/) { return codes[quad]; });
      } while (++row < height);
    }
  }

  ACCY_FN void conclude(Sums* totals, int height) const {
    for (int row = 0; row < height; ++row) {
      totals[row] = vouched_for(totals[row], bounds_[row].margin());
    }
  }

 private:
  // In quads. Wider pieces need fewer loads from a, and narrower ones stay in i16 for longer. A
  // field of fifth bits is gathered with a row in each lane anyway.
  static constexpr bool kHasBitField = kSame<InB, q5_0> || kSame<InB, q5_1>;
  static constexpr int kPiece = kTileRows > 1 || kHasBitField ? 1 : kDigits > 1 ? 2 : 4;

  ErrorBound bounds_[kTileRows];
};

ACCY_KERNEL() { multiply_weights<ColumnsInLanes<Digits>>(args, host); }
