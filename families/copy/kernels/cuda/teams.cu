// Reductions by a team of kTeam threads for each row. A thread takes kUnroll packs of kWidth
// elements in each round. Neighbouring threads take neighbouring packs, or with kAcross
// neighbouring rows, so loads are coalesced either way.
//
// With kHeld, a row is one round, and what later passes need of it stays in registers. Otherwise
// each pass reads the row again, from the cache if it fits. With kSplitPass, a row is cut into
// parts and a launch makes that one pass: it joins the parts' totals of the earlier passes, and
// leaves its own in the workspace.
//
// A thread's totals are settled after each round, and the levels above them are short. Alignment
// changes how a pack is moved, and never the grouping. A thread writes only where it has read, and
// after the team's last reduction, so out may be any input.
//
// Args: `data`, `row` and `rows` have an entry for each input, and then for out.
#include "families/common/kernels/cuda_pack.cuh"
#include "families/copy/kernels/passes.hpp"

using given::kAcross;                  // whether neighbouring threads have different rows
using given::kHeld;                    // whether a row is one round
using given::kOut;                     // out's entry, which is the number of inputs
using given::kOutPacked;               // whether its rows are contiguous, and aligned to a pack
using given::kSplitPass;               // the pass of this launch; -1 for all
using given::kThreads, given::kTeam;   // of a block, and of a row
using given::kUniform;                 // whether out has one element for each row
using given::kWidth, given::kUnroll;   // the elements of a pack, and the packs of a round
using given::Out, given::Result;       // out's type and formula
using given::Passes, given::LastPass;  // a List of those before the last, and that one
using given::Totals, given::Kepts;     // Lists of them all

constexpr int kTeams = kThreads / kTeam;
constexpr Index kRound = kTeam * kUnroll * kWidth;

ACCY_FN int member() { return kAcross ? threadIdx.x / kTeams : threadIdx.x % kTeam; }
ACCY_FN int team() { return kAcross ? threadIdx.x % kTeams : threadIdx.x / kTeam; }

// Joins the members' totals, and gives each the same bits. The whole block calls this.
template <class T, class V>
ACCY_FN V join_team(V total) {
  constexpr int kLanes = kAcross ? 1 : lesser(kTeam, kWarp);
  if constexpr (kLanes > 1) {
#pragma unroll
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      total = T::join(total, V(__shfl_down_sync(kAllLanes, total, distance, kLanes)));
    }
    if constexpr (kLanes == kTeam) return V(__shfl_sync(kAllLanes, total, 0, kLanes));
  }
  if constexpr (kTeam > kLanes) {
    __shared__ V totals[kTeam / kLanes][kTeams];
    if (member() % kLanes == 0) totals[member() / kLanes][team()] = total;
    __syncthreads();
    total = totals[0][team()];
#pragma unroll
    for (int i = 1; i < kTeam / kLanes; ++i) total = T::join(total, totals[i][team()]);
  }
  return total;
}

template <class In>
using LoadedOf =
    Packed<typename In::Type, In::kReading == Reading::broadcast ? 1 : kWidth>[kUnroll];
template <class K>
using KeptOf = typename K::Value[kUnroll][kWidth];
template <class T>
using ValueOf = typename T::Value;
template <class T>
using RunningOf = Running<T, typename T::Value>;

// One thread's share of a row, or of a part of one.
struct Share {
  const Args& args;
  Index row, part;
  decltype(Args::rows)::Offsets starts;
  Index first, end;  // equal if it has no row
  Record<ValueOf, Totals> totals;
  Record<KeptOf, Kepts> kept;

  ACCY_FN Index step(int tensor) const { return args.row.strides[tensor][0]; }
  ACCY_FN Index length() const { return args.row.sizes[0]; }
  template <class T>
  ACCY_FN ValueOf<T>* part_totals() const {
    return reinterpret_cast<ValueOf<T>*>(args.workspace + T::kNumber * args.total_bytes) +
           (kAcross ? row : row * args.parts);
  }
  ACCY_FN Index part_step() const { return kAcross ? args.rows.count() : 1; }
};

// A round's packs of the inputs that a pass reads. All loads are issued before the first use, and
// elements past the end are zeros.
template <class Inputs>
class Round {
 public:
  ACCY_FN Round(const Share& share, Index start, Index end)
      : share_(share),
        first_(start + member() * kWidth),
        left_(int(greater<Index>(lesser(end - first_, kRound), 0))) {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      for_each(Inputs{}, [&](auto input) { load(input, u); });
    }
  }

  ACCY_FN Index position(int u) const { return first_ + u * kTeam * kWidth; }
  ACCY_FN bool has(int u, int i) const { return u * kTeam * kWidth + i < left_; }

  template <class F>
  ACCY_FN typename F::Value value(int u, int i) const {
    return evaluate<F, typename F::Value>(typename F::Variables{}, *this, u * kWidth + i);
  }

  template <class V, class In>
  ACCY_FN auto read(In /*input*/, int at) const {
    const int i = In::kReading == Reading::broadcast ? 0 : at % kWidth;
    return cast<typename In::Value>(get<In>(loaded_)[at / kWidth].unpack()[i]);
  }
  template <class V, int Number, class F>
  ACCY_FN auto read(Kept<Number, F> /*kept*/, int at) const {
    return get<Kept<Number, F>>(share_.kept)[at / kWidth][at % kWidth];
  }
  template <class V, int Number, Reduction How, class F>
  ACCY_FN auto read(Total<Number, How, F> /*total*/, int /*at*/) const {
    return get<Total<Number, How, F>>(share_.totals);
  }

 private:
  template <class In>
  ACCY_FN void load(In /*input*/, int u) {
    constexpr bool kBroadcast = In::kReading == Reading::broadcast;
    constexpr int kCount = kBroadcast ? 1 : kWidth;
    using Words = Packed<typename In::Type, kCount>;
    Words& words = get<In>(loaded_)[u];
    const Index step = kBroadcast                         ? 0
                       : In::kReading == Reading::strided ? share_.step(In::kNumber)
                                                          : 1;
    const auto x = In::in(share_.args.data) + (share_.starts[In::kNumber] + position(u) * step);
    if constexpr (kBroadcast) {
      if (u > 0) return void(words = get<In>(loaded_)[0]);
    } else if constexpr (In::kReading == Reading::forward) {
      if (has(u, kWidth - 1)) return void(words = Words::load(x));
    }
    Pack<typename In::Type, kCount> items{};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (has(u, i)) items[i] = x[i * step];
    }
    words = Words::of(items);
  }

  const Share& share_;
  Index first_;
  int left_;  // the elements from the thread's first to the end
  Record<LoadedOf, Inputs> loaded_;
};

// Calls visit(round) for each of the share's. Members differ in what they have of a round, but not
// in their count of rounds.
template <class P, class Visit>
ACCY_FN void for_each_round(const Share& share, Index end, Visit visit) {
  if constexpr (kHeld) {
    visit(Round<typename P::Inputs>(share, 0, end));
  } else {
#pragma unroll 1
    for (Index start = share.first; start < end; start += kRound) {
      visit(Round<typename P::Inputs>(share, start, end));
    }
  }
}

template <class P>
ACCY_FN void reduce(Share& share) {
  Record<RunningOf, typename P::Totals> totals;
  for_each_round<P>(share, share.end, [&](const auto& round) {
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        for_each(typename P::Totals{}, [&]<class T>(T) {
          const auto term = round.template value<typename T::Term>(u, i);
          get<T>(totals).add(round.has(u, i) ? term : T::template identity<ValueOf<T>>());
        });
        for_each(typename P::Kepts{}, [&]<class K>(K) {
          get<K>(share.kept)[u][i] = round.template value<typename K::Source>(u, i);
        });
      }
    }
    if constexpr (!kHeld) {
      for_each(typename P::Totals{}, [&]<class T>(T) { get<T>(totals).settle(); });
    }
  });
  for_each(typename P::Totals{}, [&]<class T>(T) {
    const auto total = join_team<T>(get<T>(totals).value());
    if constexpr (kSplitPass < 0) {
      get<T>(share.totals) = T::finish(total, share.length());
    } else if (member() == 0 && share.first < share.end) {
      share.part_totals<T>()[share.part * share.part_step()] = total;
    }
  });
}

// Of an earlier launch's pass.
template <class P>
ACCY_FN void join_parts(Share& share) {
  for_each(typename P::Totals{}, [&]<class T>(T) {
    RunningOf<T> total;
#pragma unroll 1
    for (Index part = member(); part < share.args.parts && share.first < share.end; part += kTeam) {
      total.add(share.part_totals<T>()[part * share.part_step()]);
      total.settle();
    }
    get<T>(share.totals) = T::finish(join_team<T>(total.value()), share.length());
  });
}

// `end` is 1 for a uniform result, which the first member then has alone.
ACCY_FN void write(const Share& share, Index end) {
  const Index step = share.step(kOut);
  Out* const out = static_cast<Out*>(share.args.data[kOut]) + share.starts[kOut];
  for_each_round<LastPass>(share, end, [&](const auto& round) {
#pragma unroll
    for (int u = 0; u < (kUniform ? 1 : kUnroll); ++u) {
      constexpr int kCount = kUniform ? 1 : kWidth;
      Pack<Out, kCount> results;
#pragma unroll
      for (int i = 0; i < kCount; ++i) results[i] = cast<Out>(round.template value<Result>(u, i));
      if (kOutPacked && round.has(u, kCount - 1)) {
        Packed<Out, kCount>::of(results).store(out + round.position(u));
        continue;
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (round.has(u, i)) out[(round.position(u) + i) * step] = results[i];
      }
    }
  });
}

ACCY_KERNEL(kThreads, 1) {
  const Index rows = args.rows.count();
  const Index items = rows * args.launched_parts;
  const Index stride = Index(gridDim.x) * kTeams;
#pragma unroll 1
  for (Index base = Index(blockIdx.x) * kTeams; base < items; base += stride) {
    const Index item = base + team();
    const Index part = kSplitPass < 0 ? 0 : item / rows;
    const Index row = item - part * rows;
    const Index first = part * args.span;
    const Index end = item < items ? lesser(first + args.span, args.row.sizes[0]) : first;
    Share share{args, row, part, args.rows.at(row), first, end};
    for_each(Passes{}, [&]<class P>(P) {
      if constexpr (P::kNumber < kSplitPass) {
        join_parts<P>(share);
      } else if constexpr (kSplitPass < 0 || P::kNumber == kSplitPass) {
        reduce<P>(share);
      }
    });
    if constexpr (kSplitPass < 0 || kSplitPass == LastPass::kNumber) {
      if constexpr (kUniform) __syncwarp();  // the others may have read out as an input
      write(share, !kUniform ? end : item < items ? 1 : 0);
    }
    // The next rows overwrite the shared totals.
    if (kTeam > (kAcross ? 1 : kWarp) && base + stride < items) __syncthreads();
  }
}
