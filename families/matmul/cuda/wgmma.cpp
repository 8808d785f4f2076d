// The launch of the Hopper kernel: its tensor maps, its instruction and its work.
#include <algorithm>

#include "families/matmul/arguments.hpp"
#include "families/matmul/cuda/access.hpp"
#include "families/matmul/cuda/tensor_tile.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

constexpr int kWarpgroupThreads = 128;
constexpr int kWarpgroupRows = 64;
// Of each thread at the start, where three warpgroups share a multiprocessor.
constexpr int kStartingRegisters = 168;

// The widest tile's sums need the registers that the producer can spare.
bool trades_registers(const Tiling& tiling) {
  return tiling.rows > kWarpgroupRows && tiling.columns > 128;
}

std::optional<Mapping> factor_mapping(const TensorTile& tile, const Shape& shape,
                                      const Matrix& factor, int extent) {
  const bool by_outer = order_of(factor) == Order::along_outer;
  if (by_outer && bytes_of(factor.dtype) != 2) return std::nullopt;
  const int depth = stage_depth(tile, shape);
  return mapping_of(factor, shape.batch, shape.depth_strides, by_outer ? depth : extent);
}

// TMA stores c where that is whole, aligned rows of the sums, at most scaled and rounded.
std::optional<Mapping> output_mapping(const Shape& shape) {
  const Matrix& c = shape.c;
  const bool plain = shape.part == Part::all && !shape.reads_c && !shape.epilogue;
  const bool typed = shape.accumulator == shape.sum &&
                     (is_floating(shape.sum) ? is_floating(c.dtype) : bytes_of(c.dtype) == 4);
  // Slices of a very long k gain nothing, and could not be checked on a small problem.
  const bool rare = shape.slice < shape.k() && shape.k() > kDeepestTensorSlice;
  if (rare || !plain || !typed || order_of(c) != Order::along_depth || access_of(c).ragged) {
    return std::nullopt;
  }
  return mapping_of(c, shape.batch, {}, kStripRows);
}

// The instruction names each of its up to 128 sums, which a template cannot spell.
std::string instruction_code(const Shape& shape, int columns) {
  const DType in = operand_type(shape);
  const int count = columns / 2;
  std::string sums;
  std::string operands;
  for (int i = 0; i < count; ++i) {
    sums += formatted("{}%{}", i == 0 ? "" : ", ", i);
    operands += formatted(R"({}"+{}"(d[{}]))", i == 0 ? "" : ", ", is_floating(in) ? 'f' : 'r', i);
  }
  const auto transposes = [](const Matrix& factor) {
    return int(order_of(factor) == Order::along_outer);
  };
  const std::string form = is_floating(in)
                               ? formatted("k16.f32.{0}.{0}", in)
                               : formatted("k32.s32.{0}.{0}", in == DType::i8 ? "s8" : "u8");
  const std::string modes =
      is_floating(in) ? formatted(", 1, 1, {}, {}", transposes(shape.a), transposes(shape.b)) : "";
  return formatted(R"code(ACCY_FN void wgmma({}* d, u64 a, u64 b, bool adds) {{
  asm volatile("{{ .reg .pred adds; setp.ne.u32 adds, %{}, 0;\n"
               "wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, %{}, %{}, adds{};\n}}"
               : {} : "l"(a), "l"(b), "r"(u32(adds)));
}})code",
                   is_floating(in) ? "f32" : "u32", count + 2, columns, form, sums, count,
                   count + 1, modes, operands);
}

}  // namespace

std::optional<TensorLaunch> plan_wgmma(const TensorTile& tile, const Shape& shape) {
  // Three maps take 64 words with their padding, of which matmul's own limit knows nothing.
  constexpr std::size_t kMostStrides = 200;
  constexpr Index kAlignmentBytes = 1024;
  constexpr int kStripColumns = 64;
  const Tiling& tiling = tile.tiling;
  if ((shape.extras.size() + 8) * (shape.batch.size() + 3) > kMostStrides ||
      !factor_mapping(tile, shape, shape.a, tiling.rows) ||
      !factor_mapping(tile, shape, shape.b, tiling.columns)) {
    return std::nullopt;
  }
  const int consumers = tiling.rows / kWarpgroupRows;
  const Index tiles = tiling.count(shape);
  TensorLaunch plan{.blocks = std::min<Index>(tiles, shape.device.units),
                    .threads = (consumers + 1) * kWarpgroupThreads,
                    .registers = kStartingRegisters,
                    .shared_bytes = kAlignmentBytes + tile.stages * (stage_bytes(tile) + 16) +
                                    Index{tiling.rows} * kStripColumns * 4,
                    .stages = tile.stages,
                    .strip_columns = kStripColumns};

  const Index depth = stage_depth(tile, shape);
  const auto stages = double(ceil_div(shape.slice, depth));
  const double area = tiling.rows * tiling.columns;
  // Each warpgroup reads its own rows of a and all of b.
  const double shared_bytes =
      stages * tile.steps * kStepBytes * (tiling.rows + consumers * tiling.columns);
  const double finish =
      output_mapping(shape) ? 1 : (has_quads(shape.c) ? 1 : 5) + shape.finish_cost();
  plan.ns = tensor_product_ns(tile, shape,
                              {.blocks = tiles,
                               .threads = plan.threads,
                               .registers = plan.registers,
                               .shared_bytes = plan.shared_bytes,
                               .instructions = 100 + 30 * stages + area * finish / plan.threads,
                               .round_trips = stages / (plan.stages - 1),
                               .multiplies = area * stages * double(depth),
                               .tensor_warps = consumers * kWarpgroupThreads / kWarpThreads,
                               .shared_traffic = shared_bytes,
                               .cache_traffic = double(shape.slice) * tiling.loaded_bytes(shape)});
  return plan;
}

Launch launch_wgmma(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan) {
  const Mapping a = factor_mapping(tile, shape, shape.a, tile.tiling.rows).value();
  const Mapping b = factor_mapping(tile, shape, shape.b, tile.tiling.columns).value();
  const std::optional<Mapping> c = output_mapping(shape);
  std::vector<Dims> planes{a.plane_strides, b.plane_strides};
  if (c) planes.push_back(c->plane_strides);

  KernelBuilder kernel = tensor_kernel(tile, shape, plan, "wgmma.cu");
  kernel.code(instruction_code(shape, tile.tiling.columns))
      .flag("kStoresBoxes", c.has_value())
      .flag("kTradesRegisters", trades_registers(tile.tiling))
      .walk("planes", batch_walk(shape, std::move(planes)))
      .tensor_map("a_map", a.map)
      .tensor_map("b_map", b.map);
  if (c) kernel.tensor_map("c_map", c->map);
  Launch launch = kernel.launch(
      {.blocks = plan.blocks, .threads = plan.threads, .shared_bytes = plan.shared_bytes});
  launch.source.architecture_specific = true;
  if (trades_registers(tile.tiling)) launch.source.registers = kStartingRegisters;
  return launch;
}

}  // namespace accy::matmul
