// Between a tile of a row and shared memory, where it waits while its prefix is found. That leaves
// the registers free, so that more tiles are on their way at once.
//
// A team of Lanes neighbouring lanes moves a tile of kPacks packs for each lane. A pack is kWidth
// elements, and has a slot of 16 bytes in which they keep their order in memory. One that is whole,
// aligned and has the step kDirection (certain with kContiguous) moves in one access, and any other
// an element at a time. Either way neighbouring lanes take neighbours.
//
// A row that runs down through memory starts at args.origin, a little before position 0, so that
// its packs end where the row does.
#pragma once

#include "families/scan/kernels/cuda/items.cuh"

using given::kContiguous;            // whether kDirection is the step of all three tensors
using given::kDirection;             // 1, or -1 if out runs down through memory
using given::kPacks, given::kWidth;  // the packs of a lane, and the elements of a pack
using given::kThreads;               // of a block

// A gap after every 8 slots lets lanes take either neighbours or slots kPacks apart at once.
ACCY_FN constexpr u32 spaced(u32 pack) { return pack + pack / 8; }

template <int Bytes>
constexpr bool kCopiesAsync = __CUDA_ARCH__ >= 800 && Bytes >= 4;

template <int Bytes>
ACCY_FN void copy_async(void* shared, const void* global) {
  const auto to = u32(__cvta_generic_to_shared(shared));
  const u64 from = __cvta_generic_to_global(global);
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes)
                 : "memory");
  }
}

// Every lane of the warp must take part in each call.
template <int Lanes>
class Stage {
 public:
  static constexpr int kElements = Lanes * kPacks * kWidth;

  // The tile from position `start`, which only the origin makes negative.
  ACCY_FN Stage(Index start, Index length)
      : start_(start),
        begin_(kDirection < 0 && start < 0 ? int(-start) : 0),
        end_(greater(remaining(length, start, kElements), begin_)) {
    asm volatile("" : "+r"(end_));  // or it is worked out again, in 64 bits, at each use
  }

  // The lane's own packs, which are neighbours in the row.
  template <class T>
  static ACCY_FN Packed<T, kWidth>& own(int pack) {
    return *reinterpret_cast<Packed<T, kWidth>*>(slots() + spaced(threadIdx.x * kPacks) + pack);
  }

  // Places outside the row become zeros.
  ACCY_FN void start_loading(const In* row, Index step) const {
    using Loaded = Packed<In, kWidth>;
    const Part<const In> x = part_of(row, step);
    if constexpr (kCopiesAsync<sizeof(Loaded)>) {
      for_each_pack(x, [&](int p, bool whole) {
        whole ? copy_async<sizeof(Loaded)>(moved(p), x.pack(p)) : void(*moved(p) = uint4{});
      });
    } else {
      Loaded held[kPacks];
#pragma unroll
      for (int p = 0; p < kPacks; ++p) held[p] = x.is_whole(p) ? Loaded::load(x.pack(p)) : Loaded{};
#pragma unroll
      for (int p = 0; p < kPacks; ++p) *reinterpret_cast<Loaded*>(moved(p)) = held[p];
    }
    __syncwarp();
    for_each_loose(x, [](const In* global, In* shared) {
      // A complex element may be aligned only as its parts are.
      if constexpr (kCopiesAsync<sizeof(In)> && !kIsComplex<In>) {
        copy_async<sizeof(In)>(shared, global);
      } else {
        *shared = *global;
      }
    });
  }

  static ACCY_FN void finish_loading() {
    if (kCopiesAsync<kWidth * sizeof(In)>) asm volatile("cp.async.wait_all;" ::: "memory");
    __syncwarp();
  }

  // The warp must synchronise again before the next load.
  ACCY_FN void store(Out* row, Index step) const {
    const Part<Out> out = part_of(row, step);
    __syncwarp();
    for_each_pack(out, [&](int p, bool whole) {
      if (whole) reinterpret_cast<const Packed<Out, kWidth>*>(moved(p))->store(out.pack(p));
    });
    for_each_loose(out, [](Out* global, const Out* shared) { *global = *shared; });
  }

 private:
  // One tensor's share of the tile.
  template <class T>
  struct Part {
    T* start;
    T* own;  // this lane's first pack
    Index step;
    int first_whole;
    int whole_packs;

    // Of the packs that this lane moves.
    ACCY_FN T* pack(int p) const { return own + kDirection * p * Lanes * kWidth; }
    ACCY_FN bool is_whole(int p) const {
      return p * Lanes < first_whole + whole_packs - lane() && (p > 0 || lane() >= first_whole);
    }
  };

  static ACCY_FN int lane() { return threadIdx.x % Lanes; }
  static ACCY_FN uint4* slots() {
    __shared__ uint4 of_block[spaced(kThreads * kPacks)];
    return of_block;
  }
  static ACCY_FN u32 team_pack() { return (threadIdx.x - lane()) * kPacks; }
  static ACCY_FN uint4* moved(int p) {
    return slots() + spaced(team_pack() + lane()) + p * spaced(Lanes);
  }

  template <class T>
  ACCY_FN Part<T> part_of(T* row, Index any_step) const {
    const Index step = kContiguous ? kDirection : any_step;
    // Opaque, or the compiler would merge each pack's number into the lane's bits, and work out
    // every address afresh.
    Index own = kDirection * (start_ + lane() * kWidth) - (kDirection < 0 ? kWidth - 1 : 0);
    asm("" : "+l"(own));
    Part<T> part{row + start_ * step, row + own, step, begin_ > 0, 0};
    if (step == kDirection && reinterpret_cast<u64>(part.own) % (kWidth * sizeof(T)) == 0) {
      part.whole_packs = greater(int(u32(end_) / kWidth) - part.first_whole, 0);
    }
    return part;
  }

  // Calls move(p, whether it is whole) for the packs that this lane moves.
  template <class T, class Move>
  static ACCY_FN void for_each_pack(const Part<T>& part, Move move) {
    if (part.whole_packs == Lanes * kPacks) {
#pragma unroll
      for (int p = 0; p < kPacks; ++p) move(p, true);
    } else {
#pragma unroll 1
      for (int p = 0; p < kPacks; ++p) move(p, part.is_whole(p));
    }
  }

  // Calls move(global, shared) for the elements outside whole packs.
  template <class T, class Move>
  ACCY_FN void for_each_loose(const Part<T>& part, Move move) const {
    using Plain = If<kSame<T, const In>, In, Out>;
    const int whole = part.whole_packs * kWidth;
#pragma unroll 2
    for (int i = begin_ + lane(); i < end_ - whole; i += Lanes) {
      const u32 element = i < part.first_whole * kWidth ? i : i + whole;
      uint4* const slot = slots() + spaced(team_pack() + element / kWidth);
      move(part.start + element * part.step,
           reinterpret_cast<Plain*>(slot) + (kDirection < 0 ? ~element : element) % kWidth);
    }
  }

  Index start_;
  int begin_;
  int end_;
};
