// Products without packing, for a b that fits the cache: kernels/cpu/direct.cpp.
#include "families/matmul/cpu/unpacked_tile.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

struct Direct {
  RegisterTile tile;

  std::string name() const { return formatted("direct_{}x{}", tile.rows, tile.vectors); }
  static std::string unfit(const Shape& shape) { return UnpackedTile::unfit(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(shape).ns; }

  void launch(const Shape& shape, Program& program) const {
    const UnpackedTile used(tile, shape);
    const Partition cut = plan(shape);
    KernelBuilder kernel = cpu_kernel(shape, used.variant(shape, "direct.cpp"), cut);
    used.look_ahead(kernel.constant("kUnroll", is_chained(shape) && !shape.chains_vary ? 4 : 1),
                    shape, cut);
    program.steps.emplace_back(kernel.launch());
  }

  // How far a stride defeats the prefetchers, which follow jumps only within a page: 0 to 1.
  static double jump_of(Index stride) { return std::min(1.0, double(stride) / 2048); }

  // The wait for each line of a panel, whose lines are `stride` bytes apart, within a block that is
  // swept again and again. A stride with a large power of two in it leaves few sets of a cache.
  static double line_cycles(const DeviceInfo& device, double panel_bytes, double block_bytes,
                            Index stride) {
    const double jump = jump_of(stride);
    const auto spread = double(std::clamp<Index>(stride & -stride, kCacheLineBytes, 4096));
    const double occupied = std::max(block_bytes, panel_bytes * spread / kCacheLineBytes);
    const auto misses = [&](Index cache_bytes) {
      const double excess = occupied / double(cache_bytes) - rates::direct_first_miss_share(device);
      return std::clamp(excess / rates::direct_all_miss_share(device), 0.0, 1.0);
    };
    const double l1_miss =
        rates::direct_l1_miss_cycles(device) + rates::direct_l1_jump_cycles(device) * jump;
    const double l2_miss =
        rates::direct_l2_miss_cycles(device) + rates::direct_l2_jump_cycles(device) * jump;
    return misses(device.cpu.l1_bytes) * l1_miss + misses(device.cpu.l2_bytes) * l2_miss;
  }

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const UnpackedTile used(tile, shape);
    const auto k = double(shape.slice);
    const Index b_item = bytes_of(shape.b.dtype);
    const Index stride = std::abs(shape.b.column_stride) * b_item;
    const double jump = jump_of(stride);
    const double lines = double(used.columns() * b_item) / kCacheLineBytes;
    // Some vectors straddle two lines, unless the rows keep their alignment.
    const bool aligned = stride % (used.lanes * b_item) == 0;
    const double straddling =
        aligned ? 0 : rates::direct_straddle_cycles(device) * double(used.vectors);
    const double panel_bytes = k * std::max(lines, 1.0) * kCacheLineBytes;
    // A panel as wide as b has no gaps, so it fills every set of a cache.
    const bool gapless = stride > kCacheLineBytes && stride <= used.columns() * b_item;
    // A column-major a is read in the same way, one line for each step.
    const Index a_stride = order_of(shape.a) == Order::along_depth
                               ? 0
                               : std::abs(shape.a.column_stride) * bytes_of(shape.a.dtype);
    const double a_wait = a_stride < kCacheLineBytes
                              ? 0
                              : rates::direct_a_line_waits(device) *
                                    line_cycles(device, k * kCacheLineBytes, 0, a_stride);
    const Index row_loads = is_native(shape, shape.a) ? 1 : 4;
    const Index b_loads = (is_native(shape, shape.b) ? 1 : 2) * used.vectors;

    const auto cycles = [&](Index rows, Index columns) {
      // Each sweep reads all of the block's b.
      const double b_bytes = k * double(columns * b_item);
      const double b_wait =
          line_cycles(device, panel_bytes, b_bytes, gapless ? kCacheLineBytes : stride) *
          (rates::direct_b_line_waits(device) * lines + jump);
      const double panel = used.over_rows(rows, [&](Index height) {
        const double issue = used.step_cycles(shape, height, double(row_loads * height + b_loads));
        const double step = std::max(issue + straddling, kFmaLatency) + b_wait + a_wait;
        return k * step + rates::direct_tile_cycles(device) +
               rates::direct_register_cycles(device) * double(height * used.vectors);
      });
      const auto panels = double(ceil_div(columns, used.columns()));
      const double overhead =
          rates::direct_block_cycles(device) + rates::direct_row_cycles(device) * double(rows);
      const double b_share =
          rates::direct_b_fetch_share(device) + rates::direct_b_jump_share(device) * jump;
      // Nothing fetches a ahead of the first panel, which waits for it while the others do not.
      const double a_share = rates::direct_a_jump_share(device) * jump_of(a_stride) +
                             rates::direct_a_fetch_share(device) * (1 - 1 / panels);
      const double fetching = b_share * fetch_cycles(shape, b_bytes) +
                              a_share * fetch_cycles(shape, shape.a, rows * shape.slice);
      const double finishing =
          finishes_in_registers(shape) ? 0 : finish_cycles(shape, rows, columns, used.lanes);
      return overhead + panels * panel + fetching + finishing;
    };
    const Index most_columns = ceil_div(device.cpu.l2_bytes / 2, shape.slice * b_item);
    return partition(
        shape, {used.rows, used.columns(), kMaxBytes, std::max<Index>(most_columns, 64), cycles,
                rates::unpacked_exposed(device)});
  }
};

}  // namespace

void offer_direct(Catalog<Shape>& catalog) {
  const DeviceInfo& device = catalog.shape().device;
  offer_whole_and_split(catalog, Direct{square_tile(device)});
  offer_whole(catalog, Direct{{has_32_registers(device) ? 8 : 4, 3}});
  offer_whole(catalog, Direct{narrow_tile(device)});
}

}  // namespace accy::matmul
