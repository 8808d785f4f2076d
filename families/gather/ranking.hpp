// The host's side of kernels/cuda/ranking.cuh, which Compact and RunLengthEncode share.
#pragma once

#include "families/common/combiner.hpp"
#include "families/common/cuda_effort.hpp"

namespace accy::gathering {

struct Ranking {
  Index rows;
  Index items;  // rows of a thread

  // For a pass that moves that many bytes.
  CudaEffort effort(double bytes) const {
    constexpr double kTileInstructions = 80;
    constexpr double kRowInstructions = 20;
    return {.blocks = std::max<Index>(ceil_div(rows, CudaEffort::kThreads * items), 1),
            .bytes = bytes,
            .instructions = kTileInstructions + kRowInstructions * double(items),
            .round_trips = 4};  // with the ticket and the look-back
  }
  double ns(const DeviceInfo& device, double bytes) const {
    return fill_ns(device) + effort(bytes).ns(device);
  }

  // Adds the steps that clear the look-back's state, and then launch the kernel.
  void launch(KernelBuilder& kernel, Program& program) const {
    constexpr Index kTicketBytes = 128;  // a cache line of its own
    const Index tiles = effort(0).blocks;
    if (tiles > kMaxBlocks) {
      fail(ErrorCode::unsupported, "{} rows are past the limit of {} on CUDA", rows,
           kMaxBlocks * CudaEffort::kThreads * items);
    }
    const DType count_type = rows >> 32 != 0 ? DType::u64 : DType::u32;
    // A tile's status has a word of 8 bytes for each 4 of its count.
    const Index state_bytes = kTicketBytes + tiles * 2 * bytes_of(count_type);
    const BufferRef state = program.scratch(state_bytes);
    program.steps.emplace_back(Fill{.buffer = state, .bytes = state_bytes});
    Combiner("sum", "", count_type, count_type).define_in(kernel);
    program.steps.emplace_back(kernel.constant("kThreads", CudaEffort::kThreads)
                                   .constant("kItems", items)
                                   .pointer("tickets", "u32", state)
                                   .pointer("statuses", "u64", state + kTicketBytes)
                                   .launch(effort(0).geometry()));
  }
};

}  // namespace accy::gathering
