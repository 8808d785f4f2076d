// Attention on the FMA pipes, for any types. Nothing is rounded below the accumulator.
//
// A warp has kWarpRows rows. To score a tile, each lane takes one or two keys and reads q by
// broadcast. The weights then pass through shared memory, and each lane adds them to kHeld features
// of every row. A tile's terms are summed apart, so that no chain is longer than a tile or a span.
#include "families/attention/kernels/cuda/block.cuh"

constexpr int kWarpRows = kRows / (kThreads / kWarp);
constexpr int kLaneKeys = kTileKeys / kWarp;
constexpr int kHeld = kValuePadded / kWarp;

template <int N, class T>
ACCY_FN Pack<Acc, N> read_shared(const T* from) {
  const Pack<T, N> stored = *reinterpret_cast<const Pack<T, N>*>(from);
  Pack<Acc, N> widened;
#pragma unroll
  for (int i = 0; i < N; ++i) widened[i] = cast<Acc>(stored[i]);
  return widened;
}

class Warp {
 public:
  ACCY_FN Warp() {
#pragma unroll
    for (Acc& peak : peaks_) peak = kNoPeak;
  }

  template <bool Edge>
  ACCY_FN void score(const Args& args, Keys tile) {
    Acc scores[kWarpRows][kLaneKeys] = {};
    multiply_keys(args, scores);
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const int visible = Edge ? block.visible_in(tile, row(r)) : kTileKeys;
      Acc peak = peaks_[r];
#pragma unroll
      for (int j = 0; j < kLaneKeys; ++j) {
        scores[r][j] = block.place(args, row(r), tile, key(j)).score(scores[r][j]);
        if (Edge && key(j) >= visible) scores[r][j] = hidden<Acc>();
        peak = fmax(peak, scores[r][j]);
      }
      peak = peak_across<kWarp>(peak);
      const Acc decay = weight_of(peaks_[r] - peak);
      peaks_[r] = peak;
      totals_[r] *= decay;
#pragma unroll
      for (Acc& sum : sums_[r].items) sum *= decay;
#pragma unroll
      for (int j = 0; j < kLaneKeys; ++j) {
        const Acc weight = weight_of(scores[r][j] - peak);
        totals_[r] += weight;
        weights(args, r)[key(j)] = Edge && scores[r][j] == hidden<Acc>() ? Acc(-0.0) : weight;
      }
    }
  }

  ACCY_FN void add(const Args& args, bool guarded) {
    Acc chains[kWarpRows][kHeld] = {};
    guarded ? multiply_values<true>(args, chains) : multiply_values<false>(args, chains);
#pragma unroll
    for (int i = 0; i < kWarpRows * kHeld; ++i)
      sums_[i / kHeld][i % kHeld] += chains[i / kHeld][i % kHeld];
  }

  template <class Writer>
  ACCY_FN void leave(const Args& args, bool starts) {
#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      Writer(args, row(r), {peaks_[r], sum_across<kWarp>(totals_[r])}, lane() == 0, starts)
          .template put<kHeld>(args, lane() * kHeld, sums_[r].items);
    }
  }

 private:
  ACCY_FN static int lane() { return threadIdx.x % kWarp; }
  ACCY_FN static int row(int r) { return threadIdx.x / kWarp * kWarpRows + r; }
  ACCY_FN static int key(int j) { return j * kWarp + lane(); }
  // A hidden key's is -0, which tells it from one that has only vanished.
  ACCY_FN static Acc* weights(const Args& args, int r) {
    return reinterpret_cast<Acc*>(dynamic_shared<u8>() + stage_v(args).end()) + row(r) * kTileKeys;
  }

  ACCY_FN static void multiply_keys(const Args& args, Acc (&dots)[kWarpRows][kLaneKeys]) {
    constexpr int N = 16 / sizeof(InK);
#pragma unroll 2
    for (int f = 0; f < int(args.padded); f += N) {
      Pack<Acc, N> k[kLaneKeys];
#pragma unroll
      for (int j = 0; j < kLaneKeys; ++j) k[j] = read_shared<N>(stage_k(args).at(key(j), f));
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const Pack<Acc, N> q = read_shared<N>(stage_q(args).at(row(r), f));
#pragma unroll
        for (int i = 0; i < N * kLaneKeys; ++i) {
          Acc& dot = dots[r][i % kLaneKeys];
          dot = fma(q[i / kLaneKeys], k[i % kLaneKeys][i / kLaneKeys], dot);
        }
      }
    }
  }

  template <bool Guarded>
  ACCY_FN static void multiply_values(const Args& args, Acc (&chains)[kWarpRows][kHeld]) {
    constexpr int N = Guarded ? 1 : 16 / sizeof(Acc);
#pragma unroll(Guarded ? 1 : 2)
    for (int first = 0; first < kTileKeys; first += N) {
      Pack<Acc, kHeld> v[N];
#pragma unroll
      for (int j = 0; j < N; ++j)
        v[j] = read_shared<kHeld>(stage_v(args).at(first + j, lane() * kHeld));
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const Pack<Acc, N> weight = read_shared<N>(weights(args, r) + first);
        if (Guarded && weight[0] == 0 && bit_cast<Signed<sizeof(Acc)>>(weight[0]) < 0) continue;
#pragma unroll
        for (int i = 0; i < N * kHeld; ++i) {
          Acc& chain = chains[r][i % kHeld];
          chain = fma(weight[i / kHeld], v[i / kHeld][i % kHeld], chain);
        }
      }
    }
  }

  Acc peaks_[kWarpRows];
  Acc totals_[kWarpRows] = {};  // of this lane's keys
  Pack<Acc, kHeld> sums_[kWarpRows] = {};
};

ACCY_KERNEL(kThreads, kResidentBlocks) { attend_block<Warp>(args); }
