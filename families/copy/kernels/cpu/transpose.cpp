// Maps planes in which some inputs are contiguous down the rows, and the output along them. Those
// inputs are transposed in registers into tiles on the stack. So both sides are visited a whole run
// at a time, and strides that map all their lines to one cache set do little harm.
//
// Args: `plane` is the two transposed axes, and `tiles` walks the tiles' corners. They and `data`
// have an entry for each input, and then for out. `tiles` has two more: the corner's row and
// column.
#include "families/copy/kernels/cpu/mapper.hpp"

using given::Inputs;     // a List of Input
using given::kBuffered;  // with kDirect: x's tile is first copied as it is, to suit any strides
using given::kDirect;    // a copy within one type, which goes from the registers straight to out
using given::kOut;       // out's entry, which is the number of inputs
using given::kStream;    // whether stores bypass the caches
using given::kTileRows, given::kTileColumns;
using given::kUnroll;  // 1 if the expression is too long to repeat
using given::Out;

// What an element moves as. One of 16 bytes is a block by itself, and needs no shuffles.
template <class T>
using Moved = If<sizeof(T) == 16, T, Unsigned<sizeof(T)>>;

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
    finish(rows, to, to_step);
  }

  // Where a register holds a cache line, four blocks at once read each line of x only once.
  static constexpr bool kHasSquares = sizeof(Row) == kCacheLine;

  template <int Half>
  ACCY_FN static Row alternate_pieces(Row a, Row b) {
    return permute(a, b, [](int i) { return (i / kRows * 2 + Half) * kRows + i % kRows; });
  }

  ACCY_FN static void transpose_square(const T* x, Index x_step, T* to, Index to_step) {
    Row blocks[4][kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const auto line = [&](int piece) { return load<kColumns>(x + (i + piece * kRows) * x_step); };
      const Row even[] = {alternate_pieces<0>(line(0), line(1)),
                          alternate_pieces<0>(line(2), line(3))};
      const Row odd[] = {alternate_pieces<1>(line(0), line(1)),
                         alternate_pieces<1>(line(2), line(3))};
      blocks[0][i] = alternate_pieces<0>(even[0], even[1]);
      blocks[1][i] = alternate_pieces<0>(odd[0], odd[1]);
      blocks[2][i] = alternate_pieces<1>(even[0], even[1]);
      blocks[3][i] = alternate_pieces<1>(odd[0], odd[1]);
    }
#pragma unroll(kRows > 4 ? 1 : 4)
    for (int block = 0; block < 4; ++block) {
      finish(blocks[block], to + block * kRows * to_step, to_step);
    }
  }

  ACCY_FN static void finish(const Row (&pieces)[kRows], T* to, Index to_step) {
    Row rows[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) rows[i] = pieces[i];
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
    Index next_row = 0;
    if constexpr (B::kHasSquares) {
#pragma nounroll
      for (; next_row + B::kColumns <= rows; next_row += B::kColumns) {
        B::transpose_square(x + next_row + c * x_step, x_step, to + next_row * to_step + c,
                            to_step);
      }
    }
#pragma nounroll
    for (; next_row < rows; next_row += B::kRows) {
      const Index r = lesser(next_row, rows - B::kRows);
      B::transpose(x + r + c * x_step, x_step, to + r * to_step + c, to_step);
    }
  }
}

// Elements of 16 bytes, down as many columns at once as fill a line of `to`.
template <class T>
  requires(sizeof(T) == 16)
[[gnu::noinline]] static void transpose_tile(const T* x, Index x_step, T* to, Index to_step,
                                             Index rows, Index columns) {
  constexpr int kLine = kCacheLine / sizeof(T);
  Index c = 0;
  const auto move = [&]<int N> {
#pragma nounroll
    for (; c + N <= columns; c += N) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index r = 0; r < rows; ++r) {
#pragma unroll
        for (int i = 0; i < N; ++i) to[r * to_step + c + i] = x[r + (c + i) * x_step];
      }
    }
  };
  move.template operator()<kLine>();
  move.template operator()<1>();
}

// A whole tile. Each line of either side is finished before the next few are begun.
template <class T>
ACCY_FN void transpose_buffered(const T* x, Index x_step, T* to, Index to_step) {
  using B = Block<T>;
  constexpr int kLine = kCacheLine / sizeof(T);
  alignas(kCacheLine) T buffer[kTileColumns][kTileRows];
#pragma nounroll
  for (int c = 0; c < kTileColumns; ++c) {
#pragma unroll
    for (int r = 0; r < kTileRows; r += kLanes<T>)
      store(&buffer[c][r], load<kLanes<T>>(x + c * x_step + r));
  }
#pragma nounroll
  for (int r = 0; r < kTileRows; r += B::kRows) {
#pragma nounroll
    for (int c = 0; c < kTileColumns; c += kLine) {
      T lines[B::kRows][kLine];
#pragma unroll
      for (int i = 0; i < kLine; i += B::kColumns)
        B::transpose(&buffer[c + i][r], kTileRows, &lines[0][i], kLine);
#pragma unroll
      for (int row = 0; row < B::kRows; ++row) {
#pragma unroll
        for (int i = 0; i < kLine; i += B::kColumns) {
          store(to + (r + row) * to_step + c + i, load<B::kColumns>(&lines[row][i]));
        }
      }
    }
  }
}

// Streamed rows are cut where cache lines begin, so they reach up to a line past their tile.
constexpr int kOverhang = kStream ? kCacheLine / sizeof(Out) : 0;
constexpr int kPitch = kTileColumns + kOverhang;

// An input as the rows of one tile see it. Columns count from the tile's corner.
template <class In>
class TileInput {
  using T = typename In::Type;
  using Bits = Moved<T>;
  static constexpr bool kStaged = In::kReading == Reading::transposed;

 public:
  // The columns from `first` to `end` will be read.
  ACCY_FN TileInput(const Args& args, Index corner, Index next_corner, Index rows, Index first,
                    Index end)
      : corner_(In::in(args.data) + corner),
        next_corner_(In::in(args.data) + next_corner),
        row_step_(args.plane.strides[In::kNumber][0]),
        step_(args.plane.strides[In::kNumber][1]),
        first_(first),
        end_(end) {
    if constexpr (kStaged) {
      transpose_tile(reinterpret_cast<const Bits*>(corner_ + first * step_), step_, tile_, kPitch,
                     rows, end - first);
    }
  }

  ACCY_FN auto row(Index r, Index column) const {
    if constexpr (kStaged) {
      const Bits* const start = tile_ + r * kPitch + (column - first_);
      return Reader<In, Reading::forward>(reinterpret_cast<const T*>(start), 1);
    } else {
      return Reader<In>(corner_ + r * row_step_ + column * step_, step_);
    }
  }

  // Row r's share of the next tile, so that memory is read while this one is written.
  ACCY_FN void prefetch(u32 r) const {
    if constexpr (kStaged) {
      constexpr int kLinesPerColumn = ceil_div(kTileRows * sizeof(T), kCacheLine);
      constexpr int kShare = ceil_div(kPitch * kLinesPerColumn, kTileRows);
#pragma unroll
      for (int i = 0; i < kShare; ++i) {
        const u32 line = r * kShare + i;
        const T* const column =
            next_corner_ + lesser<Index>(first_ + line / kLinesPerColumn, end_ - 1) * step_;
        // If the run starts within a line, this tile has fetched that one.
        const u32 byte = (line % kLinesPerColumn + 1) * kCacheLine - 1;
        __builtin_prefetch(reinterpret_cast<const u8*>(column) + byte, 0, 2);
      }
    }
  }

 private:
  alignas(kCacheLine) Bits tile_[kStaged ? kTileRows * kPitch : 1];
  typename In::Pointer corner_;
  typename In::Pointer next_corner_;
  Index row_step_;
  Index step_;
  Index first_;
  Index end_;
};

template <class... Readers>
ACCY_FN void map_whole_row(Raw<Out>* out, const Readers&... readers) {
  constexpr int N = lesser(kWidth, kTileColumns);
#pragma unroll(kUnroll > 1 ? 8 : 1)
  for (int i = 0; i < kTileColumns; i += N) {
    if constexpr (kStream) {
      stream(out + i, Mapper::results_at<N>(i, readers...));
    } else {
      store(out + i, Mapper::results_at<N>(i, readers...));
    }
  }
}

// `tile` and `next` are positions in args.tiles.
template <class Position, class... In>
ACCY_FN void map_tile(const Args& args, const Position& tile, const Position& next,
                      List<In...> /*inputs*/) {
  const Index rows = lesser<Index>(kTileRows, args.plane.sizes[0] - tile[kOut + 1]);
  const Index left = args.plane.sizes[1] - tile[kOut + 2];
  Raw<Out>* const out = static_cast<Raw<Out>*>(args.data[kOut]) + tile[kOut];
  const Index out_step = args.plane.strides[kOut][0];
  if constexpr (kDirect) {
    const auto* const x = reinterpret_cast<const Moved<Out>*>((In::in(args.data), ...) + tile[0]);
    auto* const to = reinterpret_cast<Moved<Out>*>(out);
    const Index x_step = args.plane.strides[0][1];
    if (kBuffered && rows == kTileRows && left >= kTileColumns) {
      if constexpr (kBuffered) transpose_buffered(x, x_step, to, out_step);
    } else {
      transpose_tile(x, x_step, to, out_step, rows, lesser<Index>(kTileColumns, left));
    }
  } else {
    // How far a row's piece lies to the right of the tile. The leftmost piece also has all before.
    const auto shift = [&](Index r) {
      return kStream ? until_aligned<kCacheLine>(out + r * out_step) : 0;
    };
    const bool leftmost = tile[kOut + 2] == 0;
    const bool rows_agree = shift(0) == shift(1);
    const Index first = rows_agree && !leftmost ? lesser(shift(0), left) : 0;
    const Index end = lesser(kTileColumns + (rows_agree ? shift(0) : kOverhang), left);
    [&](const TileInput<In>&... inputs) {
#pragma nounroll
      for (Index r = 0; r < rows; ++r) {
        if constexpr (kStream) (inputs.prefetch(r), ...);
        const Index from = leftmost ? 0 : shift(r);
        const Index to = lesser(kTileColumns + shift(r), left);
        if (from == shift(r) && to - from == kTileColumns) {
          map_whole_row(out + r * out_step + from, inputs.row(r, from)...);
        } else if (from < to) {
          Mapper::map_row(out + r * out_step + from, to - from, inputs.row(r, from)...);
        }
      }
    }(TileInput<In>(args, tile[In::kNumber], next[In::kNumber], rows, first, end)...);
  }
}

ACCY_KERNEL() {
  const Index tiles = args.tiles.count();
  host.parallel_for(ceil_div(tiles, args.per_task), [&](Index task) {
    const Index first = task * args.per_task;
    Cursor next(args.tiles, first);
    for (Index left = lesser(args.per_task, tiles - first); left > 0; --left) {
      const auto tile = next;
      next.next();
      map_tile(args, tile, next, Inputs{});
    }
    if constexpr (kStream) finish_streaming();
  });
}
