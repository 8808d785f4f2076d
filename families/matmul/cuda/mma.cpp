// The launches of the mma.sync kernels: their resources, and their work.
#include <algorithm>

#include "families/matmul/cuda/access.hpp"
#include "families/matmul/cuda/tensor_tile.hpp"

namespace accy::matmul {
namespace {

constexpr int kLoaderWarps = 4;
constexpr int kTinyTeams = 4;
// What the driver keeps of a multiprocessor's shared memory for each block.
constexpr Index kReservedSharedBytes = 1024;

bool has_loaders(const TensorTile& tile) {
  return tile.producer == TensorTile::Producer::loader_warps;
}

// What filling one stage takes, of all threads together.
struct StageLoads {
  int held_words = 0;  // registers, of factors that cannot use cp.async
  int narrow_accesses = 0;
  double instructions = 0;
};

StageLoads stage_loads(const TensorTile& tile, const Shape& shape) {
  StageLoads loads;
  const auto add = [&](const Matrix& factor, int extent) {
    const Access access = access_of(factor);
    const int accesses = extent * tile.steps * kStepBytes / access.bytes;
    const bool held = shape.device.cuda.capability < 80 || access.bytes < 4;
    if (held) loads.held_words += accesses * std::max(access.bytes / 4, 1);
    if (access.bytes < 16) loads.narrow_accesses += accesses;
    loads.instructions += accesses * (held ? 6 : 4);
  };
  add(shape.a, tile.tiling.rows);
  if (!tile.tiling.is_gram()) add(shape.b, tile.tiling.columns);
  return loads;
}

double mma_ns(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan) {
  const Tiling& tiling = tile.tiling;
  const Index depth = stage_depth(tile, shape);
  const auto stages = double(ceil_div(shape.slice, depth));
  const double steps = stages * tile.steps;
  const double area = tiling.rows * tiling.columns;
  // Each warp reads its own fragments. A lane takes a word of each in a step.
  const double fragment_outers = tiling.rows * plan.warps_across + tiling.columns * tile.warps_down;
  const double shared_bytes = steps * (fragment_outers + tiling.outers()) * kStepBytes +
                              2 * area * double(shape.sum_bytes());
  const double instructions = stages * stage_loads(tile, shape).instructions +
                              steps * (2 * fragment_outers + area / 4) +
                              area * (has_quads(shape.c) ? 1 : 5) + area * shape.finish_cost();
  const double teams = plan.teams;
  return tensor_product_ns(
      tile, shape,
      {.blocks = ceil_div(tiling.count(shape), plan.teams),
       .threads = plan.threads,
       .registers = plan.registers,
       .shared_bytes = plan.shared_bytes,
       .instructions = teams * instructions / plan.threads + 200,
       .round_trips = stages / (plan.stages - 1),
       .multiplies = teams * area * stages * double(depth),
       .tensor_warps = plan.teams * tile.warps_down * plan.warps_across,
       .shared_traffic = teams * shared_bytes,
       .cache_traffic = teams * double(shape.slice) * tiling.loaded_bytes(shape)});
}

}  // namespace

std::optional<TensorLaunch> plan_mma(const TensorTile& tile, const Shape& shape) {
  // For addresses, counters and the epilogue.
  constexpr int kSpareRegisters = 44;
  // Each is a load and a store in the code, and more take too long to compile.
  constexpr int kMostHeldWords = 80;
  constexpr int kMostAddressWords = 32;
  const DeviceInfo& device = shape.device;
  const Tiling& tiling = tile.tiling;
  const StageLoads loads = stage_loads(tile, shape);
  if (has_loaders(tile) && loads.held_words > 0) return std::nullopt;

  TensorLaunch plan{.warps_across = tile.warps_across};
  const int warp_rows = tiling.rows / tile.warps_down;
  // A block of four warps doubles them where their tiles would not leave room in the registers.
  const bool crowded = shape.sum_bytes() == 8 || device.cuda.capability < 80;
  if (crowded && tile.warps_down * tile.warps_across == 4 &&
      tiling.rows * tiling.columns >= 128 * 128) {
    plan.warps_across *= 2;
  }
  const int warp_columns = tiling.columns / plan.warps_across;
  const int warps = tile.warps_down * plan.warps_across;
  plan.teams = warps == 1 ? kTinyTeams : 1;
  plan.threads = (plan.teams * warps + (has_loaders(tile) ? kLoaderWarps : 0)) * kWarpThreads;

  const int sum_words = warp_rows * warp_columns / kWarpThreads * int(shape.sum_bytes()) / 4;
  // Two steps' worth. Through a long stage, ptxas also keeps a copy of those rounded to tf32.
  const int fragment_sets = operand_type(shape) == DType::f32 && tile.steps > 2 ? 3 : 2;
  const int fragment_words = fragment_sets * (warp_rows + warp_columns) / 4;
  const int held_words = loads.held_words / (warps * kWarpThreads);
  const int needed = sum_words + fragment_words + held_words + kSpareRegisters;
  // The blocks that the registers allow, and then all the registers that so many may have.
  const auto registers_of = [&](Index blocks) {
    return int(
        std::min<Index>(device.cuda.registers_per_unit / (blocks * plan.threads) / 8 * 8, 255));
  };
  if (needed > registers_of(1) || held_words > kMostHeldWords) return std::nullopt;
  // Given the room, ptxas keeps the addresses of many narrow accesses at once. Given a little less,
  // it spills them.
  const int addresses = std::min(loads.narrow_accesses / (warps * kWarpThreads), kMostAddressWords);
  const int wanted = std::min(needed + addresses, registers_of(1));

  // Two blocks hide each other's prologue and epilogue, which is worth more than a fourth stage.
  plan.strip_columns = std::min(warp_columns, 256 / int(shape.sum_bytes()));
  const Index strips = Index{warps} * kStripRows * plan.strip_columns * shape.sum_bytes();
  const auto bytes_with = [&](int stages) {
    const Index ring = stages * stage_bytes(tile);
    return has_loaders(tile) ? ring + strips + 16 * stages : plan.teams * std::max(ring, strips);
  };
  const auto resident = [&](int stages) {
    return resident_blocks(device, plan.threads, bytes_with(stages) + kReservedSharedBytes,
                           int(round_up(wanted, 8)));
  };
  plan.stages = loads.held_words > 0 ? 2 : tile.stages;
  while (plan.stages > 2 && (bytes_with(plan.stages) > device.cuda.shared_bytes_per_block ||
                             (plan.stages > 3 && resident(plan.stages) < 2 && resident(3) >= 2))) {
    --plan.stages;
  }
  plan.shared_bytes = bytes_with(plan.stages);
  plan.registers = registers_of(std::max<Index>(resident(plan.stages), 1));

  plan.blocks = ceil_div(tiling.count(shape), plan.teams);
  if (has_loaders(tile)) plan.blocks = std::min<Index>(plan.blocks, device.units);
  plan.ns = mma_ns(tile, shape, plan);
  return plan;
}

Launch launch_mma(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan) {
  const Access a = access_of(shape.a);
  const Access b = access_of(shape.b);
  const auto is_ragged = [&](const Access& access) {
    return access.ragged || (shape.device.any_size && access.bytes == 16);
  };
  KernelBuilder kernel =
      tensor_kernel(tile, shape, plan, has_loaders(tile) ? "mma_loaders.cu" : "mma.cu");
  kernel.constant("kWarpsDown", tile.warps_down)
      .constant("kWarpsAcross", plan.warps_across)
      .constant("kAccessBytesA", a.bytes)
      .constant("kAccessBytesB", b.bytes)
      .flag("kRaggedA", is_ragged(a))
      .flag("kRaggedB", is_ragged(b));
  if (has_loaders(tile)) {
    kernel.constant("kLoaderWarps", kLoaderWarps);
  } else {
    kernel.constant("kTeams", plan.teams)
        .constant("kResidentBlocks",
                  shape.device.cuda.registers_per_unit / (plan.threads * plan.registers));
  }
  return kernel.launch(
      {.blocks = plan.blocks, .threads = plan.threads, .shared_bytes = plan.shared_bytes});
}

}  // namespace accy::matmul
