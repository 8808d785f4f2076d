// Copies planes whose input is contiguous down the rows and whose output is contiguous along them.
// Squares are transposed in registers, into a tile of kTile x kTile on the stack. So both sides are
// visited a whole run at a time, and strides that map all their lines to one cache set do no harm.
#include "families/common/kernels/cpu_vector.hpp"

constexpr int kSide = lesser<int>(8, kVectorBytes / greater(sizeof(In), sizeof(Out)));

using Stored = Raw<Out>;

ACCY_FN void copy_tile(const In* x, Index x_column, Out* out, Index out_row, Index rows,
                       Index columns) {
  alignas(kCacheLine) Stored staged[kTile][kTile];
  const Index whole_rows = rows / kSide * kSide;
  const Index whole_columns = columns / kSide * kSide;
  for (Index c = 0; c < whole_columns; c += kSide) {
#pragma nounroll
    for (Index r = 0; r < whole_rows; r += kSide) {
      Vec<Stored, kSide> square[kSide];
#pragma unroll
      for (int i = 0; i < kSide; ++i) square[i] = load_as<Out, kSide>(x + r + (c + i) * x_column);
      transpose(square);
#pragma unroll
      for (int i = 0; i < kSide; ++i) store(&staged[r + i][c], square[i]);
    }
  }
  for (Index r = 0; r < rows; ++r) {
    Stored* const to = reinterpret_cast<Stored*>(out + r * out_row);
    Index c = 0;
    if (r < whole_rows && columns == kTile) {
      store(to, load<kTile>(staged[r]));
      continue;
    }
#pragma nounroll
    for (; r < whole_rows && c < whole_columns; c += kSide)
      store(to + c, load<kSide>(&staged[r][c]));
#pragma clang loop vectorize(disable) unroll(disable)
    for (; c < columns; ++c) out[r * out_row + c] = cast<Out>(x[r + c * x_column]);
  }
}

ACCY_KERNEL() {
  const Index down = ceil_div(args.rows, kTile);
  const Index across = ceil_div(args.columns, kTile);
  const Index tiles = args.planes.count() * down * across;
  const Index per_task = ceil_div(tiles, args.tasks);
  host.parallel_for(ceil_div(tiles, per_task), [&](Index task) {
    for (Index tile = task * per_task; tile < lesser(tiles, (task + 1) * per_task); ++tile) {
      const auto at = args.planes.at(tile / across / down);
      const Index row = tile / across % down * kTile;
      const Index column = tile % across * kTile;
      copy_tile(args.x + at[0] + row + column * args.x_column, args.x_column,
                args.out + at[1] + row * args.out_row + column, args.out_row,
                lesser<Index>(kTile, args.rows - row), lesser<Index>(kTile, args.columns - column));
    }
  });
}
