#include "families/matmul/cpu_packing.hpp"

namespace accy::matmul {
namespace {

// For rows of that many sums. An odd count of lines keeps them in different sets of the cache.
Index packed_stride(const Shape& shape, Index depth) {
  const Index line = kCacheLineBytes / shape.sum_bytes();
  return (ceil_div(depth, line) | 1) * line;
}

bool may_pair(const Shape& shape) {
  return shape.device.family == "x86-64" && !is_floating(shape.sum) && shape.sum_bytes() == 4 &&
         (bytes_of(shape.a.dtype) == 1 || shape.a.dtype == DType::i16);
}

bool packs_a(const Shape& shape) {
  // Rows that are whole pages apart compete for the same sets of L1. A wide c repays the copy.
  const bool collides =
      shape.a.row_stride * shape.sum_bytes() % 4096 == 0 && shape.n() >= 512 && shape.m() > 64;
  return !is_native(shape) || order_of(shape.a) != Order::along_depth || collides;
}

// Equal steps through a slice, of at most about `deepest`.
Index step_depth(const Shape& shape, Index deepest) {
  return round_up(ceil_div(shape.slice, ceil_div(shape.slice, deepest)),
                  is_chained(shape) ? kChainDepth : 32);
}

// The packed rows stay in L2. A matrix comes from memory faster in long runs, while a Gram matrix
// gains from short columns that stay in L1. The depth decides the order of the additions, so it
// depends on the shape alone.
Index dots_depth(const Shape& shape) {
  constexpr Index kRowsBytes = Index{192} << 10;
  const Index m = shape.m();
  const Index column_bytes = shape.part != Part::all ? (m <= 64 ? 2048 : 4096)
                             : m <= 8                ? 32768
                                                     : 8192;
  return step_depth(shape, std::min(column_bytes, kRowsBytes / m) / shape.sum_bytes());
}

}  // namespace

void Packed::launch(const Shape& given, Program& program) const {
  const Shape shape = flipped ? transposed(given) : given;
  const Partition cut = plan(shape);
  const Blocking blocking = block(shape, cut.rows, cut.columns);
  const Index a_stride = packed_stride(shape, blocking.depth);
  const Index a_offset = round_up((blocking.depth + 1) * blocking.strip, kCacheLineBytes);
  const Index saved_offset =
      a_offset + (packs_a(shape) ? round_up(cut.rows, lanes_of(shape)) * a_stride : 0);
  const Index saved =
      saved_words(shape) * (cut.rows + tile.rows) * round_up(cut.columns, columns(shape));

  KernelBuilder kernel = cpu_kernel(
      shape, {"cpu_packed.cpp", order_of(shape.a), order_of(shape.b), lanes_of(shape), tile}, cut);
  kernel.flag("kMayPair", may_pair(shape))
      .flag("kPacksA", packs_a(shape))
      .index("block_depth", blocking.depth)
      .index("strip_columns", blocking.strip)
      .index("packed_a_offset", a_offset)
      .index("packed_a_stride", a_stride)
      .index("saved_offset", saved_offset);
  add_workspace(kernel, program, shape, cut,
                saved_offset + (blocking.depth < shape.slice || is_chained(shape) ? saved : 0));
  program.steps.emplace_back(kernel.launch());
}

// A strip of b takes under half of L2, which leaves room for the next one and for what passes by.
Packed::Blocking Packed::block(const Shape& shape, Index rows, Index block_columns) const {
  const DeviceInfo::Cpu& cpu = shape.device.cpu;
  const Index strip_sums = std::max<Index>(cpu.l2_bytes * 3 / 8, 1 << 15) / shape.sum_bytes();
  const Index width = round_up(block_columns, columns(shape));
  // A block of few rows spends its time fetching b, which goes faster in long runs.
  const bool shallow = rows <= 64 && order_of(shape.b) == Order::along_outer;
  Index deepest = shallow ? 256 : std::clamp<Index>(cpu.l1_bytes * 3 / 256, 256, 512);
  // A narrow block has room for more depth, which spares it the saving of sums.
  if (!packs_a(shape)) deepest = std::max(deepest, strip_sums / width);
  const Index depth = step_depth(shape, deepest);
  const Index strips = ceil_div(width, std::max(strip_sums / depth, columns(shape)));
  return {depth, round_up(ceil_div(width, strips), columns(shape))};
}

Partition Packed::plan(const Shape& shape) const {
  const DeviceInfo& device = shape.device;
  // The saved sums of a block should stay in a thread's share of the last cache.
  const Index share =
      std::clamp<Index>(device.last_level_cache_bytes / device.units / 2, 1 << 20, 4 << 20);
  const Index side = share / shape.sum_bytes() / saved_words(shape) >= 1 << 20 ? 1024 : 512;
  const Index lanes = lanes_of(shape);
  const Index k = shape.slice;
  const auto words = double(may_pair(shape) ? ceil_div(k, 2) : k);
  const auto cycles = [&](Index rows, Index block_columns) {
    const Index width = round_up(block_columns, columns(shape));
    const auto passes = double(ceil_div(k, block(shape, rows, block_columns).depth));
    const auto panels = double(ceil_div(block_columns, columns(shape)));
    const double sweeps = tile.over_rows(rows, [&](Index height) {
      const auto loads = double(height + tile.vectors);
      const double step = std::max({double(height * tile.vectors) * fma_cycles(shape), kFmaLatency,
                                    (loads + 0.25) / kLoadsPerCycle});
      // Loads take issue slots from the multiplies.
      return panels * (words * (step + 0.072 * loads) + passes * 45) + passes * 16;
    });
    // Padding is packed like any other column.
    double packing = pack_cycles(shape, shape.b, width, k, Order::along_outer, lanes);
    if (order_of(shape.b) == Order::along_outer) {
      const Index singly = width - block_columns / lanes * lanes;
      packing += double(singly * k) * 1.7;
    }
    const double element = double(bytes_of(shape.a.dtype));
    packing += fetch_cycles(shape, double(block_columns * k) * element) * 0.5;
    if (packs_a(shape)) {
      packing += pack_cycles(shape, shape.a, rows, k, Order::along_depth, lanes) +
                 fetch_cycles(shape, double(rows * k) * element) * 1.2;
    }
    // Blocks side by side each fetch the same rows of a.
    const double shared = 1 - double(block_columns) / double(shape.n());
    if (!packs_a(shape)) packing += shared * fetch_cycles(shape, double(rows * k) * element);
    const Index ragged =
        finishes_in_registers(shape) ? block_columns % columns(shape) : block_columns;
    return 90 + sweeps + packing + finish_cycles(shape, ragged > 0 ? rows : 0, ragged, lanes) * 1.6;
  };
  return partition(shape, {tile.rows, columns(shape), side, side, cycles, 0.12});
}

std::string PackedDots::unfit(const Shape& given) {
  const Shape shape = widened(given);
  if (shape.k() < 2) return "needs k of at least 2, and alpha not 0";
  if (shape.m() > kMostRows) return formatted("needs a side of c of at most {}", kMostRows);
  const bool contiguous = shape.part != Part::all || shape.b.column_stride == 1;
  return contiguous ? "" : "needs the larger factor contiguous along k";
}

void PackedDots::launch(const Shape& given, Program& program) const {
  const Shape shape = widened(given);
  const Partition cut = plan(shape);
  const Index lanes = lanes_within(shape, shape.k());
  const Index depth = dots_depth(shape);
  const Index a_stride = packed_stride(shape, depth);
  const Index a_offset =
      saved_words(shape) *
      round_up((cut.rows + tile.rows) * round_up(cut.columns, kColumns), kCacheLineBytes);
  // A Gram matrix fetches its next rows, which need room in L2 beside the packed ones.
  const bool has_room = shape.part == Part::all ||
                        4 * cut.rows * depth * shape.sum_bytes() <= shape.device.cpu.l2_bytes;

  KernelBuilder kernel =
      cpu_kernel(shape, {"cpu_gram.cpp", order_of(shape.a), Order::along_depth, lanes, tile}, cut);
  kernel.flag("kMayPair", false)
      .index("block_depth", depth)
      .index("packed_a_offset", a_offset)
      .index("packed_a_stride", a_stride)
      .index("looks_ahead", is_far(shape) && has_room ? 1 : 0);
  add_workspace(kernel, program, shape, cut, a_offset + round_up(cut.rows, lanes) * a_stride);
  program.steps.emplace_back(kernel.launch());
}

Partition PackedDots::plan(const Shape& shape) const {
  const bool gram = shape.part != Part::all;
  const Index k = shape.slice;
  const Index lanes = lanes_within(shape, shape.k());
  const Index depth = std::min(k, dots_depth(shape));
  const auto passes = double(ceil_div(k, depth));
  // Rows that do not stay in L1 come from L2.
  const bool stay = (shape.m() + kColumns) * depth * shape.sum_bytes() <= shape.device.cpu.l1_bytes;
  const double from_l2 = stay ? 0 : gram ? 0.03 : 0.15;
  const auto four_columns = [&](Index rows) {
    return passes * 10 + tile.over_rows(rows, [&](Index height) {
      const auto loads = double(height + (is_native(shape) || gram ? 1 : 2) * kColumns);
      const double step = std::max(double(height * kColumns) * fma_cycles(shape), kFmaLatency) +
                          (0.13 * loads + from_l2 * double(height)) * vector_slots(shape.device);
      return double(ceil_div(k, lanes)) * step + (k % lanes != 0 ? 11 : 0) +
             passes * (12 + 4.1 * double(height));
    });
  };
  const auto cycles = [&](Index rows, Index columns) {
    const double fetching = fetch_cycles(shape, double(rows * k * bytes_of(shape.a.dtype)));
    return 110 + pack_cycles(shape, shape.a, rows, k, Order::along_depth, lanes) + 0.48 * fetching +
           double(ceil_div(columns, kColumns)) * four_columns(gram ? (rows + kColumns) / 2 : rows) +
           finish_cycles(shape, rows, gram ? columns / 2 : columns, lanes);
  };
  // Many rows keep L2 too busy to fetch a matrix behind them.
  const double exposed = gram || shape.m() <= 8 ? 0.1 : 0.77;
  // The block's sums stay in L2.
  const Index most_columns = std::max(kMostRows, (Index{1} << 14) / shape.m());
  return partition(
      shape, {shape.m(), gram ? shape.n() : kColumns, shape.m(), most_columns, cycles, exposed});
}

}  // namespace accy::matmul
