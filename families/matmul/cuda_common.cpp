#include "families/matmul/cuda_common.hpp"

#include "families/common/cost.hpp"
#include "families/matmul/arguments.hpp"

namespace accy::matmul {
namespace {

// Of a load from global memory that the next instruction needs.
constexpr double kLatencyCycles = 500;
// Thread instructions that a multiprocessor issues in a cycle, and bytes that L2 gives it.
constexpr double kIssuePerCycle = 128;
constexpr double kCacheBytesPerCycle = 32;
// A multiprocessor's schedulers, each with its own share of the pipes.
constexpr int kSchedulers = 4;

constexpr int kElementThreads = 128;

double multiplies_per_cycle(const Shape& shape) {
  const DeviceInfo& device = shape.device;
  if (shape.accumulator == DType::f64) return device.f64_flops_per_cycle / 2;
  if (shape.accumulator == DType::f32) return device.f32_flops_per_cycle / 2;
  return shape.sum_bytes() == 8 ? 16 : 64;
}

// Two costs that hide each other, though never entirely.
double overlapped(double one, double other) {
  return std::max(one, other) + 0.2 * std::min(one, other);
}

bool has_row_quads(const Matrix& matrix) { return matrix.row_stride != 1 && has_quads(matrix); }

Index element_blocks(const Shape& shape) {
  return ceil_div(shape.batches() * shape.m() * shape.n(), kElementThreads);
}

}  // namespace

// Blocks that share a multiprocessor hide each other's latency, but not their work.
double launch_ns(const Shape& shape, Index blocks, const BlockCost& block) {
  const DeviceInfo& device = shape.device;
  const Index resident =
      resident_blocks(device, block.threads, block.shared_bytes, block.registers);
  const double instructions = block.multiplies + block.other_instructions;
  const double pipes = block.pipe_cycles + block.multiplies / multiplies_per_cycle(shape);
  const double busy = overlapped(overlapped(instructions / kIssuePerCycle, pipes),
                                 block.loaded_bytes / kCacheBytesPerCycle);
  // A warp alone issues about every other cycle, and has only its scheduler's share of the pipes.
  const double alone =
      kLatencyCycles +
      std::max({block.round_trips * kLatencyCycles, 2 * instructions / block.threads,
                block.pipe_cycles * kSchedulers / block.pipe_warps});
  const double cycles = overlapped(waves(blocks, device.units) * busy,
                                   waves(blocks, device.units * resident) * alone);
  return device.launch_ns +
         overlapped(traffic_ns(device, shape.bytes(), blocks), cycles_ns(device, cycles));
}

double moved_bytes(const Matrix& factor) {
  return order_of(factor) == Order::strided ? 32 : double(bytes_of(factor.dtype));
}

Index cuda_slices(const Shape& shape, Index blocks) {
  constexpr Index kShortestSlice = 128;
  constexpr Index kMostSlices = 256;
  constexpr Index kWantedBlocks = 512;
  return std::min({shape.k() / kShortestSlice, kMostSlices, kWantedBlocks / blocks});
}

std::string unless_launchable(const Shape& shape, Index blocks) {
  if (shape.k() == 0) return "needs k and alpha not 0";
  return blocks > kMaxBlocks ? "needs more blocks than a grid has" : "";
}

// Quads that a kernel does not use are left out, to spare it a compile.
KernelBuilder cuda_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                          bool stores_quads) {
  constexpr std::size_t kTensorC = 3;
  constexpr std::size_t kMaskBits = 31;
  const bool quads = stores_quads && has_row_quads(shape.c);
  Index tensors = Index{quads} << kTensorC;
  for (std::size_t i = 0; quads && i < std::min(shape.extras.size(), kMaskBits - kTensorC - 1);
       ++i) {
    tensors |= Index{has_row_quads(shape.extras[i])} << (kTensorC + 1 + i);
  }
  KernelBuilder kernel = product_kernel(shape, file, a, b);
  kernel.flag("kQuadsC", quads).constant("kQuadTensors", tensors);
  return kernel;
}

std::string Tiling::name(std::string_view algorithm) const {
  const char* const prefix = cover == Cover::whole ? "" : is_gram() ? "gram_" : "triangular_";
  return formatted("{}{}_{}x{}", prefix, algorithm, rows, columns);
}

std::string Tiling::unfit(const Shape& shape) const {
  if (is_gram() && shape.n() > columns) return formatted("needs n of at most {}", columns);
  if (shape.k() > INT32_MAX) return "needs k below 2^31";
  return unless_launchable(shape, count(shape));
}

Index Tiling::count(const Shape& shape) const {
  const Index down = ceil_div(shape.m(), rows);
  return shape.batches() *
         (cover == Cover::whole ? down * ceil_div(shape.n(), columns) : down * (down + 1) / 2);
}

double Tiling::loaded_bytes(const Shape& shape) const {
  const double b = double(std::min<Index>(columns, shape.n())) * moved_bytes(shape.b);
  return double(std::min<Index>(rows, shape.m())) * moved_bytes(shape.a) + (is_gram() ? 0 : b);
}

void Tiling::describe(KernelBuilder& kernel) const {
  // A wave of large tiles should cover about a square of c. Flat ones are for few rows.
  const int group_rows = rows < 32 ? 2 : rows < 64 ? 4 : columns > rows ? 16 : 8;
  kernel.constant("kRows", rows)
      .constant("kColumns", columns)
      .constant("kGroupRows", group_rows)
      .flag("kGram", is_gram());
}

double PerElement::predict(const Shape& shape) const {
  const auto k = double(shape.slice);
  const bool coalesced = reduces || order_of(shape.b) == Order::along_outer || shape.k() <= 8;
  return launch_ns(shape, element_blocks(shape),
                   {.threads = kElementThreads,
                    .registers = 40,
                    .multiplies = kElementThreads * k,
                    .other_instructions = kElementThreads * (8 * k + 80 + shape.finish_cost()),
                    .loaded_bytes = kElementThreads * k * (coalesced ? 1 : 4),
                    .round_trips = k / (reduces ? 16 : 4)});
}

void PerElement::launch(const Shape& shape, Program& program) const {
  KernelBuilder kernel = cuda_kernel(shape, reduces ? "cuda_reduce.cu" : "cuda_general.cu",
                                     Order::strided, Order::strided, /*stores_quads=*/false);
  kernel.constant("kThreads", kElementThreads);
  program.steps.emplace_back(kernel.launch(
      {.blocks = std::min(element_blocks(shape), kMaxBlocks), .threads = kElementThreads}));
}

}  // namespace accy::matmul
