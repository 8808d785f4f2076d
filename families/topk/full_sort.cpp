// The last resort, and the best where k is most of a row: an argsort, cut short.
#include "accy/ops/sort.hpp"
#include "families/common/cuda_effort.hpp"
#include "families/topk/shape.hpp"

namespace accy::topk {
namespace {

struct FullSort {
  static constexpr int kCudaThreads = 256;
  static constexpr Index kCpuResultsPerTask = 16384;

  std::string name() const { return "sort"; }
  std::string unfit(const Shape& /*shape*/) const { return ""; }

  double predict(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const auto results = static_cast<double>(shape.rows * shape.op.k);
    const double taking =
        device.is_cuda() ? streaming_ns(device, 48 * results) : cycles_ns(device, 60 + 4 * results);
    return shape.argsort_ns() + taking;
  }

  Program lower(const Shape& shape) const {
    Program program;
    const Array order = shape.scratch_rows(shape.index_type, shape.length, program);
    program.steps.emplace_back(Call{Argsort{.descending = !shape.op.smallest},
                                    {shape.view(shape.in.keys, shape.key_type, shape.length),
                                     shape.view(order, shape.index_type, shape.length)}});
    const bool cuda = shape.device.is_cuda();
    KernelBuilder kernel = shape.kernel(cuda ? "cuda_take.cu" : "cpu_take.cpp",
                                        {shape.in.keys, order}, shape.out, shape.length);
    const Index blocks = std::min(ceil_div(shape.rows * shape.op.k, kCudaThreads), kMaxBlocks);
    program.steps.emplace_back(
        cuda ? kernel.constant("kThreads", kCudaThreads).launch({blocks, kCudaThreads})
             : kernel.constant("kResultsPerTask", kCpuResultsPerTask).launch());
    return program;
  }
};

}  // namespace

void offer_full_sort(Catalog<Shape>& catalog) { catalog.offer(FullSort{}); }

}  // namespace accy::topk
