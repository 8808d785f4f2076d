#include "families/matmul/cuda/weights.hpp"

#include <numeric>

#include "families/matmul/cuda/access.hpp"
#include "families/matmul/kernels/cuda/weight_layout.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {
namespace {

// Up to here one tile has all the rows, so that no weight is read twice.
constexpr int kFewRows = 16;

bool has_codes(DType type) { return is_quantized(type) || type == DType::i8 || type == DType::u8; }

// The same problem with the weights as b: the factor that has codes, if it must, or the larger.
Shape weights_last(const WeightTile& tile, const Shape& shape) {
  const auto needs_b = tile.tensor ? has_codes : is_quantized;
  if (needs_b(shape.b.dtype)) return shape;
  return needs_b(shape.a.dtype) ? transposed(shape) : widened(shape);
}

struct WeightLaunch {
  int stage_depth = 0;
  int step_depth = 0;
  Index shared_bytes = 0;
  int registers = 0;  // the most that the compiler may use
};

WeightLaunch plan_weights(const WeightTile& tile, const Shape& shape) {
  constexpr Index kMostStageBytes = 224;  // of a column; a block of any format fits
  constexpr Index kMostStepBytes = 8 << 10;
  const auto [rows, columns, cover] = tile.tiling;
  WeightLaunch plan{.stage_depth = 256};
  while (bytes_of(shape.b.dtype, plan.stage_depth) > kMostStageBytes) plan.stage_depth /= 2;
  plan.step_depth =
      int(std::min<Index>(plan.stage_depth, kMostStepBytes / bytes_of(shape.a.dtype, rows)));
  const Index stages = columns * window_pitch(int(bytes_of(shape.b.dtype, plan.stage_depth)));
  const Index steps = rows * activation_pitch(int(bytes_of(shape.a.dtype, plan.step_depth)));
  plan.shared_bytes =
      std::max(2 * (stages + steps), bytes_of(shape.sum, rows * sums_pitch(columns)));
  const int sums = !tile.tensor && is_chained(shape) ? 2 * rows : rows;
  plan.registers = sums > kFewRows ? 255 : rows > 1 ? 128 : 80;
  return plan;
}

// From b's first element to its lowest byte, and past its highest. Slices of k are no batches.
Reach reach_of_weights(const Shape& shape) {
  Layout layout{shape.b.dtype, shape.batch, shape.b.batch_strides};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    layout.strides[axis] -= shape.depth_strides[axis];
  }
  for (const auto& [size, stride] : {std::pair(shape.n(), shape.b.row_stride), {shape.k(), 1}}) {
    layout.shape.push_back(size);
    layout.strides.push_back(stride);
  }
  return layout.reach();
}

// Of every block or element of b, as far as it matters to the kernel's reads.
Index weight_alignment(const Matrix& b) {
  const Index read =
      is_quantized(b.dtype) ? std::gcd(bytes_of(b.dtype), 4) : bytes_of(b.dtype, kQuad);
  Index bytes = std::gcd(std::gcd(read, b.alignment), bytes_of(b.dtype, b.row_stride));
  for (const Index stride : b.batch_strides) bytes = std::gcd(bytes, bytes_of(b.dtype, stride));
  return bytes;
}

bool has_chunks(const Matrix& a) {
  const Access access = access_of(a);
  return order_of(a) == Order::along_depth && access.bytes == kChunkBytes && !access.ragged;
}

}  // namespace

std::string WeightTile::unfit(const Shape& given) const {
  if (given.a.dtype == given.b.dtype) return "needs factors of different types";
  if (given.is_complex()) return "needs real numbers";
  const Shape shape = weights_last(*this, given);
  if (is_quantized(shape.a.dtype)) return "needs one factor that is not quantised";
  if (shape.sum != DType::f32) return "needs sums of f32";
  if (shape.k() > 0 && shape.b.column_stride != 1) return "needs the weights to lie along k";
  if (tiling.rows < kFewRows && shape.m() > tiling.rows) {
    return formatted("needs at most {} rows or columns", tiling.rows);
  }
  if (tiling.rows > kFewRows && shape.m() <= kFewRows) return "needs over 16 rows and columns";
  if (tensor) {
    const bool has_bf16 = shape.device.cuda.capability >= 80;
    if (!has_codes(shape.b.dtype) ||
        (shape.a.dtype != DType::f16 && (shape.a.dtype != DType::bf16 || !has_bf16))) {
      return formatted("needs f16{} by quantised weights or bytes", has_bf16 ? " or bf16" : "");
    }
    // A run adds at most two terms to the f32 total.
    if (shape.k() > kDeepestTensorSlice * kRunDepth / 2) return "needs k of at most 2^19";
  }
  if (plan_weights(*this, shape).shared_bytes > shape.device.cuda.shared_bytes_per_block) {
    return "needs more shared memory than a block has";
  }
  return tiling.unfit(shape);
}

// Slices are so long that their sums add little to the bytes of the weights.
Index WeightTile::slices(const Shape& given) const {
  constexpr Index kShortestSlice = 512;
  constexpr Index kDepthPerRow = 64;
  const Shape shape = weights_last(*this, given);
  const Index rows = std::min<Index>(shape.m(), kFewRows);
  return std::min(cuda_slices(shape, tiling.count(shape)),
                  shape.k() / std::max(kShortestSlice, kDepthPerRow * rows));
}

double WeightTile::predict(const Shape& given) const {
  // A thread's instructions.
  constexpr double kChunkInstructions = 30;
  constexpr double kElementInstructions = 40;  // for an element of c, but for its epilogue
  const Shape shape = weights_last(*this, given);
  const double weight_instructions = tensor ? 2 : has_codes(shape.b.dtype) ? 4 : 1.5;

  const WeightLaunch plan = plan_weights(*this, shape);
  const int threads = warps * kWarpThreads;
  const auto k = double(round_up(shape.slice, kRunDepth));
  const auto rows = double(std::min<Index>(tiling.rows, round_up(shape.m(), tensor ? 8 : kQuad)));
  const double weights = k * tiling.columns;
  const double weight_bytes = weights * element_bytes(shape.b);
  const double activation_bytes = k * rows * element_bytes(shape.a);
  const double copies = weight_bytes / kChunkBytes +
                        (has_chunks(shape.a) ? activation_bytes / kChunkBytes : k * rows);
  // A lane reads a quad of each row, or for tensor cores of every eighth; those scale every run.
  const double quads = k / kQuad * rows * warps * (tensor ? 1 : 8);
  const double scalings = tensor ? weights * rows / kRunDepth : 0;
  const double instructions = weights * weight_instructions + copies * kChunkInstructions + quads +
                              scalings +
                              rows * tiling.columns * (kElementInstructions + shape.finish_cost());
  return product_ns(shape, {.blocks = tiling.count(shape),
                            .threads = threads,
                            .registers = plan.registers,
                            .shared_bytes = plan.shared_bytes,
                            .instructions = instructions / threads + 150,
                            .round_trips = k / plan.stage_depth,
                            .multiplies = weights * rows,
                            .pipe = tensor ? Pipe::mma : Pipe::f32,
                            .tensor_warps = std::min(warps, 4),
                            .shared_traffic = 2 * weight_bytes + warps * activation_bytes,
                            .cache_traffic = k * tiling.loaded_bytes(shape)});
}

void WeightTile::launch(const Shape& given, Program& program) const {
  Shape shape = weights_last(*this, tensor ? unchained(given) : given);
  shape.chains_vary = false;
  const WeightLaunch plan = plan_weights(*this, shape);
  const int threads = warps * kWarpThreads;
  const Reach reach = reach_of_weights(shape);
  // Unrolled, a large block's scales are read once, and picked by constants.
  const bool unrolls = tensor ? tiling.rows <= kFewRows : tiling.rows < kFewRows;
  const bool may_be_ragged = shape.device.any_size && !is_quantized(shape.b.dtype);
  KernelBuilder kernel = cuda_kernel(shape, tensor ? "weights_mma.cu" : "weights.cu",
                                     Order::strided, Order::along_depth, /*stores_quads=*/false);
  tiling.describe(kernel);
  kernel.constant("kThreads", threads)
      .constant("kResidentBlocks",
                shape.device.cuda.registers_per_unit / (threads * plan.registers))
      .constant("kStageDepth", plan.stage_depth)
      .constant("kStepDepth", plan.step_depth)
      .constant("kUnrolledRuns", unrolls ? plan.step_depth / kRunDepth : 1)
      .constant("kAlignmentB", weight_alignment(shape.b))
      .flag("kPacksA", has_chunks(shape.a))
      .flag("kRaggedB", !tensor && (shape.k() % kRunDepth != 0 || may_be_ragged))
      .index("b_pitch", bytes_of(shape.b.dtype, shape.b.row_stride))
      .index("b_begin", reach.begin)
      .index("b_end", reach.end);
  program.steps.emplace_back(kernel.launch(
      {.blocks = tiling.count(shape), .threads = threads, .shared_bytes = plan.shared_bytes}));
}

}  // namespace accy::matmul
