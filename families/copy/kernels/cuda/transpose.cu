// Maps planes in which some inputs are contiguous down the rows, and the output along them. A block
// passes kSide x kSide elements of each such input through shared memory, so that both sides are
// coalesced.
//
// Args: `plane` is the two transposed axes, and `tiles` walks the tiles' corners. They and `data`
// have an entry for each input, and then for out. `tiles` has two more: the corner's row and
// column.
#include "families/common/kernels/inputs.hpp"

using given::Acc;       // the type that is computed in, which is as wide as any input's Value
using given::apply;     // <Mapped>(each input's Value): the expression
using given::Inputs;    // a List of Input
using given::kOut;      // out's entry, which is the number of inputs
using given::kSide;     // of a tile
using given::kThreads;  // of a block
using given::kTiles;    // the number of transposed inputs
using given::kUnroll;   // the elements that one turn of a thread's loop takes
using given::Mapped;    // the type of the expression's value
using given::Out;

constexpr int kLinesAtOnce = kThreads / kSide;
constexpr int kLinesPerThread = kSide / kLinesAtOnce;
// An odd count of banks from line to line makes the crosswise reads conflict-free.
constexpr int kPitch = kSide + (sizeof(Acc) < 4 ? 4 / sizeof(Acc) : 1);

// Each starts with an input's Value.
using Slot = Pack<Acc, 1>;
using Staged = Slot[kTiles][kSide][kPitch];

template <class In>
using Held = Pack<typename In::Value, 1>;

template <class In>
ACCY_FN void stage(const Args& args, Index corner, int rows, int columns, Staged& staged) {
  if constexpr (In::kReading == Reading::transposed) {
    const int row = threadIdx.x % kSide;
    const int first_column = threadIdx.x / kSide;
    const auto* const x = In::in(args.data) + corner + row;
    typename In::Type loaded[kLinesPerThread] = {};
#pragma unroll
    for (int i = 0; i < kLinesPerThread; ++i) {
      const int column = first_column + i * kLinesAtOnce;
      if (row < rows && column < columns) {
        loaded[i] = x[column * args.plane.strides[In::kNumber][1]];
      }
    }
#pragma unroll
    for (int i = 0; i < kLinesPerThread; ++i) {
      Slot& slot = staged[In::kTile][first_column + i * kLinesAtOnce][row];
      reinterpret_cast<Held<In>&>(slot) = {cast<typename In::Value>(loaded[i])};
    }
  }
}

template <class In>
ACCY_FN auto item(const Args& args, Index corner, int row, int column, const Staged& staged) {
  if constexpr (In::kReading == Reading::transposed) {
    return reinterpret_cast<const Held<In>&>(staged[In::kTile][column][row])[0];
  } else {
    const auto& strides = args.plane.strides[In::kNumber];
    return cast<typename In::Value>(
        In::in(args.data)[corner + row * strides[0] + column * strides[1]]);
  }
}

template <class... In>
ACCY_FN void map_tile(const Args& args, Index tile, List<In...> /*inputs*/) {
  __shared__ Staged staged;
  const auto at = args.tiles.at(tile);
  const int rows = lesser<Index>(kSide, args.plane.sizes[0] - at[kOut + 1]);
  const int columns = lesser<Index>(kSide, args.plane.sizes[1] - at[kOut + 2]);
  (stage<In>(args, at[In::kNumber], rows, columns, staged), ...);
  __syncthreads();

  const int column = threadIdx.x % kSide;
  Out* const out = static_cast<Out*>(args.data[kOut]) + at[kOut] + column;
#pragma unroll kUnroll
  for (int i = 0; i < kLinesPerThread; ++i) {
    const int row = threadIdx.x / kSide + i * kLinesAtOnce;
    if (row < rows && column < columns) {
      out[row * args.plane.strides[kOut][0]] =
          cast<Out>(apply<Mapped>(item<In>(args, at[In::kNumber], row, column, staged)...));
    }
  }
}

ACCY_KERNEL(kThreads) {
  const Index tiles = args.tiles.count();
  for (Index tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    map_tile(args, tile, Inputs{});
    if (tile + gridDim.x < tiles) __syncthreads();  // the next tile overwrites this one
  }
}
