// A few rows times a large b whose rows are contiguous: kernels/cpu/stream.cpp.
#include "families/matmul/cpu/unpacked_tile.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

struct Stream {
  static constexpr bool kDecodes = true;

  RegisterTile tile;

  std::string name() const { return formatted("stream_{}x{}", tile.rows, tile.vectors); }
  std::string unfit(const Shape& given) const {
    const Shape shape = widened(given);
    const Index most = tile.rows == 1 ? 1 : 32;
    if (tile.rows < shape.a.parts()) return "needs the smaller factor to be real";
    if (shape.m() > most) return formatted("needs m or n at most {}", most / shape.a.parts());
    return UnpackedTile::unfit(shape);
  }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(widened(shape)).ns; }

  void launch(const Shape& given, Program& program) const {
    const Shape shape = widened(given);
    const UnpackedTile used(tile, shape);
    const Partition cut = plan(shape);
    KernelBuilder kernel = cpu_kernel(
        shape, {"stream.cpp", Order::strided, Order::along_outer, used.lanes, used}, cut);
    add_workspace(
        kernel, program, shape, cut,
        saved_words(shape) * round_up(cut.rows, used.rows) * round_up(cut.columns, used.columns()) +
            used.lanes);
    program.steps.emplace_back(kernel.launch());
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const UnpackedTile used(tile, shape);
    // A pass loads and saves the sums. The last few are of one step each.
    const Index passes = shape.slice / kStreams + shape.slice % kStreams;
    const auto registers = double(used.rows * used.vectors);
    const auto loads = double((used.rows == 1 ? 0 : used.rows) +
                              (is_native(shape, shape.b) ? 1 : 2) * used.vectors);
    const double slots = vector_slots(device);
    double step = used.step_cycles(shape, used.rows, loads * slots);
    if (is_quantized(shape.b.dtype)) step += double(used.vectors) * decode_cycles(shape, shape.b);
    if (shape.b.column_stride % used.lanes != 0) {
      // A vector as wide as a line always straddles two.
      const bool wide = device.cpu.vector_bytes == kCacheLineBytes;
      step += double(used.vectors) * (wide ? rates::stream_wide_straddle_cycles(device)
                                           : rates::stream_straddle_cycles(device));
    }
    const auto cycles = [&](Index rows, Index columns) {
      const auto tiles = double(ceil_div(rows, used.rows) * ceil_div(columns, used.columns()));
      const bool in_l1 = 2 * rows * columns * shape.sum_bytes() <= device.cpu.l1_bytes;
      const double saving =
          in_l1 ? rates::stream_l1_save_cycles(device) : rates::stream_l2_save_cycles(device);
      const double pass =
          tiles * (rates::stream_tile_cycles(device) + registers * saving * slots * slots) +
          rates::stream_pass_cycles(device) + rates::stream_row_cycles(device) * double(rows);
      // Each tile waits for its own last save.
      const double steps = std::max(tiles * step, kFmaLatency);
      // Rows of a block that is narrower than b are short runs.
      const double restart =
          columns < shape.n()
              ? rates::stream_restart_cycles(device) *
                    std::min(1.0, fetch_cycles(shape, rates::stream_restart_bytes(device)))
              : 0;
      return rates::stream_block_cycles(device) + double(shape.slice) * (steps + restart) +
             double(passes) * pass + rates::stream_finish_tile_cycles(device) * tiles +
             finish_cycles(shape, rows, columns, used.lanes);
    };
    // The saved sums stay in L2.
    const Index sums = std::max<Index>(device.cpu.l2_bytes / 2 / shape.sum_bytes(), 1 << 12);
    return partition(shape, {shape.m(), used.columns(), shape.m(), sums / shape.m(), cycles,
                             rates::stream_exposed(device)});
  }
};

}  // namespace

void offer_stream(Catalog<Shape>& catalog) {
  const DeviceInfo& device = catalog.shape().device;
  // One row takes a cache line from each stream, or at least two vectors.
  const Index line_vectors = std::max<Index>(kCacheLineBytes / device.cpu.vector_bytes, 2);
  offer_whole_and_split(catalog, Stream{{1, line_vectors}});
  offer_whole_and_split(catalog, Stream{{2, 4}});
  offer_whole(catalog, Stream{{4, has_32_registers(device) ? 4 : 2}});
}

}  // namespace accy::matmul
