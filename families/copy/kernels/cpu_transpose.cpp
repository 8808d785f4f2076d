// Maps planes in which some inputs are contiguous down the rows, and the output along them. Those
// inputs are transposed in registers into tiles on the stack. So both sides are visited a whole run
// at a time, and strides that map all their lines to one cache set do no harm.
#include "families/common/kernels/cursor.hpp"
#include "families/copy/kernels/cpu_row.hpp"

// A block is kRows x kColumns. Registers are shuffled only within 16 bytes, which is cheap on every
// processor; the loads put the pieces in their places.
template <class T>
struct Block {
  static constexpr int kRows = 16 / sizeof(T);
  static constexpr int kColumns = lesser<int>(kLanes<T>, kTileColumns);
  using Row = Vec<T, kColumns>;

  template <int N = kColumns>
  ACCY_FN static Vec<T, N> load_pieces(const T* x, Index step) {
    if constexpr (N == kRows) {
      return load<N>(x);
    } else {
      return [&]<int... I>(Sequence<int, I...>) -> Vec<T, N> {
        return __builtin_shufflevector(load_pieces<N / 2>(x, step),
                                       load_pieces<N / 2>(x + N / 2 * step, step), I...);
      }(__make_integer_seq<Sequence, int, N>{});
    }
  }

  template <int Half>
  ACCY_FN static Row interleave(Row a, Row b) {
    return permute(a, b, [](int i) {
      return i % 2 * kColumns + i / kRows * kRows + i % kRows / 2 + Half * kRows / 2;
    });
  }

  ACCY_FN static void transpose(const T* x, Index x_step, T* to, Index to_step) {
    Row rows[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) rows[i] = load_pieces(x + i * x_step, x_step);
#pragma unroll
    for (int round = 1; round < kRows; round *= 2) {
      Row next[kRows];
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) {
        next[2 * i] = interleave<0>(rows[i], rows[i + kRows / 2]);
        next[2 * i + 1] = interleave<1>(rows[i], rows[i + kRows / 2]);
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) rows[i] = next[i];
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) store(to + i * to_step, rows[i]);
  }
};

// to[r * to_step + c] = x[r + c * x_step]. Blocks at the far edges overlap their neighbours.
template <class T>
[[gnu::noinline]] static void transpose_tile(const T* x, Index x_step, T* to, Index to_step,
                                             Index rows, Index columns) {
  using B = Block<T>;
  if (rows < B::kRows || columns < B::kColumns) {
#pragma nounroll
    for (Index r = 0; r < rows; ++r) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index c = 0; c < columns; ++c) to[r * to_step + c] = x[r + c * x_step];
    }
    return;
  }
#pragma nounroll
  for (Index next_column = 0; next_column < columns; next_column += B::kColumns) {
    const Index c = lesser(next_column, columns - B::kColumns);
#pragma nounroll
    for (Index next_row = 0; next_row < rows; next_row += B::kRows) {
      const Index r = lesser(next_row, rows - B::kRows);
      B::transpose(x + r + c * x_step, x_step, to + r * to_step + c, to_step);
    }
  }
}

// An input as the rows of one tile see it.
template <class In>
class TileInput {
  using T = typename In::Type;
  using Bits = Unsigned<sizeof(T)>;
  static constexpr bool kStaged = In::kReading == Reading::transposed;

 public:
  ACCY_FN TileInput(const T* corner, const Index (&strides)[2], Index rows, Index columns)
      : corner_(corner), row_step_(strides[0]), step_(strides[1]) {
    if constexpr (kStaged) {
      transpose_tile(reinterpret_cast<const Bits*>(corner), step_, tile_, kTileColumns, rows,
                     columns);
    }
  }

  ACCY_FN auto row(Index r) const {
    if constexpr (kStaged) {
      return Reader<T, Reading::forward>(reinterpret_cast<const T*>(tile_ + r * kTileColumns), 1);
    } else {
      return Reader<T, In::kReading>(corner_ + r * row_step_, step_);
    }
  }

 private:
  alignas(kCacheLine) Bits tile_[kStaged ? kTileRows * kTileColumns : 1];
  const T* corner_;
  Index row_step_;
  Index step_;
};

template <class... In>
ACCY_FN void map_tiles(const Args& args, Index first, Index end, List<In...> /*inputs*/) {
  const auto& strides = args.plane.strides;
  Cursor tile(args.tiles, first);
  for (Index left = end - first; left > 0; --left, tile.next()) {
    const Index rows = lesser<Index>(kTileRows, args.plane.sizes[0] - tile[kOut + 1]);
    const Index columns = lesser<Index>(kTileColumns, args.plane.sizes[1] - tile[kOut + 2]);
    Raw<Out>* const out = static_cast<Raw<Out>*>(args.data[kOut]) + tile[kOut];
    const Index out_step = strides[kOut][0];
    [&](const TileInput<In>&... inputs) {
#pragma nounroll
      for (Index r = 0; r < rows; ++r) map_row(out + r * out_step, columns, inputs.row(r)...);
    }(TileInput<In>(In::in(args.data) + tile[In::kNumber], strides[In::kNumber], rows, columns)...);
  }
}

// The walk over the tiles ends with each one's first row and first column.
ACCY_KERNEL() {
  const Index tiles = args.tiles.count();
  host.parallel_for(ceil_div(tiles, args.per_task), [&](Index task) {
    map_tiles(args, task * args.per_task, lesser(tiles, (task + 1) * args.per_task), Inputs{});
    if constexpr (kStream) finish_streaming();
  });
}
