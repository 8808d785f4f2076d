// A block attends with kRows stacked rows of one head to one slice of its keys, by tiles, with a
// running peak and total for each row (Milakov and Gimelshein, 2018; Dao and others, 2022). Each
// warp owns some of the rows. mma.cu and fma.cu supply its arithmetic, as a class with
//
//   score<Edge>(args, tile)       reads stage_k, and raises the peaks
//   add(args, guarded)            reads stage_v. If guarded, a hidden key's value may not be finite
//   leave<Writer>(args, starts)   hands each of its rows to a Writer
//
// Only an Edge tile may hide keys or have a score expression. A tile's values arrive while its keys
// are scored, and the next keys while those values are added.
//
// Args: a row of k has `features`, and `padded` in a stage; one of v has `value_features` and
// `value_padded`. `packs_q` to `packs_out` say whether rows are whole, aligned packs, and `partial`
// whether results go to join.cu. All these are constants, except in the form for any size.
//
// Invariant: a stage is refilled only after the barrier that follows its last read. No key past the
//   head's length is read, and no kernel argument depends on that length.
// Limits:    unless `partial`, one slice of at most kSpanKeys; a block for each slice and kRows.
#pragma once

#include "families/attention/kernels/cuda/partial.cuh"
#include "families/attention/kernels/cuda/stage.cuh"

using given::kPadded;          // `padded`, or 0 in the form for any size
using given::kResidentBlocks;  // that a multiprocessor should hold
using given::kRows;            // of a block
using given::kTileKeys;
using given::kValuePadded;  // `value_padded`, or 0 in mma.cu's form for any size
using given::StagedQ;       // what q is converted to

ACCY_FN Stage<StagedQ, kRows, kPadded> stage_q(const Args& args) {
  return {0, int(args.features), int(args.padded)};
}
ACCY_FN Stage<InK, kTileKeys, kPadded> stage_k(const Args& args) {
  return {stage_q(args).end(), int(args.features), int(args.padded)};
}
ACCY_FN Stage<InV, kTileKeys, kValuePadded> stage_v(const Args& args) {
  return {stage_k(args).end(), int(args.value_features),
          kValuePadded != 0 ? kValuePadded : int(args.value_padded)};
}

// What is needed only now and then, and so is kept out of the registers. Rows past the last are
// copies of it.
struct Block {
  Head head;
  Index first_row;  // counted through all heads
  Index slice;
  Keys keys;
  int rows;
  Row row[kRows];
  Index visible[kRows];

  // How many of a tile's keys a row sees.
  ACCY_FN int visible_in(Keys tile, int i) const {
    return greater<Index>(lesser(visible[i], tile.end) - tile.first, 0);
  }
  // `key` counts within the tile. The last one stands in for any after it.
  ACCY_FN Place place(const Args& args, int i, Keys tile, int key) const {
    return {args, head, row[i], tile.first + lesser<int>(key, tile.count() - 1)};
  }
};
__shared__ Block block;

// Takes one row's results from a span of keys. All lanes of a warp make one at the same time.
template <bool ToPartial>
class RowWriter {
 public:
  // Of the lanes that share a row, one `leads`. The first span `starts` the slice's Partial.
  ACCY_FN RowWriter(const Args& args, int i, Tally tally, bool leads, bool starts)
      : exists_(i < block.rows), starts_(starts) {
    if constexpr (ToPartial) {
      const Partial partial(args, block.first_row + i, block.slice);
      const Tally before = exists_ && !starts ? *partial.tally : Tally{tally.peak, 0};
      const f64 top = fmax(before.peak, tally.peak);
      earlier_ = before.share_under(top);
      factor_ = tally.share_under(top);
      to_ = partial.sums;
      __syncwarp();
      if (exists_ && leads) *partial.tally = {top, earlier_ * before.total + factor_ * tally.total};
    } else {
      factor_ = Acc(tally.total) == 0 ? 0 : 1 / Acc(tally.total);
      to_ = args.out + block.head.offset(args, kOut, block.row[i]);
      step_ = stride(args, kOut, kFeature);
    }
  }

  // The sums of N features, from a multiple of N on.
  template <int N>
  ACCY_FN void put(const Args& args, int feature, const Acc* sums) const {
    const int features = args.value_features;
    const bool packed = !ToPartial && args.packs_out && features % N == 0;
    Pack<Target, N> results;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (!exists_ || feature + i >= features) return;
      if constexpr (ToPartial) {
        const Wide before = starts_ ? 0 : earlier_ * cast<Wide>(to_[feature + i]);
        to_[feature + i] = cast<Target>(before + factor_ * sums[i]);
      } else {
        results[i] = cast<Target>(sums[i] * factor_);
        if (!packed) to_[(feature + i) * step_] = results[i];
      }
    }
    if (packed) *reinterpret_cast<Pack<Target, N>*>(to_ + feature) = results;
  }

 private:
  using Target = If<ToPartial, Wide, Out>;

  bool exists_;
  bool starts_;
  If<ToPartial, Wide, Acc> factor_;
  Wide earlier_;
  Target* to_;
  Index step_;
};

// False if the block's slice has no keys in use. A head's last rows, which may see the most keys,
// come first.
ACCY_FN bool open_block(const Args& args) {
  const u32 row_blocks = args.row_blocks;
  const u32 slice = blockIdx.x / row_blocks % u32(args.most_slices);
  const u32 number = blockIdx.x / row_blocks / u32(args.most_slices);
  const Head head = checked_head(args, number);
  const Slices slices(args, head);
  if (slice >= slices.count) return false;
  const Index first = Index(row_blocks - 1 - blockIdx.x % row_blocks) * kRows;
  const int rows = lesser<Index>(stacked_rows(args) - first, kRows);
  static_assert(kRows <= kThreads);
  if (const int i = threadIdx.x; i < kRows) {
    block.row[i] = Row::of(args, first + lesser(i, rows - 1));
    block.visible[i] = head.visible(args, block.row[i]);
    if (i == kRows - 1) {
      block.head = head;
      block.first_row = number * stacked_rows(args) + first;
      block.slice = slice;
      block.keys = slices.keys_of(slice, block.visible[i]);
      block.rows = rows;
    }
  }
  __syncthreads();
  return true;
}

// Rows of k or v from some key on.
template <class T, int Padded>
struct Source {
  Stage<T, kTileKeys, Padded> stage;
  bool in_packs;
  const T* data;
  Index pitch;
  Index step;

  ACCY_FN void fetch_tile(int rows) {
    stage.fill(in_packs, [&](int row) { return data + row * pitch; }, step, rows);
    data += kTileKeys * pitch;
  }
};

template <class Warp>
ACCY_FN void attend_span(const Args& args, Warp& warp, Keys span) {
  Source<InK, kPadded> k{stage_k(args), args.packs_k != 0,
                         args.k + block.head.offset(args, kK, {}, span.first),
                         stride(args, kK, kKey), stride(args, kK, kFeature)};
  Source<InV, kValuePadded> v{stage_v(args), args.packs_v != 0,
                              args.v + block.head.offset(args, kV, {}, span.first),
                              stride(args, kV, kKey), stride(args, kV, kFeature)};
  int left = greater<Index>(span.count(), 0);
  const auto attend_tile = [&]<bool Edge>() {
    const Keys tile{span.end - left, span.end - left + lesser(left, kTileKeys)};
    await_stages();
    v.fetch_tile(Edge ? left : kTileKeys);
    warp.template score<Edge>(args, tile);
    await_stages();
    k.fetch_tile(left -= kTileKeys);
    warp.add(args, Edge && (kHasScore || args.causal) && v.stage.has_nonfinite());
  };

  k.fetch_tile(left);
  if constexpr (!kHasScore) {
#pragma unroll 1
    for (int plain = block.visible_in(span, 0) / kTileKeys; plain > 0; --plain) {
      attend_tile.template operator()<false>();
    }
  }
#pragma unroll 1
  while (left > 0) attend_tile.template operator()<true>();
  await_stages();
}

template <class Warp>
ACCY_FN void attend_block(const Args& args) {
  if (!open_block(args)) return;
  stage_q(args).fill(
      args.packs_q, [&](int i) { return args.q + block.head.offset(args, kQ, block.row[i]); },
      stride(args, kQ, kFeature), block.rows);
  Index first = block.keys.first;
#pragma unroll 1
  do {
    Warp warp;
    attend_span(args, warp, {first, lesser(first + kSpanKeys, block.keys.end)});
    if (args.partial) {
      warp.template leave<RowWriter<true>>(args, first == block.keys.first);
    } else {
      warp.template leave<RowWriter<false>>(args, true);
    }
  } while (args.partial && (first += kSpanKeys) < block.keys.end);
}
