// One row of a times weights in groups of 16: the arithmetic of digits.hpp, with a different group
// of one block in each lane. These blocks scatter a code's bits, so with a column in each lane
// their bytes would be gathered several times. Here they are read once, in whole vectors, and the
// codes are transposed. The tile's columns take turns, block by block, to keep all its streams
// going.
//
// Limits: k is at most 2^15, so that the blocks' sums make one chain.
#include "families/matmul/kernels/cpu/digits.hpp"

using given::InB, given::kDigits, given::kWidth;

static_assert(Group::kQuads == 4);

// A stretch is kWidth neighbouring groups.
constexpr int kStretch = kWidth * InB::kGroup;
constexpr int kStretchesInBlock = InB::kWeights / kStretch;

// A lane's group in its stretch, once the squares of four vectors of codes are transposed.
template <class Number>
ACCY_FN Number group_in(Number lane) {
  return lane % 4U * u32{kWidth / 4} + lane / 4U;
}

// A reader for the decoders, which gives each lane the word of one block that it asks for. The
// numbers are constants, so neighbours are loaded together.
struct OneBlock {
  StoredBlock<InB> block;

  ACCY_FN Words word(Words numbers) const {
    Words lanes;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) lanes[i] = block.word(numbers[i]);
    return lanes;
  }
  template <class T>
  ACCY_FN Vec<T, kWidth> field(int offset) const {
    return block.field<T>(offset);
  }
};

class GroupsInLanes {
 public:
  // A stretch of a.
  struct Prepared {
    Ints quads[kDigits][Group::kQuads];
    RunLanes runs;
  };
  static_assert(sizeof(Prepared) <= (kDigits + 2) * kStretch);

  [[gnu::noinline]] static void prepare(const Product& __restrict product,
                                        const Block& __restrict block, Prepared* __restrict a) {
#pragma nounroll
    for (Index depth = 0; depth < product.k; depth += kStretch, ++a) {
      DigitRun runs[kStretch / kRun];
#pragma nounroll
      for (int i = 0; i < kStretch / kRun; ++i) {
        runs[i] = DigitRun(load_run(product.a, block.row, depth + i * kRun));
      }
#pragma unroll
      for (u32 lane = 0; lane < kWidth; ++lane) {
        const DigitRun& run = runs[group_in(lane) / kGroupsInRun];
        const int part = group_in(lane) % kGroupsInRun;
        a->runs.set(lane, run, part);
#pragma unroll
        for (int i = 0; i < kDigits * 4; ++i) {
          a->quads[i / 4][i % 4][lane] = run.quads[i / 4][part * 4 + i % 4];
        }
      }
    }
  }

  [[gnu::noinline]] static void multiply(const Prepared* __restrict a, int /*rows*/,
                                         const LaneRows& __restrict columns, Index column_bytes,
                                         Sums* __restrict totals) {
    align_spills();
    Reals sums[kWidth] = {};
    ErrorBound bounds[kWidth];
#pragma nounroll
    for (Index at = 0; at < column_bytes; at += InB::kBytes, a += kStretchesInBlock) {
      // As one loop, the chains would be too long for the core to overlap.
      GroupDots dots[kWidth][kStretchesInBlock];
#pragma nounroll
      for (int j = 0; j < kWidth; ++j) multiply_codes(columns.of[j] + at, a, dots[j]);
#pragma nounroll
      for (int j = 0; j < kWidth; ++j) sums[j] += scaled(columns.of[j] + at, a, dots[j], bounds[j]);
    }
#pragma nounroll
    for (int j = 0; j < kWidth; ++j) {
      (*totals)[j] = vouched_for(lane_sum(sums[j]), lane_sum(bounds[j].margin()));
    }
  }

 private:
  ACCY_FN static void multiply_codes(const u8* block, const Prepared* a, GroupDots* dots) {
    // Or the compiler would load the digits for all columns at once, and spill them.
    asm volatile("" : "+r"(a));
    fetch_past(block);
#pragma unroll
    for (u32 i = 0; i < kStretchesInBlock; ++i) {
      Words codes[4];
#pragma unroll
      for (u32 vector = 0; vector < 4; ++vector) {
        const Words quads = (4 * i + vector) * kWidth + lane_numbers<u32, kWidth>();
        codes[vector] = adapted(InB::codes(OneBlock{{block}}, quads));
      }
      transpose_fours(codes);
      dots[i] = GroupDots::of<1>([&](int quad, int /*vector*/) { return codes[quad]; },
                                 [&](int digit, int quad) { return a[i].quads[digit][quad]; });
    }
  }

  ACCY_FN static Reals scaled(const u8* block, const Prepared* a, const GroupDots* dots,
                              ErrorBound& bound) {
    Reals sum = -0.0F;
#pragma unroll
    for (u32 i = 0; i < kStretchesInBlock; ++i) {
      const Words groups = i * kWidth + group_in(lane_numbers<u32, kWidth>());
      bound.add(sum, dots[i], Scaling<InB>(OneBlock{{block}}, groups), a[i].runs);
    }
    return sum;
  }
};

ACCY_KERNEL() { multiply_weights<GroupsInLanes>(args, host); }
