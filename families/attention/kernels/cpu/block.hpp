// A block of stacked rows in one worker's hands, and the steps that both CPU kernels take with it.
//
// Args has the first worker's buffers, and `worker_bytes` from each worker's to the next's. A row
// of k has `features` and one of v `value_features`. In a buffer, such rows are `key_pitch` and
// `value_pitch` apart. Those four are constants, except in the form for any size.
#pragma once

#include "families/attention/kernels/cpu/lanes.hpp"
#include "families/attention/kernels/slices.hpp"

using given::kTileKeys;  // that are scored, weighed and added at a time

// Neighbouring keys of one row, where the score expression is applied.
struct Place {
  const Args& args;
  const Head& head;
  Row row;
  Keys keys;  // of which a vector's worth counts

  template <int Tensor, class To, class T>
  ACCY_FN Vec<To, kWidth> read(const T* extra) const {
    const T* from = extra + head.offset(args, Tensor, row, keys.first);
    if (stride(args, Tensor, kKey) == 0) return splat<Vec<To, kWidth>>(cast<To>(*from));
    return read_lanes<To>(from, stride(args, Tensor, kKey), keys.count());
  }
  template <int Tensor, class T>
  ACCY_FN Vec<T, kWidth> position() const {
    return T(head.offset(args, Tensor, row, keys.first)) +
           lane_numbers<T, kWidth>() * T(stride(args, Tensor, kKey));
  }
};

struct Block {
  const Args& args;
  Head head;
  Index first_row;
  int rows;
  Index worker;

  template <class T>
  ACCY_FN T* own(T* buffer) const {
    return buffer + worker * args.worker_bytes / sizeof(T);
  }

  // Kernels pad a block with copies of its last row.
  ACCY_FN Row row(int i) const { return Row::of(args, first_row + lesser(i, rows - 1)); }
  ACCY_FN Index visible(int i) const { return head.visible(args, row(i)); }
  // How many of those keys a row sees.
  ACCY_FN int visible(int i, Keys tile) const {
    return greater<Index>(lesser(visible(i), tile.end) - tile.first, 0);
  }

  ACCY_FN const InK* key(Index number) const { return args.k + head.offset(args, kK, {}, number); }
  ACCY_FN const InV* value(Index number) const {
    return args.v + head.offset(args, kV, {}, number);
  }

  ACCY_FN Matrix<Acc> pack_keys(Keys tile) const {
    return pack(key(tile.first), stride(args, kK, kKey), stride(args, kK, kFeature), tile.count(),
                args.features, own(args.packed_k), args.key_pitch);
  }
  ACCY_FN Matrix<Acc> pack_values(Keys tile) const {
    return pack(value(tile.first), stride(args, kV, kKey), stride(args, kV, kFeature), tile.count(),
                args.value_features, own(args.packed_v), args.value_pitch);
  }
  ACCY_FN void pack_query(int i, Acc* to) const {
    pack_row(args.q + head.offset(args, kQ, row(i)), stride(args, kQ, kFeature), args.features, to);
  }

  // Applies the score expression to a row's scores of those keys. Each vector of them is `pitch`
  // after the one before.
  [[gnu::noinline]] void rescore(int i, Keys keys, Acc* scores, Index pitch) const {
    Place place{args, head, row(i), keys};
#pragma nounroll
    for (; place.keys.count() > 0; place.keys.first += kWidth, scores += pitch) {
      store(scores, apply_score(load<kWidth>(scores), args, place));
    }
  }

  // Whether a key that may be hidden has a value that is not finite, which a weight of 0 would not
  // cancel.
  template <class T>
  ACCY_FN bool hides_nonfinite(Matrix<T> values, Keys tile) const {
    Like<Unsigned<sizeof(Acc)>, Lanes> bad = 0;
#pragma nounroll
    for (int key = kHasScore ? 0 : visible(0, tile); key < tile.count(); ++key) {
#pragma unroll 2
      for (Index f = 0; f < args.value_features; f += kWidth) {
        const Lanes value = load_as<Acc, kWidth>(values.row(key) + f);
        bad |= bit_cast<decltype(bad)>(value - value);
      }
    }
    return any_lane(bad != 0);
  }
};

// For such a tile: one row's sums = decay * sums + weights @ values, without the hidden keys. It
// rounds as the fast loops do, so what hidden keys hold changes no bit.
template <class T>
[[gnu::noinline]] static void add_visible_values(const Args& args, Matrix<T> values, int keys,
                                                 const Acc* scores, const Acc* weights,
                                                 Index key_step, Acc decay, Acc* sums,
                                                 Index feature_step) {
#pragma nounroll
  for (Index f = 0; f < args.value_features; f += kWidth) {
    Lanes chain = 0;
#pragma nounroll
    for (int key = 0; key < keys; ++key) {
      if (scores[key * key_step] == hidden<Acc>()) continue;
      chain = mul_add(load_as<Acc, kWidth>(values.row(key) + f), weights[key * key_step], chain);
    }
#pragma nounroll
    for (int i = 0; i < kWidth; ++i) {
      Acc& sum = sums[(f + i) * feature_step];
      sum = mul_add(sum, decay, chain[i]);
    }
  }
}
