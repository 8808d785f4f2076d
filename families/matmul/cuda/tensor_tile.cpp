// A tensor-core candidate's program: copies of the factors that need or repay one, the tiles'
// launch, and for a split the sum of its slices.
#include "families/matmul/cuda/tensor_tile.hpp"

#include <algorithm>

#include "families/matmul/cuda/access.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

using Producer = TensorTile::Producer;

std::string unless_typed(const TensorTile& tile, const Shape& shape) {
  if (shape.has_quantized()) return "takes no quantised factor";
  if (shape.is_complex()) return "needs real numbers";
  const auto is_byte = [](DType type) { return type == DType::i8 || type == DType::u8; };
  const bool may_mix =
      is_byte(shape.a.dtype) && is_byte(shape.b.dtype) && tile.producer != Producer::tma;
  if (shape.a.dtype != shape.b.dtype && !may_mix) return "needs factors of one type";
  const DType in = operand_type(shape);
  const bool bytes = bytes_of(in) == 1 && !is_floating(shape.sum) && shape.sum_bytes() == 4;
  const bool halves = is_floating(in) && bytes_of(in) == 2 && shape.sum == DType::f32;
  if (tile.producer == Producer::tma) {
    return halves || bytes ? "" : "needs f16, bf16 or 8-bit factors, and sums of 4 bytes";
  }
  if (shape.device.cuda.capability < 80) {
    return bytes || (halves && in == DType::f16)
               ? ""
               : "needs f16 or 8-bit factors, and sums of 4 bytes";
  }
  if (bytes || halves || shape.tf32 || in == DType::f64) return "";
  return "needs f64, or sums of 4 bytes from f16, bf16, tf32 or 8-bit factors";
}

// Enough for one large tile, or two small ones, on each multiprocessor. The slices decide the
// result's bits, so they follow the usual GPU's count and not the device's own.
Index tensor_slices(const TensorTile& tile, const Shape& shape) {
  constexpr Index kShortestSlice = 256;
  const bool large = tile.tiling.rows * tile.tiling.columns > 64 * 64;
  const Index wanted = Index{shape.device.cuda.usual.units} * (large ? 1 : 2);
  return std::min(shape.k() / kShortestSlice, wanted / tile.tiling.count(shape));
}

// 1 if k is not split.
Index slice_count(const TensorTile& tile, const Shape& shape) {
  const Index least =
      shape.sum == DType::f32 ? ceil_div(shape.k(), kDeepestTensorSlice) : least_slices(shape);
  return std::max(least, tile.splits ? tensor_slices(tile, shape) : 1);
}

// A kernel for any size reads a factor by 16 bytes, by elements, or by the 4 bytes that cp.async
// needs if the other factor can use that too.
void round_accesses_down(Shape& shape) {
  const bool are_async = std::min(access_of(shape.a).bytes, access_of(shape.b).bytes) >= 4;
  if (access_of(shape.b).bytes < 16) narrow({&shape.c});
  for (Matrix* factor : {&shape.a, &shape.b}) {
    if (access_of(*factor).bytes == 16) continue;
    factor->alignment = std::max(alignment_of(factor->dtype), are_async ? 4 : 1);
  }
}

// One way to run a tile: with or without a realigned copy of each factor.
struct Route {
  Program program;  // the copies
  Shape whole;      // after them
  Shape launched;   // that, or its slices
  TensorLaunch plan{};
  double ns = 0;
};

std::optional<Route> route_with(const TensorTile& tile, const Shape& given, bool copies_a,
                                bool copies_b) {
  Route route{.program = {}, .whole = given, .launched = {}};
  Shape& shape = route.whole;
  const auto realign = [&](Matrix& factor) {
    // wgmma transposes only 16-bit factors.
    const bool keeps = order_of(factor) == Order::along_outer &&
                       (tile.producer != Producer::tma || bytes_of(factor.dtype) == 2);
    route.ns += realigning_ns(factor, shape.batch, shape.device);
    factor = realigned(factor, shape.batch, keeps ? Order::along_outer : Order::along_depth,
                       route.program);
  };
  if (copies_a) realign(shape.a);
  if (copies_b) realign(shape.b);
  if (shape.part != Part::all) shape.b = shape.a;

  const Index slices = slice_count(tile, shape);
  route.launched = slices > 1 ? sliced(shape, slices, route.program) : shape;
  // Tensor cores sum no chains, and have one kernel for any length.
  route.launched = unchained(std::move(route.launched));
  if (shape.device.any_size) round_accesses_down(route.launched);
  const auto plan = (tile.producer == Producer::tma ? plan_wgmma : plan_mma)(tile, route.launched);
  if (!plan) return std::nullopt;
  route.plan = *plan;
  route.ns += plan->ns + (slices > 1 ? reduction_ns(shape, route.launched) : 0);
  return route;
}

// Copies change no bit of the result, so the model chooses among them. They do change the kernels,
// which a bundle holds for a whole architecture, so it is asked about the usual GPU.
std::optional<Route> best_route(const TensorTile& tile, const Shape& shape) {
  const auto may_gain = [&](const Matrix& factor) {
    return tile.producer == Producer::tma || access_of(factor).bytes < 16;
  };
  const Shape usual = on_usual_gpu(shape);
  std::optional<std::pair<bool, bool>> best;
  double least_ns = 0;
  for (const bool copies_a : {false, true}) {
    for (const bool copies_b : {false, true}) {
      if (copies_a && !may_gain(shape.a)) continue;
      if (copies_b && (!may_gain(shape.b) || shape.part != Part::all)) continue;
      const std::optional<Route> route = route_with(tile, usual, copies_a, copies_b);
      if (!route || (best && route->ns >= least_ns)) continue;
      least_ns = route->ns;
      best = {copies_a, copies_b};
    }
  }
  return best ? route_with(tile, shape, best->first, best->second) : std::nullopt;
}

}  // namespace

Shape on_usual_gpu(Shape shape) {
  DeviceInfo& device = shape.device;
  device.units = device.cuda.usual.units;
  device.clock_ghz = device.cuda.usual.clock_ghz;
  device.memory_gbps = device.cuda.usual.memory_gbps;
  return shape;
}

bool TensorTile::exists_on(const DeviceInfo& device) const {
  const int capability = device.cuda.capability;
  if (producer == Producer::tma) return capability == 90;
  if (producer == Producer::loader_warps && capability < 80) return false;
  return 2 * stage_bytes(*this) <= device.cuda.shared_bytes_per_block;
}

std::string TensorTile::name() const {
  return formatted("{}_k{}_s{}{}{}", tiling.name(producer == Producer::tma ? "wgmma" : "mma"),
                   steps, stages, producer == Producer::loader_warps ? "_loaders" : "",
                   splits ? "_split" : "");
}

std::string TensorTile::unfit(const Shape& shape) const {
  for (std::string reason : {unless_typed(*this, shape), tiling.unfit(shape)}) {
    if (!reason.empty()) return reason;
  }
  if (splits && tensor_slices(*this, shape) < 2) return "needs a long k and a small c";
  if (best_route(*this, shape)) return "";
  return producer == Producer::tma ? "needs factors that span at least 128 KiB each, and few extras"
                                   : "has too few registers for this type";
}

double TensorTile::predict(const Shape& shape) const { return best_route(*this, shape).value().ns; }

Program TensorTile::lower(const Shape& shape) const {
  Route route = best_route(*this, shape).value();
  route.program.steps.emplace_back(
      (producer == Producer::tma ? launch_wgmma : launch_mma)(*this, route.launched, route.plan));
  if (slice_count(*this, shape) > 1) reduce_slices(route.whole, route.launched, route.program);
  return std::move(route.program);
}

double tensor_product_ns(const TensorTile& tile, const Shape& shape, CudaEffort effort) {
  if (operand_type(shape) == DType::f64) {
    effort.pipe = Pipe::mma_f64;
  } else {
    effort.pipe = tile.producer == Producer::tma ? Pipe::wgmma : Pipe::mma;
    effort.multiplies *= double(bytes_of(operand_type(shape))) / 2;
  }
  return product_ns(shape, effort);
}

KernelBuilder tensor_kernel(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan,
                            std::string_view file) {
  // Each run that a lane finishes at once costs registers, and a copy of the epilogue's code.
  const bool heavy =
      shape.extras.size() + std::size_t{shape.reads_c} > 1 || shape.finish_cost() > 100;
  const bool tight = std::max(shape.sum_bytes(), bytes_of(shape.accumulator)) == 8 ||
                     shape.epilogue || shape.part == Part::symmetric || plan.registers < 168;
  KernelBuilder kernel =
      cuda_kernel(shape, file, order_of(shape.a), order_of(shape.b), /*stores_quads=*/true);
  tile.tiling.describe(kernel);
  kernel.constant("kSteps", tile.steps)
      .constant("kStages", plan.stages)
      .constant("kStripColumns", plan.strip_columns)
      .flag("kPersistent", tile.producer != Producer::all_warps)
      .constant("kRunsInFlight", heavy   ? 2
                                 : tight ? 4
                                         : 8)
      .index("tiles", tile.tiling.count(shape));
  return kernel;
}

}  // namespace accy::matmul
