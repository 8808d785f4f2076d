// Copies planes whose input is contiguous down the rows and whose output is contiguous along them.
// A tile of kTile x kTile keeps both sides' cache lines alive until they are used up. Within it,
// squares are transposed in registers.
#include "families/common/kernels/cpu_vector.hpp"

constexpr int kSide = lesser<int>(8, kVectorBytes / greater(sizeof(In), sizeof(Out)));

ACCY_FN void copy_square(const In* x, Index x_column, Out* out, Index out_row) {
  Vec<Raw<Out>, kSide> square[kSide];
#pragma unroll
  for (int c = 0; c < kSide; ++c) square[c] = load_as<Out, kSide>(x + c * x_column);
  transpose(square);
#pragma unroll
  for (int r = 0; r < kSide; ++r) store(reinterpret_cast<Raw<Out>*>(out + r * out_row), square[r]);
}

ACCY_FN void copy_tile(const In* x, Index x_column, Out* out, Index out_row, Index rows,
                       Index columns) {
  const Index whole_rows = rows / kSide * kSide;
  const Index whole_columns = columns / kSide * kSide;
  for (Index r = 0; r < whole_rows; r += kSide) {
#pragma nounroll
    for (Index c = 0; c < whole_columns; c += kSide) {
      copy_square(x + r + c * x_column, x_column, out + r * out_row + c, out_row);
    }
  }
  for (Index r = whole_columns == columns ? whole_rows : 0; r < rows; ++r) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (Index c = r < whole_rows ? whole_columns : 0; c < columns; ++c) {
      out[r * out_row + c] = cast<Out>(x[r + c * x_column]);
    }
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
