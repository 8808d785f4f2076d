// Attention for many rows, by tiles of keys, with a running peak and total for each row (Milakov
// and Gimelshein, 2018; Dao and others, 2022).
//
// Each row has a lane, and a panel is kVectors vectors of rows. So a softmax crosses no lanes, and
// both products are the same loop, which broadcasts elements of k or v: k @ q.T gives the scores,
// and v.T @ weights the sums. A tile of k and v is converted once, for all of a block's panels.
// A panel stops at the last key that its last row sees.
//
// Limits: with fewer rows than a panel, lanes idle.
#include "families/attention/kernels/cpu/schedule.hpp"

using given::kHeight;   // keys, or features of v, in a register tile
using given::kVectors;  // in a panel

// A panel of q or of the sums is transposed: it has a line of kPanel for each feature.
constexpr int kPanel = kVectors * kWidth;

// The sums over d of a[i * row_step + d * depth_step] * (line d of b), for i below kHeight. Each
// vector goes to finish(its offset in kHeight lines, its place in a line, the vector).
template <class Finish>
ACCY_FN void multiply(const Acc* a, Index row_step, Index depth_step, const Acc* b, Index depth,
                      Finish finish) {
  Lanes sums[kHeight][kVectors] = {};
#pragma unroll 2
  for (Index d = 0; d < depth; ++d, a += depth_step, b += kPanel) {
#pragma unroll
    for (int i = 0; i < kHeight; ++i) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        sums[i][v] = mul_add(load<kWidth>(b + v * kWidth), a[i * row_step], sums[i][v]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kHeight; ++i) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) finish(i * kPanel + v * kWidth, v, sums[i][v]);
  }
}

[[gnu::noinline]] static void score_keys(const Args& args, const Acc* k, int keys, const Acc* q,
                                         Acc scale, Acc* __restrict scores) {
#pragma nounroll
  for (Index key = 0; key < keys; key += kHeight) {
    multiply(k + key * args.key_pitch, args.key_pitch, 1, q, args.features,
             [&](int at, int, Lanes dots) { store(scores + key * kPanel + at, dots * scale); });
  }
}

// Extras are most often contiguous along the keys, so the expression has a key in each lane.
ACCY_FN void rescore_panel(const Block& block, int first_row, Keys keys, Acc* scores) {
  const auto transpose_squares = [&] {
#pragma nounroll
    for (Index at = 0; at < ceil_div(keys.count(), kWidth) * kVectors; ++at) {
      Acc* const square = scores + (at / kVectors * kPanel + at % kVectors) * kWidth;
      transpose_square(square, kPanel, square, kPanel);
    }
  };
  transpose_squares();
#pragma nounroll
  for (int i = 0; i < kPanel; ++i) {
    block.rescore(first_row + i, keys, scores + i % kWidth * kPanel + i / kWidth * kWidth,
                  kWidth * kPanel);
  }
  transpose_squares();
}

ACCY_FN void hide_later_keys(const Block& block, int first_row, Keys keys, Acc* scores) {
  const int common = block.visible(first_row, keys);
  if (common == keys.count()) return;
  Acc visible[kPanel];
#pragma nounroll
  for (int i = 0; i < kPanel; ++i) visible[i] = block.visible(first_row + i, keys);
#pragma nounroll
  for (int key = common; key < keys.count(); ++key) {
#pragma unroll
    for (int i = 0; i < kPanel; i += kWidth) {
      Acc* const at = scores + key * kPanel + i;
      store(at, select(load<kWidth>(visible + i) > Acc(key), load<kWidth>(at), hidden<Lanes>()));
    }
  }
}

// Raises the peaks, and gives the weights, and the decay of what was summed under the old peaks.
[[gnu::noinline]] static void weigh(const Acc* scores, int keys, Acc* __restrict weights,
                                    Acc* peaks, Acc* totals, Acc* decays) {
  Lanes peak[kVectors];
#pragma unroll
  for (int v = 0; v < kVectors; ++v) peak[v] = load<kWidth>(peaks + v * kWidth);
#pragma unroll 2
  for (int key = 0; key < keys; ++key) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      peak[v] = raised(peak[v], load<kWidth>(scores + key * kPanel + v * kWidth));
    }
  }
#pragma nounroll
  for (int v = 0; v < kVectors; ++v) {
    const int i = v * kWidth;
    Lanes total = 0;
#pragma unroll 2
    for (int key = 0; key < keys; ++key) {
      const Lanes weight = weight_of(load<kWidth>(scores + key * kPanel + i) - peak[v]);
      store(weights + key * kPanel + i, weight);
      total += weight;
    }
    const Lanes decay = weight_of(load<kWidth>(peaks + i) - peak[v]);
    store(decays + i, decay);
    store(totals + i, mul_add(load<kWidth>(totals + i), decay, total));
    store(peaks + i, peak[v]);
  }
}

[[gnu::noinline]] static void add_values(const Args& args, const Acc* v, int keys,
                                         const Acc* weights, const Acc* decays,
                                         Acc* __restrict sums) {
#pragma nounroll
  for (Index f = 0; f < args.value_features; f += kHeight, sums += kHeight * kPanel) {
    multiply(v + f, 1, args.value_pitch, weights, keys, [&](int at, int vector, Lanes chain) {
      store(sums + at,
            mul_add(load<kWidth>(sums + at), load<kWidth>(decays + vector * kWidth), chain));
    });
  }
}

ACCY_FN void attend_tile(const Block& block, Keys tile) {
  const Args& args = block.args;
  Acc* const scores = block.own(args.scores);
  Acc* const weights = block.own(args.weights);
  const Matrix<Acc> k = block.pack_keys(tile);
  const Matrix<Acc> v = block.pack_values(tile);
  // Whole register tiles are scored, and stale rows could be subnormal, which is slow.
  __builtin_memset(block.own(args.packed_k) + tile.count() * args.key_pitch, 0,
                   (round_up(tile.count(), kHeight) - tile.count()) * args.key_pitch * sizeof(Acc));
  const bool guarded = block.hides_nonfinite(v, tile);
#pragma nounroll
  for (int row = 0; row < block.rows; row += kPanel) {
    const int count = block.visible(row + kPanel - 1, tile);
    if (count == 0) continue;
    const Keys keys{tile.first, tile.first + count};
    score_keys(args, k.data, count, block.own(args.packed_q) + row * args.key_pitch, args.scale,
               scores);
    if constexpr (kHasScore) rescore_panel(block, row, keys, scores);
    hide_later_keys(block, row, keys, scores);
    Acc decays[kPanel];
    weigh(scores, count, weights, block.own(args.peaks) + row, block.own(args.totals) + row,
          decays);
    Acc* const sums = block.own(args.panel_sums) + row * args.value_pitch;
    if (!guarded) add_values(args, v.data, count, weights, decays, sums);
#pragma nounroll
    for (int i = 0; guarded && i < kPanel; ++i) {
      add_visible_values(args, v, count, scores + i, weights + i, kPanel, decays[i], sums + i,
                         kPanel);
    }
  }
}

[[gnu::noinline]] static void attend(const Block& __restrict block, Keys span) {
  const Args& args = block.args;
  const int rows = round_up(block.rows, kPanel);
  Acc* const panel_sums = block.own(args.panel_sums);
  __builtin_memset(panel_sums, 0, rows * args.value_pitch * sizeof(Acc));
#pragma nounroll
  for (int row = 0; row < rows; row += kWidth) {
    Acc* const staged = block.own(args.packed_k);
#pragma nounroll
    for (Index i = 0; i < kWidth; ++i) block.pack_query(row + i, staged + i * args.key_pitch);
    Acc* const panel =
        block.own(args.packed_q) + row / kPanel * kPanel * args.key_pitch + row % kPanel;
#pragma nounroll
    for (Index f = 0; f < args.features; f += kWidth) {
      transpose_square(staged + f, args.key_pitch, panel + f * kPanel, kPanel);
    }
    store(block.own(args.peaks) + row, splat<Lanes>(kNoPeak));
    store(block.own(args.totals) + row, splat<Lanes>(0));
  }

#pragma nounroll
  for (Index first = span.first; first < span.end; first += kTileKeys) {
    attend_tile(block, {first, lesser(first + kTileKeys, span.end)});
  }

#pragma nounroll
  for (Index row = 0; row < block.rows; row += kWidth) {
    const Acc* const panel = panel_sums + row / kPanel * kPanel * args.value_pitch + row % kPanel;
#pragma nounroll
    for (Index f = 0; f < args.value_features; f += kWidth) {
      transpose_square(panel + f * kPanel, kPanel,
                       block.own(args.sums) + row * args.value_pitch + f, args.value_pitch);
    }
  }
}

ACCY_KERNEL() { attend_all(args, host, attend); }
