// The candidates that fit every call, on either kind of device.
#include <algorithm>

#include "families/common/cuda_effort.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

// A merge sort with one launch for each level.
struct MergeSort {
  static constexpr int kCudaThreads = 128;
  static constexpr Index kCudaPiece = 8;
  static constexpr Index kCpuPiece = 16384;

  std::string name() const { return "merge"; }
  std::string unfit(const Shape& /*shape*/) const { return ""; }

  // In place, the first level must write to the spare copy, so their number must be even.
  static int levels(const Shape& shape) {
    return static_cast<int>(round_up(std::max(shape.position_bits(), 1), shape.in_place ? 2 : 1));
  }

  double predict(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    if (device.is_cuda()) {
      // Every key that a thread reads, in bisecting or merging, waits for the one before.
      const auto reads = double(shape.position_bits() + kCudaPiece);
      const CudaEffort level{
          .blocks = ceil_div(shape.rows * ceil_div(shape.length, kCudaPiece), kCudaThreads),
          .threads = kCudaThreads,
          .bytes = 4 * shape.pass_bytes(),
          .instructions = 12 * reads,
          .round_trips = reads / 2};  // the others hit a cache
      return levels(shape) * level.ns(device);
    }
    const Index tasks = ceil_div(shape.rows * shape.length, kCpuPiece);
    const auto threads = double(std::min<Index>(tasks, device.units));
    const double cycles = rates::sort_merge_row_cycles(device) * double(shape.rows) +
                          rates::sort_merge_key_cycles(device) * shape.count();
    const double level_cycles = rates::sort_merge_level_cycles(device) + cycles / threads;
    return levels(shape) * (startup_ns(device, tasks) + cycles_ns(device, level_cycles));
  }

  Program lower(const Shape& shape) const {
    const bool cuda = shape.device.is_cuda();
    const Index piece = cuda ? kCudaPiece : kCpuPiece;
    const Index pieces_per_row = ceil_div(shape.length, piece);
    const Geometry geometry{
        .blocks = std::min(ceil_div(shape.rows * pieces_per_row, kCudaThreads), kMaxBlocks),
        .threads = kCudaThreads};

    Program program = shape.prologue;
    Arrays out = shape.out;
    // An argsort returns no keys, but each level needs them.
    if (shape.form == Form::indices)
      out.keys = shape.scratch_rows(shape.key_bytes, shape.length, program);
    const Arrays buffers[] = {out, shape.spare_copy(program)};
    const Arrays* from = &shape.in;
    const int count = levels(shape);
    for (int level = 0; level < count; ++level) {
      const Arrays* to = &buffers[(count - 1 - level) % 2];
      KernelBuilder kernel =
          shape.kernel(cuda ? "cuda/merge.cu" : "cpu/merge.cpp", *from, *to, shape.length);
      kernel.index("run", Index{1} << level)
          .index("piece", piece)
          .index("pieces_per_row", pieces_per_row);
      if (cuda) {
        kernel.constant("kThreads", kCudaThreads);
      } else {
        kernel.index("pieces_per_task", ceil_div(piece, shape.length));
      }
      program.steps.emplace_back(kernel.launch(cuda ? geometry : Geometry{}));
      from = to;
    }
    return program;
  }
};

// TopK by an argsort, cut short. It is also the best where k is most of a row.
struct FullSort {
  static constexpr int kCudaThreads = 256;
  static constexpr Index kCpuResultsPerTask = 16384;

  std::string name() const { return "sort"; }
  std::string unfit(const TopKShape& /*shape*/) const { return ""; }

  double predict(const TopKShape& shape) const {
    const DeviceInfo& device = shape.device;
    const auto results = double(shape.rows * shape.k);
    if (device.is_cuda()) return shape.argsort_ns() + streaming_ns(device, 48 * results);
    const double taking =
        rates::topk_take_call_cycles(device) + rates::topk_take_result_cycles(device) * results;
    return shape.argsort_ns() + cycles_ns(device, taking);
  }

  Program lower(const TopKShape& shape) const {
    Program program;
    const Array order = shape.scratch_rows(shape.value_bytes, shape.length, program);
    program.steps.emplace_back(Call{Argsort{.descending = shape.descending},
                                    {shape.view(shape.in.keys, shape.key_type, shape.length),
                                     shape.view(order, shape.index_type, shape.length)}});
    const bool cuda = shape.device.is_cuda();
    KernelBuilder kernel = shape.level_kernel(cuda ? "cuda/topk_take.cu" : "cpu/topk_take.cpp",
                                              {shape.in.keys, order}, shape.out, shape.length);
    const Index blocks = std::min(ceil_div(shape.rows * shape.k, kCudaThreads), kMaxBlocks);
    program.steps.emplace_back(
        cuda ? kernel.constant("kThreads", kCudaThreads).launch({blocks, kCudaThreads})
             : kernel.constant("kResultsPerTask", kCpuResultsPerTask).launch());
    return program;
  }
};

}  // namespace

void offer_last_resort(Catalog<Shape>& catalog) { catalog.offer(MergeSort{}); }
void offer_last_resort(Catalog<TopKShape>& catalog) { catalog.offer(FullSort{}); }

}  // namespace accy::sort
