// Moves the factors from global to shared memory, a stage at a time: with cp.async where the device
// has it and an access is 4 bytes or more, else by way of registers.
//
// Neighbouring threads read neighbouring addresses in either layout. Elements beyond a factor are
// never read, and are stored as zeros.
#pragma once

#include "families/matmul/kernels/cuda/shared_layout.cuh"
#include "families/matmul/kernels/cuda/tile_order.cuh"

using given::kAccessBytesA, given::kAccessBytesB;  // that one load of a moves
using given::kOrderA, given::kOrderB, given::kRows, given::kColumns, given::kGram;
using given::kRaggedA, given::kRaggedB;  // whether a's lines end within an access

// Predicated by hand: on dozens of related branches in a row, the compiler takes minutes.
template <class Word>
ACCY_FN Word load_or_zero(u64 from, bool exists) {
  Pack<u32, ceil_div(sizeof(Word), 4)> w{};
#define ACCY_LOAD(form, flag, address, ...)                                                       \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " flag ", 0;\n@p ld.global.nc." form ", [" address \
               "];\n}"                                                                            \
               : __VA_ARGS__                                                                      \
               : "r"(u32(exists)), "l"(from))
  if constexpr (sizeof(Word) == 16) {
    ACCY_LOAD("v4.u32 {%0, %1, %2, %3}", "%4", "%5", "+r"(w[0]), "+r"(w[1]), "+r"(w[2]),
              "+r"(w[3]));
  } else if constexpr (sizeof(Word) == 8) {
    ACCY_LOAD("v2.u32 {%0, %1}", "%2", "%3", "+r"(w[0]), "+r"(w[1]));
  } else if constexpr (sizeof(Word) == 4) {
    ACCY_LOAD("u32 %0", "%1", "%2", "+r"(w[0]));
  } else if constexpr (sizeof(Word) == 2) {
    ACCY_LOAD("u16 %0", "%1", "%2", "+r"(w[0]));
  } else {
    ACCY_LOAD("u8 %0", "%1", "%2", "+r"(w[0]));
  }
#undef ACCY_LOAD
  if constexpr (sizeof(Word) < 4) {
    return Word(w[0]);
  } else {
    return bit_cast<Word>(w);
  }
}

// Every line starts on a multiple of AccessBytes. It ends on one too, unless Ragged, which only
// accesses of 16 bytes may be.
template <Order Contiguous, int Extent, int AccessBytes, bool Ragged, int Threads>
class FactorLoader {
  using Stage = FactorStage<Contiguous, Extent>;

 public:
  static constexpr bool kAsync = kHasAsyncCopies && AccessBytes >= 4;

  // `outers` is how many of the Extent exist.
  template <class In>
  ACCY_FN FactorLoader(const Factor<Contiguous, In>& factor, int outers, int depths, u32 thread)
      : from_(__cvta_generic_to_global(factor.at(outer_of(thread), depth_of(thread)))),
        line_stride_(sizeof(Operand) *
                     (Stage::kByOuter ? factor.depth_stride() : factor.outer_stride())),
        item_stride_(sizeof(Operand) * (Stage::kByOuter ? 1 : factor.depth_stride())),
        outers_(outers - outer_of(thread)),
        depths_(depths - depth_of(thread)),
        offset_(Stage::at(outer_of(thread), depth_of(thread))) {}

  // Starts one of Parts shares of the next stage. Callers go through all of them, in order.
  template <int Parts>
  ACCY_FN void fetch(u32 stage, int part, bool live) {
    // A load into registers needs all the time that it can get.
    constexpr int kShare = kAsync ? ceil_div(kPasses, Parts) : kPasses;
    const int lines = Stage::kByOuter ? depths_ : outers_;
    const int length = Stage::kByOuter ? outers_ : depths_;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (pass / kShare != part) continue;
      const int item = item_of(pass * Threads);
      const u64 from = from_ + item * item_stride_;
      const bool exists = line_of(pass * Threads) < (item < length ? lines : 0);
      const int count = !exists ? 0 : Ragged ? lesser(length - item, kWidth) : kWidth;
      if constexpr (kAsync) {
        copy_async<AccessBytes, Ragged>(stage + offset_of(pass), from, count * sizeof(Operand),
                                        live);
      } else {
        held_[pass] = read(from, count);
      }
      const int lines_on = line_of((pass + 1) * Threads) - line_of(pass * Threads);
      from_ += lines_on * line_stride_;
      // Keeps it a running sum, where the compiler would hold a multiple of the stride for each
      // pass.
      if (lines_on != 0) asm("" : "+l"(from_));
    }
    if (part < Parts - 1) return;
    if (!Stage::kByOuter) from_ += kDepth * item_stride_ - Extent * line_stride_;
    depths_ -= kDepth;
  }

  // Stores what fetch() left in registers.
  ACCY_FN void put(u32 stage) const {
    if constexpr (!kAsync) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        shared_at<Word>(stage + offset_of(pass)) = held_[pass];
      }
    }
  }

 private:
  static constexpr int kWidth = AccessBytes / sizeof(Operand);
  static constexpr int kPasses = Extent * kDepth / kWidth / Threads;
  static_assert(kPasses * Threads * kWidth == Extent * kDepth);
  using Word = typename Packed<Operand, kWidth>::Word;

  // A slot is one thread's access. All counts are powers of two, so that the position of slot
  // `thread + pass * Threads` is the sum of its terms' positions.
  ACCY_FN static constexpr int line_of(u32 slot) { return slot * kWidth / Stage::kLength; }
  ACCY_FN static constexpr int item_of(u32 slot) { return slot * kWidth % Stage::kLength; }
  ACCY_FN static constexpr int outer_of(u32 slot) {
    return Stage::kByOuter ? item_of(slot) : line_of(slot);
  }
  ACCY_FN static constexpr int depth_of(u32 slot) {
    return Stage::kByOuter ? line_of(slot) : item_of(slot);
  }
  ACCY_FN u32 offset_of(int pass) const {
    return Stage::moved(offset_, outer_of(pass * Threads), depth_of(pass * Threads));
  }

  ACCY_FN static Word read(u64 from, int count) {
    if constexpr (!Ragged) {
      return load_or_zero<Word>(from, count > 0);
    } else {
      const Word whole = load_or_zero<Word>(from, count == kWidth);
      if (count % kWidth == 0) return whole;
      Pack<Unsigned<sizeof(Operand)>, kWidth> items;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        items[i] = load_or_zero<Unsigned<sizeof(Operand)>>(from + i * sizeof(Operand), i < count);
      }
      return bit_cast<Word>(items);
    }
  }

  u64 from_;           // this thread's first slot in the next line that it reads
  Index line_stride_;  // in bytes
  Index item_stride_;
  int outers_;  // what is left of the factor from this thread's first slot on
  int depths_;
  u32 offset_;
  Word held_[kAsync ? 1 : kPasses];
};

// Both factors of one tile, moved by Threads threads.
template <int Threads>
class AsyncLoader {
 public:
  ACCY_FN AsyncLoader(const Args& args, const Product& product, const TilePosition& at, u32 thread)
      : a_(product.a.from(at.row, 0), lesser<Index>(args.m - at.row, kRows), product.k, thread),
        b_(product.b.from(at.column, 0), lesser<Index>(args.n - at.column, kColumns), product.k,
           thread) {}

  template <int Parts = 1>
  ACCY_FN void fetch(u32 stage, int part = 0, bool live = true) {
    a_.template fetch<Parts>(stage, part, live);
    if (!kGram) b_.template fetch<Parts>(stage + kOffsetB, part, live);
  }
  ACCY_FN void put(u32 stage) const {
    a_.put(stage);
    if (!kGram) b_.put(stage + kOffsetB);
  }

 private:
  FactorLoader<kOrderA, kRows, kAccessBytesA, kRaggedA, Threads> a_;
  FactorLoader<kOrderB, kColumns, kAccessBytesB, kRaggedB, Threads> b_;

 public:
  // Whether any of its copies are cp.async.
  static constexpr bool kAsync = decltype(a_)::kAsync || decltype(b_)::kAsync;
};
