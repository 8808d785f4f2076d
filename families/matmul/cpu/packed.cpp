// Products over packed panels, for all or a part of c: kernels/cpu/packed.cpp.
#include "families/matmul/cpu/cost.hpp"
#include "families/matmul/cpu/launch.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

// Whether steps along k may share a word: two i16 on x86, or four bytes of one type on Arm.
bool may_pair(const Shape& shape) {
  if (!is_integer(shape.sum) || shape.sum_bytes() != 4) return false;
  if (shape.device.family == "aarch64") {
    const DType type = shape.a.dtype;
    return type == shape.b.dtype && (type == DType::i8 || type == DType::u8);
  }
  const auto fits_i16 = [](const Matrix& factor) {
    return bytes_of(factor.dtype) == 1 || factor.dtype == DType::i16;
  };
  return fits_i16(shape.a) && fits_i16(shape.b);
}

// How many do. The source must not depend on this, since a bundle serves a whole architecture.
Index word_depth(const Shape& shape) {
  if (!may_pair(shape)) return 1;
  return shape.device.family == "x86-64" ? 2 : shape.device.has_feature("dotprod") ? 4 : 1;
}

// Rows that are whole pages apart compete for the same sets of L1. A wide c repays a copy.
// A tile has too few complex rows for that.
bool rows_collide(const Shape& shape) {
  return shape.a.form == Form::real && shape.a.row_stride * shape.sum_bytes() % 4096 == 0 &&
         shape.n() >= 512 && shape.m() > 64;
}

bool packs_a(const Shape& shape) {
  return !is_native(shape, shape.a) || order_of(shape.a) != Order::along_depth ||
         (rows_collide(shape) && !shape.device.any_size);
}

struct Packed {
  static constexpr bool kDecodes = true;

  struct Blocking {
    Index depth;  // of a step along k
    Index strip;  // columns of b that are packed at once
  };

  RegisterTile tile;
  bool flipped = false;     // computes the transpose of c, which packs a in place of b
  bool triangular = false;  // for a part of c

  std::string name() const {
    return formatted("{}_{}x{}{}", triangular ? "triangular" : "packed", tile.rows, tile.vectors,
                     flipped ? "_t" : "");
  }
  static std::string unfit(const Shape& shape) { return unless_k(shape); }
  static Index slices(const Shape& shape) { return cpu_slices(shape); }
  double predict(const Shape& shape) const { return plan(flipped ? transposed(shape) : shape).ns; }
  Index columns(const Shape& shape) const { return tile.vectors * lanes_of(shape); }

  void launch(const Shape& given, Program& program) const {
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
        shape, {"packed.cpp", order_of(shape.a), order_of(shape.b), lanes_of(shape), tile}, cut);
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
  Blocking block(const Shape& shape, Index rows, Index block_columns) const {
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

  Partition plan(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    // The saved sums of a block should stay in a thread's share of the last cache.
    const Index share =
        std::clamp<Index>(device.last_level_cache_bytes / device.units / 2, 1 << 20, 4 << 20);
    const Index side = share / shape.sum_bytes() / saved_words(shape) >= 1 << 20 ? 1024 : 512;
    const Index k = shape.slice;
    const auto words = double(ceil_div(k, word_depth(shape)));
    const auto cycles = [&](Index rows, Index block_columns) {
      const auto passes = double(ceil_div(k, block(shape, rows, block_columns).depth));
      const auto panels = double(ceil_div(block_columns, columns(shape)));
      const double sweeps = tile.over_rows(rows, [&](Index height) {
        const auto loads = double(height + tile.vectors);
        constexpr double kPrefetches = 0.25;  // in a step
        const double step = std::max({double(height * tile.vectors) * fma_cycles(shape),
                                      kFmaLatency, (loads + kPrefetches) / kLoadsPerCycle});
        // Loads take issue slots from the multiplies.
        const double steps = words * (step + rates::packed_load_cycles(device) * loads);
        return panels * (steps + passes * rates::packed_tile_cycles(device)) +
               passes * rates::packed_sweep_cycles(device);
      });
      const Index ragged =
          finishes_in_registers(shape) ? block_columns % columns(shape) : block_columns;
      const double finishing =
          finish_cycles(shape, ragged > 0 ? rows : 0, ragged, lanes_of(shape)) *
          rates::packed_finish_factor(device);
      return rates::packed_block_cycles(device) + sweeps + b_cycles(shape, block_columns) +
             a_cycles(shape, rows, block_columns) + finishing;
    };
    return partition(
        shape, {tile.rows, columns(shape), side, side, cycles, rates::packed_exposed(device)});
  }

  // To fetch and pack a block's b. Padding is packed like any other column.
  double b_cycles(const Shape& shape, Index block_columns) const {
    const DeviceInfo& device = shape.device;
    const Index lanes = lanes_of(shape);
    const Index width = round_up(block_columns, columns(shape));
    const Index edge =
        order_of(shape.b) == Order::along_outer ? width - block_columns / lanes * lanes : 0;
    return pack_cycles(shape, shape.b, width, shape.slice, Order::along_outer, lanes) +
           rates::packed_edge_cycles(device) * double(edge * shape.slice) +
           rates::packed_b_fetch_share(device) *
               fetch_cycles(shape, shape.b, block_columns * shape.slice);
  }

  // To fetch a block's a, and pack it if need be.
  static double a_cycles(const Shape& shape, Index rows, Index block_columns) {
    const double fetching = fetch_cycles(shape, shape.a, rows * shape.slice);
    // Blocks side by side each fetch the same rows.
    // Rows that collide in place cost no less than their copy.
    if (!packs_a(shape) && !rows_collide(shape))
      return (1 - double(block_columns) / double(shape.n())) * fetching;
    return pack_cycles(shape, shape.a, rows, shape.slice, Order::along_depth, lanes_of(shape)) +
           rates::packed_a_fetch_share(shape.device) * fetching;
  }
};

}  // namespace

void offer_packed(Catalog<Shape>& catalog) {
  const DeviceInfo& device = catalog.shape().device;
  const bool triangular = catalog.shape().part != Part::all;
  offer_whole_and_split(catalog, Packed{.tile = square_tile(device), .triangular = triangular});
  if (triangular) return;
  offer_whole(catalog, Packed{.tile = square_tile(device), .flipped = true});
  offer_whole(catalog, Packed{.tile = narrow_tile(device)});
  offer_whole(catalog, Packed{.tile = narrow_tile(device), .flipped = true});
}

}  // namespace accy::matmul
