// CUDA's candidates for Copy and Map.
#include "families/common/cuda_effort.hpp"
#include "families/copy/problem.hpp"

namespace accy::copying {
namespace {

// A thread's instructions, beside the expression's.
constexpr double kPackInstructions = 12;
constexpr double kAxisInstructions = 25;    // for a pack's place along each outer axis: a division
constexpr double kStridedInstructions = 6;  // for an element that is loaded or stored alone
constexpr double kUnalignedInstructions = 4;  // for an element that is cut out of aligned words
constexpr double kTileInstructions = 80;

// Maps packs of 16 bytes, or single elements.
struct CudaPacks {
  bool vector = false;
  Index unroll = 4;

  std::string name() const { return vector ? formatted("vector_x{}", unroll) : "general"; }

  std::string unfit(const Shape& shape) const {
    if (!vector) return "";
    if (!shape.moves_packs(shape.out())) {
      return formatted("needs rows of out that are contiguous, and aligned to {} elements",
                       width(shape));
    }
    Index words = 0;  // of 16 bytes, that a thread holds for each pack
    for (int input = 0; input < shape.out(); ++input) {
      words += reading(shape, input) == Reading::unaligned ? 2 : 1;
    }
    return words * unroll > 16 ? "needs too many registers" : "";
  }

  Index width(const Shape& shape) const { return vector ? 16 / shape.widest() : 1; }
  // Many inputs keep memory busy by themselves, and a long expression is not worth repeating.
  Index packs_per_thread(const Shape& shape) const {
    return vector || (shape.out() <= 4 && shape.cost() < 100) ? unroll : 1;
  }
  Reading reading(const Shape& shape, int input) const {
    if (vector && shape.step(input) == 0) return Reading::broadcast;
    if (!vector || shape.step(input) != 1) return Reading::strided;
    if (shape.moves_packs(input)) return Reading::forward;
    const bool fills_a_word = bytes_of(shape.types[input]) * width(shape) == 16;
    return fills_a_word && width(shape) > 2 ? Reading::unaligned : Reading::strided;
  }

  CudaEffort effort(const Shape& shape) const {
    auto per_element = 1 + shape.cost();
    for (int input = 0; input < shape.out(); ++input) {
      if (reading(shape, input) == Reading::strided) per_element += kStridedInstructions;
      if (reading(shape, input) == Reading::unaligned) per_element += kUnalignedInstructions;
    }
    const double per_pack = kPackInstructions + kAxisInstructions * (shape.walk.rank() - 1) +
                            double(width(shape)) * per_element;
    const Index packs = shape.walk.in_packs(width(shape)).count();
    return {.blocks = ceil_div(packs, CudaEffort::kThreads * packs_per_thread(shape)),
            .bytes = shape.traffic(kCudaSectorBytes),
            .instructions = double(packs_per_thread(shape)) * per_pack};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const int column_axis = shape.column_axis();
    return {{shape.kernel("copy/kernels/cuda/packs.cu", [&](int in) { return reading(shape, in); })
                 .constant("kThreads", CudaEffort::kThreads)
                 .constant("kUnroll", packs_per_thread(shape))
                 .constant("kWidth", width(shape))
                 .walk("row", shape.walk.pick({&column_axis, 1}))
                 .padded_walk("packs", shape.walk.in_packs(width(shape)))
                 .launch(effort(shape).geometry())}};
  }
};

// Transposes square tiles through shared memory.
struct CudaTranspose {
  static constexpr Index kStaticSharedBytes = 48 << 10;

  Index tile = 0;

  std::string name() const { return formatted("transpose_{}", tile); }

  std::string unfit(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    if (axis < 0) return "needs an input and out contiguous along different axes";
    const Index bytes = shape.inputs_read(Reading::transposed, axis) * tile * (tile + 4) *
                        bytes_of(shape.accumulator());
    return bytes > kStaticSharedBytes ? "needs too much shared memory" : "";
  }

  CudaEffort effort(const Shape& shape) const {
    const double per_element = kStridedInstructions * double(shape.types.size()) + shape.cost();
    return {.blocks = shape.tiles(tile, tile).count(),
            .bytes = shape.traffic(kCudaSectorBytes, shape.transposed_axis()),
            .instructions =
                kTileInstructions + per_element * double(tile * tile) / CudaEffort::kThreads};
  }
  double predict(const Shape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const int axis = shape.transposed_axis();
    const auto reading = [&](int input) {
      return shape.reading(input, axis) == Reading::transposed ? Reading::transposed
                                                               : Reading::strided;
    };
    return {{shape.kernel("copy/kernels/cuda/transpose.cu", reading)
                 .constant("kThreads", CudaEffort::kThreads)
                 .constant("kSide", tile)
                 .constant("kUnroll", shape.cost() < 30 ? 4 : 1)
                 .walk("plane", shape.walk.plane(axis))
                 .padded_walk("tiles", shape.tiles(tile, tile))
                 .launch(effort(shape).geometry())}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const Index unroll : {1, 4}) catalog.offer(CudaPacks{.vector = true, .unroll = unroll});
  for (const Index tile : {32, 64}) catalog.offer(CudaTranspose{tile});
  catalog.offer(CudaPacks{});
}

}  // namespace accy::copying
