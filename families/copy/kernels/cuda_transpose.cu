// Copies planes whose input is contiguous down the rows and whose output is contiguous along them.
// A block passes kTile x kTile elements through shared memory, so that both sides are coalesced.
#include "families/common/kernels/element.hpp"

constexpr int kLinesAtOnce = kThreads / kTile;
// An odd count of banks from line to line makes the crosswise reads conflict-free.
constexpr int kPitch = kTile + (sizeof(Out) < 4 ? 4 / sizeof(Out) : 1);

ACCY_KERNEL(kThreads) {
  __shared__ Out staged[kTile][kPitch];
  const int along = threadIdx.x % kTile;
  const int first_line = threadIdx.x / kTile;
  const Index tiles = args.tiles.count();
  // The walk gives each tile's input, output, first row and first column.
  for (Index tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const auto at = args.tiles.at(tile);
    const int rows = lesser<Index>(kTile, args.rows - at[2]);
    const int columns = lesser<Index>(kTile, args.columns - at[3]);

    In loaded[kTile / kLinesAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kTile / kLinesAtOnce; ++i) {
      const int column = first_line + i * kLinesAtOnce;
      if (along < rows && column < columns) {
        loaded[i] = args.x[at[0] + along + column * args.x_column];
      }
    }
#pragma unroll
    for (int i = 0; i < kTile / kLinesAtOnce; ++i) {
      staged[first_line + i * kLinesAtOnce][along] = cast<Out>(loaded[i]);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTile / kLinesAtOnce; ++i) {
      const int row = first_line + i * kLinesAtOnce;
      if (row < rows && along < columns) {
        args.out[at[1] + row * args.out_row + along] = staged[along][row];
      }
    }
    if (tile + gridDim.x < tiles) __syncthreads();  // the next tile overwrites this one
  }
}
