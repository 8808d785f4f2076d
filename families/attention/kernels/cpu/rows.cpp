// Attention for a few rows, as in generating a token. It streams k and v once, where they lie.
//
// Features fill the lanes. kRows rows at a time share each load of k or v, and a tile of keys stays
// in the cache for the block's other rows. The dot products of a vector's worth of keys are folded
// into one vector of scores. While a tile is scored, its values are fetched, and while those are
// added, the next tile's keys.
//
// Limits: features that are not contiguous, or do not fill whole vectors, are packed first.
#include "families/attention/kernels/cpu/schedule.hpp"

using given::kKeysAtOnce;              // that are scored in registers: a power of two
using given::kPacksK, given::kPacksV;  // whether a tile is converted first
using given::kRows;                    // at a time
using given::kVectorsAtOnce;           // of a row's sums, that are in registers

using ReadK = If<kPacksK, Acc, InK>;
using ReadV = If<kPacksV, Acc, InV>;

template <int Features, class T>
ACCY_FN void fetch_row(const T* row) {
  constexpr int kLines = lesser<Index>(ceil_div(Features * sizeof(T), kCacheLine), 16);
#pragma unroll
  for (int line = 0; line < kLines; ++line) __builtin_prefetch(row + line * kCacheLine / sizeof(T));
}

// For each row, a vector that holds the partial dot products of some keys.
struct Dots {
  Lanes of[kRows];
};

// From two that hold `Count` keys each, adds neighbours to make one that holds them all. With as
// many keys as lanes, they are in order. Sums cross 16-byte groups last, since that costs more.
template <int Count>
ACCY_FN Dots fold(const Dots& earlier, const Dots& later) {
  constexpr int kGroup = 16 / sizeof(Acc);
  constexpr auto first = [](int i) {
    if (Count >= kGroup) return i / kGroup * 2 * kGroup + i % kGroup;
    return i / kGroup * kGroup + 2 * i % kGroup + (2 * i / kGroup % 2) * kWidth;
  };
  constexpr auto second = [](int i) {
    return decltype(first){}(i) + (Count >= kGroup ? kGroup : 1);
  };
  Dots both;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    both.of[r] =
        permute(earlier.of[r], later.of[r], first) + permute(earlier.of[r], later.of[r], second);
  }
  return both;
}

template <int Count>
ACCY_FN Dots fold_all(const Dots* keys) {
  if constexpr (Count == 1) {
    return *keys;
  } else {
    return fold<Count / 2>(fold_all<Count / 2>(keys), fold_all<Count / 2>(keys + Count / 2));
  }
}

struct Scorer {
  const Acc* q;
  Matrix<ReadK> k;
  int last;  // stands in for the keys after it
  Matrix<InV> next;

  template <int Count>
  ACCY_FN Dots dots(int first) const {
    if constexpr (Count > kKeysAtOnce) {
      const Dots earlier = dots<Count / 2>(first);
      return fold<Count / 2>(earlier, dots<Count / 2>(first + Count / 2));
    } else {
      const ReadK* keys[Count];
#pragma unroll
      for (int j = 0; j < Count; ++j) {
        keys[j] = k.row(lesser(first + j, last));
        if constexpr (!kPacksV) fetch_row<kValueFeatures>(next.row(first + j));
      }
      Dots sums[Count] = {};
#pragma unroll 2
      for (Index f = 0; f < kFeatures; f += kWidth) {
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
#pragma unroll
          for (int j = 0; j < Count; ++j) {
            sums[j].of[r] = mul_add(load<kWidth>(q + r * Index(kKeyPitch) + f),
                                    load_as<Acc, kWidth>(keys[j] + f), sums[j].of[r]);
          }
        }
      }
      return fold_all<Count>(sums);
    }
  }
};

[[gnu::noinline]] static void score_keys(Scorer scorer, Acc scale, Acc* __restrict scores) {
#pragma nounroll
  for (int key = 0; key <= scorer.last; key += kWidth) {
    const Dots dots = scorer.dots<kWidth>(key);
#pragma unroll
    for (int r = 0; r < kRows; ++r) store(scores + r * kTileKeys + key, dots.of[r] * scale);
  }
}

// Makes every lane join(all lanes).
template <int Step = kWidth / 2, class Join>
ACCY_FN Lanes across(Lanes lanes, Join join) {
  lanes = join(lanes, permute(lanes, lanes, [](int i) { return i ^ Step; }));
  if constexpr (Step > 1) return across<Step / 2>(lanes, join);
  return lanes;
}

// Raises the peaks, and gives the weights, and the decay of what was summed under the old peaks.
[[gnu::noinline]] static void weigh(const Acc* scores, int keys, Acc* __restrict weights,
                                    Acc* peaks, Acc* totals, Acc* decays) {
  Lanes peak[kRows];
  Lanes total[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) peak[r] = peaks[r];
#pragma nounroll
  for (int key = 0; key < keys; key += kWidth) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      peak[r] = raised(peak[r], load<kWidth>(scores + r * kTileKeys + key));
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) peak[r] = across(peak[r], raised<Lanes>);
#pragma nounroll
  for (int key = 0; key < keys; key += kWidth) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Lanes weight = weight_of(load<kWidth>(scores + r * kTileKeys + key) - peak[r]);
      store(weights + r * kTileKeys + key, weight);
      total[r] += weight;
    }
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    decays[r] = peaks[r] == peak[r][0] ? 1 : weight_of(peaks[r] - peak[r][0]);
    totals[r] = mul_add(totals[r], decays[r], across(total[r], op::add<Lanes>)[0]);
    peaks[r] = peak[r][0];
  }
}

constexpr int kValueVectors = ceil_div(kValueFeatures, kWidth);
constexpr int kPasses = ceil_div(kValueVectors, kVectorsAtOnce);

struct Adder {
  Matrix<ReadV> v;
  int keys;
  const Acc* weights;
  const Acc* decays;
  Matrix<InK> next;

  // One pass over the keys, for the features from `f` on. Each fetches its share of `next`.
  template <int Vectors>
  ACCY_FN void add(Index f, Acc* sums) {
    Lanes chains[kRows][Vectors] = {};
    const auto add_key = [&](Index key) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
#pragma unroll
        for (int i = 0; i < Vectors; ++i) {
          chains[r][i] = mul_add(load_as<Acc, kWidth>(v.row(key) + f + i * kWidth),
                                 weights[r * kTileKeys + key], chains[r][i]);
        }
      }
    };
    Index key = 0;
#pragma nounroll
    for (; key + kPasses <= keys; key += kPasses) {
      if constexpr (!kPacksK) fetch_row<kFeatures>(next.data);
      next.data += next.pitch;
#pragma unroll 4
      for (Index j = 0; j < kPasses; ++j) [[clang::always_inline]]
        add_key(key + j);
    }
#pragma nounroll
    for (; key < keys; ++key) [[clang::always_inline]]
      add_key(key);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int i = 0; i < Vectors; ++i) {
        Acc* const at = sums + r * Index(kValuePitch) + f + i * kWidth;
        store(at, mul_add(load<kWidth>(at), decays[r], chains[r][i]));
      }
    }
  }
};

[[gnu::noinline]] static void add_values(Adder adder, Acc* __restrict sums) {
  constexpr int kRest = kValueVectors % kVectorsAtOnce;
#pragma nounroll
  for (Index i = 0; i < kValueVectors - kRest; i += kVectorsAtOnce) {
    adder.add<kVectorsAtOnce>(i * kWidth, sums);
  }
  if constexpr (kRest > 0) adder.add<kRest>((kValueVectors - kRest) * kWidth, sums);
}

template <bool Packs, class T, class Pack>
ACCY_FN auto read_tile(Matrix<T> stored, Pack pack) {
  if constexpr (Packs) {
    return pack();
  } else {
    return stored;
  }
}

ACCY_FN void attend_tile(const Block& block, Keys tile) {
  const Args& args = block.args;
  Acc* const scores = block.own(args.scores);
  Acc* const weights = block.own(args.weights);
  const Matrix<InK> stored_k{block.key(tile.first), stride(args, kK, kKey)};
  const Matrix<InV> stored_v{block.value(tile.first), stride(args, kV, kKey)};
  const Matrix<InK> next_k{block.key(tile.end < block.head.length ? tile.end : tile.first),
                           stored_k.pitch};
  const auto k = read_tile<kPacksK>(stored_k, [&] { return block.pack_keys(tile); });
  const auto v = read_tile<kPacksV>(stored_v, [&] { return block.pack_values(tile); });
#pragma nounroll
  for (Index row = 0; row < block.rows; row += kRows) {
    const int count = block.visible(row + kRows - 1, tile);
    if (count == 0) continue;
    const Keys keys{tile.first, tile.first + count};
    score_keys({block.own(args.packed_q) + row * kKeyPitch, k, count - 1, stored_v}, args.scale,
               scores);
    const bool hides = kHasScore || block.visible(row, tile) < round_up(count, kWidth);
#pragma nounroll
    for (int r = 0; hides && r < kRows; ++r) {
      if constexpr (kHasScore) block.rescore(row + r, keys, scores + r * kTileKeys, kWidth);
#pragma clang loop vectorize(disable) unroll(disable)
      for (int key = block.visible(row + r, tile); key < round_up(count, kWidth); ++key) {
        scores[r * kTileKeys + key] = hidden<Acc>();
      }
    }
    Acc decays[kRows];
    weigh(scores, count, weights, block.own(args.peaks) + row, block.own(args.totals) + row,
          decays);
    Acc* const sums = block.own(args.sums) + row * kValuePitch;
    const bool guarded = hides && block.hides_nonfinite(v, keys);
    if (!guarded) add_values({v, count, weights, decays, next_k}, sums);
#pragma nounroll
    for (Index r = 0; guarded && r < kRows; ++r) {
      add_visible_values(v, count, scores + r * kTileKeys, weights + r * kTileKeys, 1, decays[r],
                         sums + r * kValuePitch, 1);
    }
  }
}

[[gnu::noinline]] static void attend(const Block& __restrict block, Keys span) {
  const Args& args = block.args;
  const Index rows = round_up(block.rows, kRows);
  __builtin_memset(block.own(args.sums), 0, rows * kValuePitch * sizeof(Acc));
#pragma nounroll
  for (Index row = 0; row < rows; ++row) {
    block.pack_query(row, block.own(args.packed_q) + row * kKeyPitch);
    block.own(args.peaks)[row] = kNoPeak;
    block.own(args.totals)[row] = 0;
  }
#pragma nounroll
  for (Index first = span.first; first < span.end; first += kTileKeys) {
    attend_tile(block, {first, lesser(first + kTileKeys, span.end)});
  }
}

ACCY_KERNEL() { attend_all(args, host, attend); }
