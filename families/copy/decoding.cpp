#include "families/copy/decoding.hpp"

#include <cstdlib>

#include "families/common/cpu_effort.hpp"
#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::copying {
namespace {

// A run is neighbouring weights of one block, which are decoded together.
constexpr Index kLongRun = 32;
constexpr Index kQuadRun = 4;

struct Decoding {
  DeviceInfo device;
  Operand x;
  Operand out;
  int axis = out.rank() - x.rank() + *x.block_axis();  // of out, along which the blocks lie

  // Out's stride along that axis.
  Index step() const { return out.strides[axis]; }
  double weights() const { return double(out.size()); }
  double bytes() const {
    return double(bytes_of(x.dtype, x.size()) + out.size() * bytes_of(out.dtype));
  }

  // Over the first weights of the runs of that length, in x and in out.
  Walk runs(Index length) const {
    Dims shape = out.shape;
    Dims strides[] = {*broadcast_strides(x, shape), out.strides};
    shape[axis] /= length;
    for (Dims& tensor : strides) tensor[axis] *= length;
    return fold(shape, strides);
  }

  // Whether CUDA can store each quad of weights at once.
  bool has_quads() const {
    const auto whole = [](Index stride) { return stride % kQuadRun == 0; };
    return step() == 1 && std::ranges::all_of(runs(kQuadRun).strides[1], whole) &&
           out.alignment >= std::min<Index>(kQuadRun * bytes_of(out.dtype), 16);
  }

  ProblemKey key() const {
    return {.operation = formatted("out={} out_step={} aligned={:d}", out.dtype,
                                   step() == 1 ? "1" : "strided", device.is_cuda() && has_quads()),
            .dtype = x.dtype,
            .extents = {Index{1}, out.size() / out.shape[axis], out.shape[axis]}};
  }

  KernelBuilder kernel(std::string_view file, Index run, bool contiguous) const {
    KernelBuilder builder(device, file);
    builder.type("In", x.dtype)
        .type("Out", out.dtype)
        .constant("kRun", run)
        .flag("kContiguous", contiguous)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("out", "Out", BufferRef::of_operand(1))
        .index("step", step());
    return builder;
  }
};

// Stores runs as vectors, or else element by element.
struct CpuDecode {
  bool contiguous = false;

  std::string name() const { return contiguous ? "decode" : "general"; }

  std::string unfit(const Decoding& shape) const {
    return contiguous && shape.step() != 1 ? "needs out contiguous along the blocks" : "";
  }

  CpuEffort effort(const Decoding& shape) const {
    const DeviceInfo& device = shape.device;
    const double each = rates::decode_weight_cycles(device) +
                        (contiguous ? 0 : rates::copy_strided_lane_cycles(device));
    // An ordinary store reads its line first.
    return {.cycles = each * shape.weights(),
            .bytes = shape.bytes() + shape.weights() * double(bytes_of(shape.out.dtype)),
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Decoding& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Decoding& shape) const {
    return {{shape.kernel("copy/kernels/cpu/decode.cpp", kLongRun, contiguous)
                 .row_tasks(shape.runs(kLongRun), effort(shape).tasks(shape.device))
                 .launch()}};
  }
};

// A thread for each run, which it stores as aligned quads, or else element by element.
struct CudaDecode {
  bool contiguous = false;

  std::string name() const { return contiguous ? "decode" : "general"; }

  std::string unfit(const Decoding& shape) const {
    return contiguous && !shape.has_quads() ? "needs out in aligned quads along the blocks" : "";
  }

  // Where neighbouring threads are in different rows of x, each uses more of what it reads.
  static Index run(const Decoding& shape) {
    return std::abs(shape.step()) == 1 ? kQuadRun : kLongRun;
  }

  CudaEffort effort(const Decoding& shape) const {
    constexpr double kPlaceInstructions = 25;  // for a run's place along one axis: a division
    const double weight_instructions = contiguous ? 8 : 12;
    const Walk runs = shape.runs(run(shape));
    return {.blocks = ceil_div(runs.count(), CudaEffort::kThreads),
            .bytes = shape.bytes(),
            .instructions =
                kPlaceInstructions * runs.rank() + weight_instructions * double(run(shape))};
  }
  double predict(const Decoding& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const Decoding& shape) const {
    return {{shape.kernel("copy/kernels/cuda/decode.cu", run(shape), contiguous)
                 .constant("kThreads", CudaEffort::kThreads)
                 .padded_walk("runs", shape.runs(run(shape)))
                 .launch(effort(shape).geometry())}};
  }
};

}  // namespace

Problem decoding_problem(const Request& request) {
  const Decoding shape{request.device, request.operands[0], request.operands[1]};
  Catalog<Decoding> catalog(shape, shape.key());
  for (const bool contiguous : {true, false}) {
    shape.device.is_cuda() ? catalog.offer(CudaDecode{contiguous})
                           : catalog.offer(CpuDecode{contiguous});
  }
  return catalog.take();
}

}  // namespace accy::copying
