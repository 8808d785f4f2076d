// A few packed rows times a matrix that is contiguous along k, or times themselves, as dot
// products: kernels/cpu/gram.cpp.
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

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

struct PackedDots {
  static constexpr Index kMostRows = 128;
  static constexpr Index kColumns = 4;

  RegisterTile tile;  // its vectors are the columns
  bool gram;          // for a part of c

  std::string name() const { return gram ? "gram" : formatted("dot_{}x{}", tile.rows, kColumns); }
  static std::string unfit(const Shape& given) {
    const Shape shape = widened(given);
    if (shape.k() < 2) return "needs k of at least 2, and alpha not 0";
    if (shape.m() > kMostRows) {
      return formatted("needs a side of c of at most {}", kMostRows / shape.a.parts());
    }
    const bool contiguous = shape.part != Part::all || shape.b.column_stride == shape.b.parts();
    return contiguous ? "" : "needs the larger factor contiguous along k";
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  Shape as_launched(const Shape& shape) const {
    return gram ? widened(shape) : with_any_steps(widened(shape));
  }
  // A lone row uses nothing twice, and then the eight long streams of `dot_1x8` read faster.
  double predict(const Shape& given) const {
    constexpr double kLoneRowHandicap = 1.25;
    const Shape shape = as_launched(given);
    return plan(shape).ns * (!gram && shape.m() == 1 ? kLoneRowHandicap : 1);
  }
  // A Gram matrix fetches its next rows, if they have room in L2 beside the packed ones.
  bool fetches_rows(const Shape& shape) const {
    return gram &&
           2 * shape.m() * dots_depth(shape) * shape.sum_bytes() <= shape.device.cpu.l2_bytes;
  }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = as_launched(given);
    const Partition cut = plan(shape);
    const Index lanes = lanes_within(shape, shape.k());
    const Index depth = dots_depth(shape);
    const Index a_stride = packed_stride(shape, depth);
    const Index a_offset =
        saved_words(shape) *
        round_up((cut.rows + tile.rows) * round_up(cut.columns, kColumns), kCacheLineBytes);

    KernelBuilder kernel =
        cpu_kernel(shape, {"gram.cpp", order_of(shape.a), Order::along_depth, lanes, tile}, cut);
    kernel.flag("kMayPair", false)
        .index("block_depth", depth)
        .index("packed_a_offset", a_offset)
        .index("packed_a_stride", a_stride)
        .index("looks_ahead", exceeds_l2(shape) && (!gram || fetches_rows(shape)) ? 1 : 0);
    add_workspace(kernel, program, shape, cut, a_offset + round_up(cut.rows, lanes) * a_stride);
    program.steps.emplace_back(kernel.launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const Index k = shape.slice;
    const Index lanes = lanes_within(shape, shape.k());
    const Index depth = std::min(k, dots_depth(shape));
    const auto passes = double(ceil_div(k, depth));
    const bool in_l1 = (shape.m() + kColumns) * depth * shape.sum_bytes() <= device.cpu.l1_bytes;
    const double from_l2 = in_l1  ? 0
                           : gram ? rates::gram_l2_row_cycles(device)
                                  : rates::dots_l2_row_cycles(device);
    const Index column_loads =
        (gram ? 1 : (is_native(shape, shape.b) ? 1 : 2) + 2 * (shape.b.parts() - 1)) * kColumns;
    const double tail = k % lanes != 0 ? rates::dots_tail_cycles(device) : 0;
    const auto four_columns = [&](Index rows) {
      return passes * rates::dots_columns_cycles(device) + tile.over_rows(rows, [&](Index height) {
        const double multiplying =
            std::max(double(height * kColumns) * fma_cycles(shape), kFmaLatency);
        const double loading = rates::dots_load_cycles(device) * double(height + column_loads) +
                               from_l2 * double(height);
        const double totalling =
            rates::dots_tile_cycles(device) + rates::dots_row_cycles(device) * double(height);
        return double(ceil_div(k, lanes)) * (multiplying + loading * vector_slots(device)) + tail +
               passes * totalling;
      });
    };
    const double waited = fetches_rows(shape) ? 0 : rates::dots_fetch_share(device);
    const auto cycles = [&](Index rows, Index columns) {
      const double packing = pack_cycles(shape, shape.a, rows, k, Order::along_depth, lanes) +
                             waited * fetch_cycles(shape, shape.a, rows * k);
      const double sweeps =
          double(ceil_div(columns, kColumns)) * four_columns(gram ? (rows + kColumns) / 2 : rows);
      return rates::dots_block_cycles(device) + packing + sweeps +
             finish_cycles(shape, rows, gram ? columns / 2 : columns, lanes);
    };
    // Many rows keep L2 too busy to fetch a matrix behind them.
    const double exposed = gram || shape.m() <= 8 ? rates::dots_exposed(device)
                                                  : rates::dots_many_rows_exposed(device);
    // The block's sums stay in L2.
    const Index most_columns = std::max(kMostRows, (Index{1} << 14) / shape.m());
    // Each column is a run of its own, where the streams of `dot` go through many. One row is done
    // with four columns too soon for the next four to have come.
    const double runs = gram || shape.m() > 1 ? 0 : double(shape.batches() * shape.n()) * passes;
    return partition(shape, {shape.m(), gram ? shape.n() : kColumns, shape.m(), most_columns,
                             cycles, exposed, runs * rates::dots_restart_bytes(device)});
  }
};

}  // namespace

void offer_gram(Catalog<Shape>& catalog) {
  const Shape& shape = catalog.shape();
  const RegisterTile tile{has_32_registers(shape.device) ? 6 : 3, PackedDots::kColumns};
  offer_whole_and_split(catalog, PackedDots{tile, shape.part != Part::all});
}

}  // namespace accy::matmul
