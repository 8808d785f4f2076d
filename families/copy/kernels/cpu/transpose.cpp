// Maps planes in which some inputs are contiguous down the rows, and the output along them. Those
// inputs are transposed in registers into tiles on the stack. So both sides are visited a whole run
// at a time, and strides that map all their lines to one cache set do little harm.
//
// Args: `plane` is the two transposed axes, and `tiles` walks the tiles' corners. They and `data`
// have an entry for each input, and then for out. `tiles` has two more: the corner's row and
// column.
#include "families/common/kernels/cpu_interleave.hpp"
#include "families/copy/kernels/cpu/mapper.hpp"

using given::Inputs;     // a List of Input
using given::kBuffered;  // with kDirect: x's tile is first copied as it is, to suit any strides
using given::kDirect;    // a copy within one type, which goes from the registers straight to out
using given::kFetch;     // with kDirect: whether the next tile is fetched during this one
using given::kOut;       // out's entry, which is the number of inputs
using given::kStream;    // whether stores bypass the caches
using given::kTileRows, given::kTileColumns;
using given::kUnroll;  // 1 if the expression is too long to repeat
using given::Out;

// What an element moves as. One of 16 bytes is a block by itself, and needs no shuffles.
template <class T>
using Moved = If<sizeof(T) == 16, T, Unsigned<sizeof(T)>>;

// A block is kRows x kColumns.
template <class T, int Columns = lesser<int>(kLanes<T>, kTileColumns)>
struct Block {
  static constexpr int kRows = 16 / sizeof(T);
  static constexpr int kColumns = Columns;
  using Row = Vec<T, kColumns>;

  ACCY_FN static void transpose(const T* x, Index x_step, T* to, Index to_step) {
    Row rows[kRows];
    load_columns(rows, x, x_step);
    write(rows, to, to_step);
  }

  // A block of kColumns x kRows, which opens only kRows lines of x.
  ACCY_FN static void transpose_tall(const T* x, Index x_step, T* to, Index to_step) {
    Row columns[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i, x = stepped(x, x_step)) columns[i] = load<kColumns>(x);
    store_columns(columns, to, to_step);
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
      deinterleave(blocks[block]);
      write(blocks[block], to + block * kRows * to_step, to_step);
    }
  }

  ACCY_FN static void write(const Row (&rows)[kRows], T* to, Index to_step) {
#pragma unroll
    for (int i = 0; i < kRows; ++i, to = stepped(to, to_step)) store(to, rows[i]);
  }
};

// Calls body(first) for pieces of that size, from `first` on. The last may overlap the one before.
template <int Size, class Body>
ACCY_FN void for_each_piece(Index first, Index end, Body body) {
#pragma nounroll
  for (; first < end; first += Size) [[clang::always_inline]]
    body(lesser(first, end - Size));
}

// to[r * to_step + c] = x[r + c * x_step].
template <class T>
struct Tile {
  const T* x;
  Index x_step;
  T* to;
  Index to_step;
  Index rows, columns;
  Index x_ahead = 0, to_ahead = 0;  // with kFetch, the offsets of the next tile
};

// A block covers `Bytes` of each of `Runs` runs that lie `step` apart. The blocks
// that share their lines take turns to fetch them.
template <int Runs, int Bytes, class T>
ACCY_FN void fetch_share(const T* first, Index step) {
  constexpr int kTurns = greater(kCacheLine / Bytes, 1);
  const u64 turn = reinterpret_cast<u64>(first) / Bytes % kTurns;
  first += turn * Runs / kTurns * step;
#pragma unroll
  for (int i = 0; i < ceil_div(Runs, kTurns); ++i, first = stepped(first, step)) {
    __builtin_prefetch(first);
  }
}

template <class T, class B = Block<T>>
  requires(sizeof(T) < 16)
[[gnu::noinline]] static void transpose_tile(const Tile<T>& tile) {
  const auto [x, x_step, to, to_step, rows, columns, x_ahead, to_ahead] = tile;
  if (rows < B::kRows || columns < B::kColumns) {
    if constexpr (B::kColumns > B::kRows) return transpose_tile<T, Block<T, B::kRows>>(tile);
#pragma nounroll
    for (Index r = 0; r < rows; ++r) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (Index c = 0; c < columns; ++c) to[r * to_step + c] = x[r + c * x_step];
    }
    return;
  }
  // A block of small elements opens more lines of x than a cache set has ways, and a large matrix's
  // stride may put them all in one.
  if constexpr (kStream && sizeof(T) <= 2 && kTileRows * sizeof(T) == kCacheLine &&
                !B::kHasSquares) {
    if (rows >= B::kColumns) {
      return for_each_piece<B::kRows>(0, columns, [&](Index c) {
        for_each_piece<B::kColumns>(0, rows, [&](Index r) {
          B::transpose_tall(x + r + c * x_step, x_step, to + r * to_step + c, to_step);
        });
      });
    }
  }
  // Moves that many rows of a block's columns.
  const auto move = [&]<int Rows>(Index r, Index c) __attribute__((always_inline)) {
    const T* const from = x + r + c * x_step;
    T* const corner = to + r * to_step + c;
    if constexpr (kFetch) {
      fetch_share<B::kColumns, Rows * sizeof(T)>(from + x_ahead, x_step);
      fetch_share<Rows, sizeof(typename B::Row)>(corner + to_ahead, to_step);
    }
    if constexpr (Rows == B::kRows) {
      B::transpose(from, x_step, corner, to_step);
    } else {
      B::transpose_square(from, x_step, corner, to_step);
    }
  };
  // Stores miss the cache at a greater cost than loads, so out's lines are finished first. Where
  // the stores go to the stack, x's are, as they are for large elements in the nearer caches.
  if constexpr (kDirect && !kBuffered && !B::kHasSquares && (kFetch || sizeof(T) < 8)) {
    for_each_piece<B::kRows>(0, rows, [&](Index r) {
      for_each_piece<B::kColumns>(0, columns,
                                  [&](Index c) { move.template operator()<B::kRows>(r, c); });
    });
  } else {
    for_each_piece<B::kColumns>(0, columns, [&](Index c) {
      Index first = 0;
      if constexpr (B::kHasSquares) {
#pragma nounroll
        for (; first + B::kColumns <= rows; first += B::kColumns) {
          move.template operator()<B::kColumns>(first, c);
        }
      }
      for_each_piece<B::kRows>(first, rows,
                               [&](Index r) { move.template operator()<B::kRows>(r, c); });
    });
  }
}

// Elements of 16 bytes, down as many columns at once as fill a line of `to`.
template <class T>
  requires(sizeof(T) == 16)
[[gnu::noinline]] static void transpose_tile(const Tile<T>& tile) {
  const auto [x, x_step, to, to_step, rows, columns, x_ahead, to_ahead] = tile;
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
      transpose_tile<Bits>({reinterpret_cast<const Bits*>(corner_ + first * step_), step_, tile_,
                            kPitch, rows, end - first});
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
      transpose_tile<Moved<Out>>({x, x_step, to, out_step, rows, lesser<Index>(kTileColumns, left),
                                  next[0] - tile[0], next[kOut] - tile[kOut]});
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
    [&](const TileInput<In>&... inputs) __attribute__((always_inline)) {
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
