// One thread's pass over part of a row. The bulk goes in blocks. What is left goes a vector at a
// time, through a network of log2(N) steps. Either way the carry takes one join, or for a floating
// sum one for each vector, and that is all that one step waits on another for.
//
// The levels of a floating sum are those within a vector, and the vectors under a Carry. Each term
// is rounded at most 160 times.
//
// A floating product's groups can overflow or vanish where the running product does not. So a step
// whose results leave a ProductRange is taken again, an element at a time.
//
// In strided rows, any total but a floating sum is joined strictly in order. A vector is read
// before it is written, so out may be x.
#pragma once

#include "families/scan/kernels/cpu/lane_total.hpp"
#include "families/scan/kernels/cpu/product_range.hpp"
#include "families/scan/kernels/cpu/streamer.hpp"

// What a row starts from where that does not come with its first element.
constexpr bool kSeedsRows = kSeeded && !kSegmented;

class Sweep {
 public:
  // Starts at position `first`, after `before` unless that is null.
  ACCY_FN Sweep(const Args& args, Row row, Index first, const Carry<Acc>* before)
      : row_(row),
        x_step_(kDirection != 0 ? kDirection : args.x_step),
        heads_step_(kDirection != 0 ? kDirection : args.heads_step),
        out_step_(kDirection != 0 ? kDirection : args.out_step),
        at_(first) {
    if (before == nullptr) return;
    chain_.carry = *before;
    empty_ = false;
  }

  // Writes the results up to position `end`. Meanwhile it takes steps of `beside`, or if that has
  // none left fetches the input `ahead` elements on.
  ACCY_FN void write(Index end, Index ahead) {
    // A last line that is not whole has to be read first.
    if constexpr (kStream) __builtin_prefetch(row_.out + (end - 1) * out_step_, 1);
    sweep<true>(end, ahead);
  }

  // Of all that has been written.
  ACCY_FN Acc last_total() const { return chain_.carry.value(); }

  ACCY_FN Run<Acc> total(Index end) {
    sweep<false>(end, 0);
    return {chain_.carry.value(), chain_.restarts};
  }

  LaneTotal beside;

 private:
  // A floating sum's carry is settled at the multiples of this.
  static constexpr Index kPage = kPageSteps * kWidth;

  template <int N>
  using Lanes = Vec<Acc, N>;

  template <bool Write>
  ACCY_FN void sweep(Index end, Index ahead) {
    if constexpr (kSegmented) advance<1, Write>(at_ == 0 ? 1 : 0);
    if constexpr (Write && kStream && !kFixedGroups) {
      advance<1, Write>(lesser(end, at_ + Streamer::until_line(row_.out, at_)));
    }
    if constexpr (kFloatProduct) range_ = ProductRange(chain_.carry.low);
    // Gathering does not pay in a row so short that the next one hides its chain.
    const bool in_vectors = kDirection != 0 || end > 32;
    if constexpr (kWidth > 1) advance<kWidth, Write>(in_vectors ? end : 0, ahead);
    if constexpr (kWidth > 4) advance<4, Write>(end);
    advance<1, Write>(end);
  }

  template <class V>
  ACCY_FN static V in_order(V vector) {
    return kDirection < 0 ? reversed(vector) : vector;
  }

  // N positions from the one at `first`, in the order of the scan.
  template <class To, int N, class T>
  ACCY_FN static Vec<To, N> load_run(const T* first, Index step) {
    if constexpr (kDirection != 0)
      return in_order(load_as<To, N>(first - (kDirection < 0 ? N - 1 : 0)));
    Vec<To, N> run;
#pragma unroll
    for (int i = 0; i < N; ++i) run[i] = cast<To>(first[i * step]);
    return run;
  }
  // From the order of memory.
  template <int N>
  ACCY_FN static void store_run(Out* first, Index step, Lanes<N> run) {
    if constexpr (kDirection != 0) return store_as(first - (kDirection < 0 ? N - 1 : 0), run);
#pragma unroll
    for (int i = 0; i < N; ++i) first[i * step] = cast<Out>(run[i]);
  }

  // Only single elements are read at position 0 of a segmented row.
  template <int N>
  ACCY_FN Run<Lanes<N>> read(Index skip = 0) const {
    const Index at = at_ + skip;
    const Lanes<N> values = load_run<Acc, N>(row_.x + at * x_step_, x_step_);
    if constexpr (!kSegmented) return {values, 0};
    if (N == 1 && at == 0) return seeded<Lanes<N>>({values, -1});
    const auto heads = load_run<u8, N>(row_.heads + at * heads_step_, heads_step_);
    return seeded<Lanes<N>>({values, convert<Mask<Acc>>(heads != u8(0))});
  }

  // Vectors that follow each other.
  template <int N, int Count>
  ACCY_FN void put(Lanes<N> (&vectors)[Count]) {
#pragma unroll
    for (Lanes<N>& vector : vectors) vector = in_order(vector);
    if constexpr (kStream && N == kWidth && Count > 1) {
      streamer_.put_inside(vectors, at_);
    } else if constexpr (kStream && N == kWidth) {
      streamer_.put(vectors[0], at_);
    } else {
#pragma unroll
      for (int v = 0; v < Count; ++v)
        store_run(row_.out + (at_ + v * N) * out_step_, out_step_, vectors[v]);
    }
  }

  // A sum that is totalled in order is one that overflowed, and not worth the code.
  template <bool Write>
  static constexpr bool kInBlocks = kGroup > 1 && (Write || kSegmented || !kCommutative);

  // The few steps beside the bulk do not settle.
  template <int N, bool Write, class V>
  ACCY_FN void move_on(Chain<V>& chain) {
    at_ += N;
    if constexpr (kFloatSum && N == (kInBlocks<Write> ? kBlock : kWidth)) {
      if (u64(at_) % kPage < N) [[unlikely]]
        chain.settle();
    }
  }

  // Count vectors, an element at a time.
  template <int Count, int N>
  ACCY_FN void take_singly(Chain<Lanes<N>>& chain) {
    Acc total = chain.carry.low[0];
    Acc results[Count * N];
#pragma clang loop vectorize(disable) unroll(disable)
    for (int i = 0; i < Count * N; ++i) {
      const Run<Lanes<1>> element = read<1>(i);
      const Acc before = element.restarts[0] != 0 ? identity<Acc>() : total;
      total = join(Run<Lanes<1>>{total, 0}, element).value[0];
      results[i] = kExclusive ? before : total;
    }
    Lanes<N> vectors[Count];
#pragma unroll
    for (int v = 0; v < Count; ++v) vectors[v] = load<N>(results + v * N);
    put(vectors);
    chain.carry.low = total;
    range_ = ProductRange(total);
    at_ += Count * N;
  }

  // One vector. Every lane of `chain` is the run before it, unless it is the First.
  template <int N, bool Write, bool First>
  ACCY_FN void step(Chain<Lanes<N>>& chain) {
    using V = Lanes<N>;
    const Run<V> elements = read<N>();
    const Run<V> local = scan_lanes<N>(elements);
    const V inclusive = First ? local.value : chain.total(join(chain.low(), local)).value;
    if constexpr (kFloatProduct && N > 1) {
      if (!range_.admits(range_.offsets(inclusive))) [[unlikely]]
        return take_singly<1, N>(chain);
    }
    if constexpr (Write) {
      Mask<V> restarts = elements.restarts;
      if constexpr (First) restarts[0] = -1;
      const V before = permute(chain.carry.value(), inclusive, [](int i) { return N - 1 + i; });
      V vectors[] = {kExclusive ? exclusive(before, restarts) : inclusive};
      put(vectors);
    }
    chain.move_to(First ? last_lane(local) : join(chain.low(), last_lane(local)));
    move_on<N, Write>(chain);
  }

  template <bool Write>
  ACCY_FN void step(const SumBlock& block, Chain<Vector>& chain) {
    Vector vectors[kGroup];
    block.finish(chain, vectors);
#pragma unroll
    for (int v = 0; kExclusive && v < kGroup; ++v) {
      vectors[v] = exclusive(vectors[v], read<kWidth>(v * kWidth).restarts);
    }
    if constexpr (Write) put(vectors);
    move_on<kBlock, Write>(chain);
  }

  template <bool Write>
  ACCY_FN void step(const TreeBlock& block, Chain<Vector>& chain) {
    Runs after = chain.low();
    Vector before, vectors[kGroup];
    block.finish(after, before, vectors);
    if constexpr (kFloatProduct) {
      auto offsets = range_.offsets(after.value);
#pragma unroll
      for (const Vector& totals : vectors) offsets |= range_.offsets(totals);
      if (!range_.admits(offsets)) [[unlikely]]
        return take_singly<kGroup, kWidth>(chain);
    }
    if constexpr (Write) {
      Runs results[kGroup];
#pragma unroll
      for (int j = 0; j < kGroup; before = vectors[j++]) {
        results[j] = {kExclusive ? exclusive(before, block.elements[j].restarts) : vectors[j], 0};
      }
      transpose_groups(results);
#pragma unroll
      for (int v = 0; v < kGroup; ++v) vectors[v] = results[v].value;
      put(vectors);
    }
    chain.move_to(after);
    move_on<kBlock, Write>(chain);
  }

  template <int N>
  ACCY_FN void fetch(Index ahead) const {
    const char* const next = reinterpret_cast<const char*>(row_.x + at_ * x_step_ + ahead);
#pragma unroll
    for (int byte = 0; byte < N * sizeof(In); byte += kCacheLine) {
      __builtin_prefetch(next + byte);
    }
  }

  ACCY_FN ScannedBlock read_block(Index skip) const {
    ScannedBlock block;
#pragma unroll
    for (int v = 0; v < kGroup; ++v) block.elements[v] = read<kWidth>(skip + v * kWidth);
    block.scan_groups();
    return block;
  }

  // A block's joins make a chain longer than a processor looks ahead, so three blocks are under way
  // at once, each at another stage. `at_` is that of the oldest.
  template <bool Write>
  ACCY_FN void take_blocks(Chain<Vector>& chain, Index end, Index ahead) {
    if (at_ + 4 * kBlock > end) return;
    ScannedBlock oldest = read_block(0);
    ScannedBlock middle = read_block(kBlock);
    oldest.scan_totals();
#pragma clang loop vectorize(disable) unroll(disable)
    do {
      if (Write && !beside.step()) fetch<kBlock>(ahead);
      step<Write>(oldest, chain);
      middle.scan_totals();
      oldest = middle;
      // Near the end the last block is read again, and not used.
      middle = read_block(lesser<Index>(kBlock, end - kBlock - at_));
    } while (at_ + kBlock <= end);
  }

  template <int N, bool Write>
  ACCY_FN void take_vectors(Chain<Lanes<N>>& chain, Index end, Index ahead) {
#pragma clang loop vectorize(disable) unroll(disable)
    while (at_ + N <= end) {
      if constexpr (Write && N == kWidth && kDirection != 0) fetch<N>(ahead);
      step<N, Write, false>(chain);
    }
  }

  // Takes N at a time while they fit.
  template <int N, bool Write>
  ACCY_FN void advance(Index end, Index ahead = 0) {
    if (at_ + N > end) return;
    Chain<Lanes<N>> chain{{chain_.carry.low, chain_.carry.high}, chain_.restarts};
    constexpr bool kStreams = Write && kStream && N == kWidth;
    if constexpr (kStreams) streamer_ = Streamer(row_.out, at_, end);
    // A floating product starts from 1, so that its first step is checked too.
    if constexpr (!kFloatProduct) {
      if (empty_) step<N, Write, true>(chain);
    }
    if constexpr (N == kWidth && kInBlocks<Write>) {
      if constexpr (kStreams && kFixedGroups) {
        take_vectors<N, Write>(chain, lesser(end, at_ + Streamer::kLine), ahead);
      }
      take_blocks<Write>(chain, kStreams ? end - Streamer::kLine : end, ahead);
    }
    take_vectors<N, Write>(chain, end, ahead);
    chain_ = {{chain.carry.low[0], chain.carry.high[0]}, chain.restarts[0]};
    empty_ = false;
  }

  const Row row_;
  const Index x_step_, heads_step_, out_step_;
  Index at_;
  Streamer streamer_;
  Chain<Acc> chain_ = Chain<Acc>::of({kFloatProduct ? Acc(1) : no_term<Acc>(), 0});
  ProductRange<Acc> range_;  // holds the carry, while it goes in vectors
  bool empty_ = true;
};
