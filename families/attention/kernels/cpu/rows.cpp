// Attention for a few rows, as in generating a token. It streams k and v once, where they lie.
//
// Features fill the lanes. kRows rows at a time share each load of k or v, and a tile of keys stays
// in the cache for the block's other rows. The dot products of a vector's worth of keys are folded
// into one vector of scores. While a tile is scored, its values are fetched, and while those are
// added, the next tile's keys.
//
// Limits: features that are not contiguous, or do not fill whole vectors, are packed first. Args
//   says so in `packs_k` and `packs_v`, which are constants where the features are.
#include "families/attention/kernels/cpu/schedule.hpp"

using given::kAtOnce;        // the most keys, or vectors of v, whose sums are in registers
using given::kRows;          // at a time
using given::kValueVectors;  // in a row of v, or 0 in the form for any size

template <class T>
ACCY_FN void fetch_row(const T* row, Index features) {
  const Index lines = lesser<Index>(ceil_div(features * sizeof(T), kCacheLine), 16);
#pragma unroll(kValueVectors == 0 ? 1 : 16)
  for (Index line = 0; line < lines; ++line)
    __builtin_prefetch(row + line * kCacheLine / sizeof(T), 0, 2);
}

// A vector for each row.
struct Column {
  Lanes of[kRows];
};

// From two that hold the partial dot products of `Count` keys each, makes one that holds them all.
// With as many keys as lanes, they are in order. Sums cross 16-byte groups last, since that costs
// more. Within a group they add its halves, which is quicker than adding neighbours.
template <int Count>
ACCY_FN Column fold(const Column& earlier, const Column& later) {
  constexpr int kGroup = 16 / sizeof(Acc);
  constexpr auto first = [](int i) {
    if (Count >= kGroup) return i / kGroup * 2 * kGroup + i % kGroup;
    return i / kGroup * kGroup + i % kGroup / (2 * Count) * Count + i % Count +
           i / Count % 2 * kWidth;
  };
  constexpr auto second = [](int i) {
    return decltype(first){}(i) + (Count >= kGroup ? kGroup : kGroup / 2);
  };
  Column both;
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    both.of[r] =
        permute(earlier.of[r], later.of[r], first) + permute(earlier.of[r], later.of[r], second);
  }
  return both;
}

template <int Count>
ACCY_FN Column fold_all(const Column* keys) {
  if constexpr (Count == 1) {
    return *keys;
  } else {
    return fold<Count / 2>(fold_all<Count / 2>(keys), fold_all<Count / 2>(keys + Count / 2));
  }
}

// sums[j].of[r] += left(r) * right(j). Only the shorter side is held, to spare registers.
template <int Count, class Left, class Right>
ACCY_FN void add_products(Column (&sums)[Count], Left left, Right right) {
  constexpr bool kByColumns = kRows <= Count;
#pragma unroll
  for (int i = 0; i < kRows * Count; ++i) {
    const int r = kByColumns ? i % kRows : i / Count;
    const int j = kByColumns ? i / kRows : i % Count;
    sums[j].of[r] = mul_add(left(r), right(j), sums[j].of[r]);
  }
}

// The partial dot products of the next `Count` keys, past which it moves `k` and `v`.
template <int Count, class T>
ACCY_FN void multiply_keys(const Args& args, const Acc* q, Matrix<T>& k, Matrix<InV>& v,
                           Column* dots) {
  constexpr int kNow = ceil_div(Count, ceil_div(Count, kAtOnce));
#pragma unroll
  for (int j = 0; j < kNow; ++j, v.data += v.pitch) {
    if (!args.packs_v) fetch_row(v.data, args.value_features);
  }
  Column sums[kNow] = {};
#pragma unroll 2
  for (Index f = 0; f < args.features; f += kWidth) {
    add_products(
        sums, [&](Index r) { return load<kWidth>(q + r * args.key_pitch + f); },
        [&](int j) { return load_as<Acc, kWidth>(k.row(j) + f); });
  }
#pragma unroll
  for (int j = 0; j < kNow; ++j) dots[j] = sums[j];
  k.data = k.row(kNow);
  if constexpr (kNow < Count) multiply_keys<Count - kNow>(args, q, k, v, dots + kNow);
}

// `keys` are whole vectors.
template <class T>
[[gnu::noinline]] static void score_keys(const Args& args, const Acc* q, Matrix<T> k, Matrix<InV> v,
                                         int keys, Acc scale, Acc* scores) {
#pragma nounroll
  for (int key = 0; key < keys; key += kWidth) {
    Column dots[kWidth];
    multiply_keys<kWidth>(args, q, k, v, dots);
    const Column column = fold_all<kWidth>(dots);
#pragma unroll
    for (int r = 0; r < kRows; ++r) store(scores + r * kTileKeys + key, column.of[r] * scale);
  }
}

// Keys after the last must not be read, so stale ones of a buffer fill its vector.
ACCY_FN void score_stored_keys(const Block& block, const Acc* q, Matrix<InK> k, Matrix<InV> v,
                               int keys, Acc* scores) {
  const Args& args = block.args;
  const int whole = keys / kWidth * kWidth;
  score_keys(args, q, k, v, whole, args.scale, scores);
  if (whole == keys) return;
  InK* const last = reinterpret_cast<InK*>(block.own(args.packed_k));
#pragma nounroll
  for (Index key = whole; key < keys; ++key) {
    __builtin_memcpy(last + (key - whole) * args.features, k.row(key), args.features * sizeof(InK));
  }
  score_keys(args, q, Matrix<InK>{last, args.features}, v, kWidth, args.scale, scores + whole);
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

ACCY_FN Index value_vectors(const Args& args) { return ceil_div(args.value_features, kWidth); }
ACCY_FN Index value_passes(const Args& args) { return ceil_div(value_vectors(args), kAtOnce); }

template <class T>
struct Adder {
  Matrix<T> v;
  int keys;
  const Acc* weights;
  const Acc* decays;
  Matrix<InK> next;

  // One pass over the keys, for the features from `f` on. Each fetches its share of `next`.
  template <int Vectors>
  ACCY_FN void add(const Args& args, Index f, Acc* sums) {
    const Index passes = value_passes(args);
    Column chains[Vectors] = {};
    const auto add_key = [&](Index key) {
      add_products(
          chains, [&](int r) { return splat<Lanes>(weights[r * kTileKeys + key]); },
          [&](int i) { return load_as<Acc, kWidth>(v.row(key) + f + i * kWidth); });
    };
    Index key = 0;
#pragma nounroll
    for (; key + passes <= keys; key += passes) {
      if (!args.packs_k) fetch_row(next.data, args.features);
      next.data += next.pitch;
#pragma unroll(kValueVectors == 0 ? 1 : 2)
      for (Index j = 0; j < passes; ++j) [[clang::always_inline]]
        add_key(key + j);
    }
#pragma nounroll
    for (; key < keys; ++key) [[clang::always_inline]]
      add_key(key);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int i = 0; i < Vectors; ++i) {
        Acc* const at = sums + r * args.value_pitch + f + i * kWidth;
        store(at, mul_add(load<kWidth>(at), decays[r], chains[i].of[r]));
      }
    }
  }

  // The passes of Least to Most vectors. The first few take one vector more than the others.
  template <int Least, int Most>
  ACCY_FN void add_passes(const Args& args, Acc* sums) {
    const Index fewer = value_vectors(args) / value_passes(args);
    const Index in_long = value_vectors(args) % value_passes(args) * (fewer + 1);
    const Index end = Most == fewer + 1 ? in_long : Most == fewer ? value_vectors(args) : 0;
#pragma nounroll
    for (Index i = Most == fewer ? in_long : 0; i < end; i += Most)
      add<Most>(args, i * kWidth, sums);
    if constexpr (Least < Most) add_passes<Least, Most - 1>(args, sums);
  }
};

template <class T>
[[gnu::noinline]] static void add_values(const Args& args, Adder<T> adder, Acc* __restrict sums) {
  if constexpr (kValueVectors == 0) {
    adder.template add_passes<1, kAtOnce>(args, sums);
  } else {
    constexpr int kPasses = ceil_div(greater(kValueVectors, 1), kAtOnce);
    adder.template add_passes<kValueVectors / kPasses, ceil_div(kValueVectors, kPasses)>(args,
                                                                                         sums);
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
  const Matrix<Acc> packed_k = args.packs_k ? block.pack_keys(tile) : Matrix<Acc>{};
  const Matrix<Acc> packed_v = args.packs_v ? block.pack_values(tile) : Matrix<Acc>{};
#pragma nounroll
  for (Index row = 0; row < block.rows; row += kRows) {
    const int count = block.visible(row + kRows - 1, tile);
    if (count == 0) continue;
    const Keys keys{tile.first, tile.first + count};
    const Acc* const q = block.own(args.packed_q) + row * args.key_pitch;
    if (args.packs_k) {
      score_keys(args, q, packed_k, stored_v, round_up(count, kWidth), args.scale, scores);
    } else {
      score_stored_keys(block, q, stored_k, stored_v, count, scores);
    }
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
    Acc* const sums = block.own(args.sums) + row * args.value_pitch;
    const auto add = [&]<class T>(Matrix<T> v) {
      const bool guarded = hides && block.hides_nonfinite(v, keys);
      if (!guarded) add_values<T>(args, {v, count, weights, decays, next_k}, sums);
#pragma nounroll
      for (Index r = 0; guarded && r < kRows; ++r) {
        add_visible_values(args, v, count, scores + r * kTileKeys, weights + r * kTileKeys, 1,
                           decays[r], sums + r * args.value_pitch, 1);
      }
    };
    args.packs_v ? add(packed_v) : add(stored_v);
  }
}

[[gnu::noinline]] static void attend(const Block& __restrict block, Keys span) {
  const Args& args = block.args;
  const Index rows = round_up(block.rows, kRows);
  __builtin_memset(block.own(args.sums), 0, rows * args.value_pitch * sizeof(Acc));
#pragma nounroll
  for (Index row = 0; row < rows; ++row) {
    block.pack_query(row, block.own(args.packed_q) + row * args.key_pitch);
    block.own(args.peaks)[row] = kNoPeak;
    block.own(args.totals)[row] = 0;
  }
#pragma nounroll
  for (Index first = span.first; first < span.end; first += kTileKeys) {
    attend_tile(block, {first, lesser(first + kTileKeys, span.end)});
  }
}

ACCY_KERNEL() { attend_all(args, host, attend); }
