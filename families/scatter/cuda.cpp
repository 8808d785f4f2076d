// CUDA's candidates for Scatter.
#include "families/common/cuda_effort.hpp"
#include "families/scatter/problem.hpp"

namespace accy::scattering {
namespace {

// A thread's instructions.
constexpr double kElementInstructions = 30;
constexpr double kAxisInstructions = 25;  // a division

KernelBuilder slice_kernel(const Shape& shape, std::string_view file) {
  KernelBuilder kernel = shape.kernel(file);
  kernel.constant("kThreads", CudaEffort::kThreads).padded_walk("slice", shape.slice);
  return kernel;
}

// With a thread for each value.
CudaEffort per_value(const Shape& shape) {
  return {.blocks = std::max<Index>(ceil_div(shape.elements(), CudaEffort::kThreads), 1),
          .bytes = shape.list_bytes() + 2 * shape.scattered_bytes(shape.out_type, kCudaSectorBytes),
          .instructions = kElementInstructions + kAxisInstructions * shape.slice.rank(),
          .round_trips = 2};
}

// One launch with no scratch, in which a warp reads the whole list to find the repeats of its key.
struct CudaFew {
  static constexpr Index kMostIndices = 4096;
  static constexpr Index kItems = 4;  // the elements of a lane

  static std::string name() { return "few"; }
  static std::string unfit(const Shape& shape) {
    return shape.count > kMostIndices ? formatted("needs at most {} indices", kMostIndices) : "";
  }

  static CudaEffort effort(const Shape& shape) {
    constexpr double kRoundInstructions = 12;
    const Index warps = shape.count * ceil_div(shape.slice.count(), kWarpThreads * kItems);
    const double rounds = waves(shape.count, kWarpThreads);
    CudaEffort effort = per_value(shape);
    effort.blocks = std::max<Index>(ceil_div(warps * kWarpThreads, CudaEffort::kThreads), 1);
    effort.instructions = kItems * effort.instructions + kRoundInstructions * rounds;
    effort.round_trips += waves(shape.count, shape.keys);
    effort.exchanges = rounds;
    return effort;
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    if (shape.count == 0) return {};
    return {{slice_kernel(shape, "scatter/kernels/cuda/few.cu")
                 .constant("kItems", kItems)
                 .host()
                 .launch(effort(shape).geometry())}};
  }
};

// The hardware's atomics, for operators whose result no order changes.
struct CudaAtomic {
  static std::string name() { return "atomic"; }

  // Empty if there is none.
  static std::string_view function(const Shape& shape) {
    if (!shape.combiner || !is_integer(shape.out_type) || bytes_of(shape.out_type) < 4) return "";
    const Combine kind = shape.combiner->kind;
    // A sum's low bits do not depend on its high ones.
    if (kind == Combine::sum && is_integer(shape.accumulator())) return "atomicAdd";
    if (shape.accumulator() != shape.out_type) return "";
    return kind == Combine::min ? "atomicMin" : kind == Combine::max ? "atomicMax" : "";
  }

  static std::string unfit(const Shape& shape) {
    return function(shape).empty() ? "needs a sum, min or max in an integer out of 32 or 64 bits"
                                   : "";
  }
  static double predict(const Shape& shape) { return per_value(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    if (shape.count == 0) return {};
    const bool sums = shape.combiner->kind == Combine::sum;
    return {{slice_kernel(shape, "scatter/kernels/cuda/atomic.cu")
                 .type("Word", sums ? bits_type(shape.out_type) : shape.out_type)
                 .code(formatted("ACCY_FN void update(Word* at, Word value) {{ {}(at, value); }}",
                                 function(shape)))
                 .host()
                 .launch(per_value(shape).geometry())}};
  }
};

// Sorts the keys, totals the blocks of the sorted list that have one key, and then each run.
struct CudaSorted {
  static constexpr Index kFanIn = 32;

  static std::string name() { return "sorted"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  // The size of a block at each level.
  static std::vector<Index> spans(const Shape& shape) {
    std::vector<Index> sizes;
    for (Index span = kFanIn; shape.regroups && 4 * span <= shape.count; span *= kFanIn) {
      sizes.push_back(span);
    }
    return sizes;
  }

  static Geometry for_threads(Index threads) {
    return CudaEffort{.blocks = ceil_div(threads, CudaEffort::kThreads)}.geometry();
  }

  static double predict(const Shape& shape) {
    // A radix sort reads the keys once, and then moves them and their positions for each byte.
    const Index key_bytes = bytes_of(SortedKeys::key_type(shape));
    const double pass = streaming_ns(shape.device, 2.0 * double(shape.count * (key_bytes + 4)));
    const double levels = double(spans(shape).size()) * streaming_ns(shape.device, 0);
    return double(2 + key_bytes) * pass + levels + 2 * per_value(shape).ns(shape.device);
  }

  static Program lower(const Shape& shape) {
    if (shape.count == 0) return {};
    Program program;
    const SortedKeys sorted(shape, program);
    KernelBuilder keys = shape.index_kernel("scatter/kernels/cuda/keys.cu");
    sorted.add_to(keys).constant("kThreads", CudaEffort::kThreads).host();
    program.steps = {keys.launch(for_threads(shape.count)), sorted.sort()};

    const std::vector<Index> levels = spans(shape);
    Index blocks = 0;
    for (const Index span : levels) blocks += shape.count / span;
    const BufferRef totals =
        program.scratch(blocks * shape.slice.count() * bytes_of(shape.accumulator()));
    const auto launch = [&](std::string_view file, Index span, Index items) {
      KernelBuilder kernel = slice_kernel(shape, file);
      sorted.add_to(kernel).constant("kFanIn", kFanIn).pointer("totals", "Acc", totals);
      program.steps.emplace_back(
          kernel.index("span", span).launch(for_threads(items * shape.slice.count())));
    };
    for (const Index span : levels)
      launch("scatter/kernels/cuda/blocks.cu", span, shape.count / span);
    launch("scatter/kernels/cuda/runs.cu", levels.empty() ? 1 : levels.back(), shape.count);
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CudaAtomic{});
  catalog.offer(CudaFew{});
  catalog.offer(CudaSorted{});
}

}  // namespace accy::scattering
