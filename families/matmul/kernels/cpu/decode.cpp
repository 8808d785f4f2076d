// A few rows times quantised weights, in f32: weights.hpp with a as it is.
//
// A group without an offset is summed over its signed codes, and scaled once. With an offset each
// weight is decoded, since the sums of the two terms could cancel far below their errors.
#include "families/matmul/kernels/cpu/pieces.hpp"
#include "families/matmul/kernels/cpu/weights.hpp"

using given::InB, given::kTileRows;

class Decoding {
  // mxfp4's weights can overflow.
  static constexpr bool kFactorsScales = !InB::kHasOffset && !kSame<InB, mxfp4>;
  static constexpr bool kByPieces = kFactorsScales && kTileRows == 1 && kRunsInBlock == 1;
  static constexpr int kPiece = 16;  // codes, in four quads

 public:
  struct Run {
    Vec<f32, kRun> values;

    // By pieces, the four values that meet the same byte of their words are neighbours.
    ACCY_FN explicit Run(Vec<f32, kRun> a)
        : values(permute(a, a, [](int i) {
            return kByPieces ? i / kPiece * kPiece + i % 4 * 4 + i / 4 % 4 : i;
          })) {}
  };

  static constexpr int kRunsAtOnce = 1;
  static constexpr bool kFetchesAhead = false;

  ACCY_FN static int height(Index /*rows*/) { return kTileRows; }

  ACCY_FN static void add(const Group& group, int part, const Run* runs, int /*height*/,
                          Sums* sums) {
    const f32* const a = reinterpret_cast<const f32*>(runs) + part * InB::kGroup;
    Sums dots[kTileRows];
    if constexpr (kByPieces) {
      dots[0] = dot_by_pieces(group, a);
    } else {
      dot_by_lanes(group, a, dots);
    }
#pragma unroll
    for (int row = 0; row < kTileRows; ++row) {
      sums[row] = kFactorsScales ? multiply_add(dots[row], group.scale * 0x1p-24F, sums[row])
                                 : sums[row] + dots[row];
    }
  }

  ACCY_FN static void conclude(Sums* /*totals*/, int /*height*/) {}

 private:
  ACCY_FN static Sums dot_by_pieces(const Group& group, const f32* a) {
    Sums pieces[4];
#pragma unroll
    for (int i = 0; i < InB::kGroup / 4; ++i) {
      const Sums left = load_for_pieces<4>(a + 4 * i);
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        const Sums b = raised(signed_codes<InB>(piece_codes<4>(group, i / 4 * 4, row)), i % 4);
        pieces[row] = i == 0 ? left * b : multiply_add(left, b, pieces[row]);
      }
    }
    return piece_sums(pieces);
  }

  ACCY_FN static void dot_by_lanes(const Group& group, const f32* a, Sums (&dots)[kTileRows]) {
    // For each row, so that enough FMAs are in flight.
    constexpr int kChains = ceil_div(4, kTileRows);
    Sums chains[kTileRows][kChains];
#pragma unroll
    for (int i = 0; i < InB::kGroup; ++i) {
      const Sums b = kFactorsScales ? group.raised_code(i) : group.weight(i);
#pragma unroll
      for (int row = 0; row < kTileRows; ++row) {
        Sums& chain = chains[row][i % kChains];
        const Sums left = splat<Sums>(a[row * kRun + i]);
        chain = i < kChains ? left * b : multiply_add(left, b, chain);
      }
    }
#pragma unroll
    for (int row = 0; row < kTileRows; ++row) {
      dots[row] = chains[row][0];
#pragma unroll
      for (int chain = 1; chain < kChains; ++chain) dots[row] += chains[row][chain];
    }
  }
};

ACCY_KERNEL() { multiply_weights<ColumnsInLanes<Decoding>>(args, host); }
