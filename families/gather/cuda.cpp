// CUDA's candidates for Gather and Compact.
#include "families/common/cuda_effort.hpp"
#include "families/gather/problem.hpp"
#include "families/gather/ranking.hpp"

namespace accy::gathering {
namespace {

// A thread's instructions.
constexpr Index kPackInstructions = 24;  // for a pack, with its index, but without its elements
constexpr Index kAxisInstructions = 25;  // for a pack's place along each outer axis: a division

// Gathers packs of 16 bytes, or single elements.
struct CudaPacks {
  bool vector = false;
  Index unroll = 4;
  bool skips_bad = false;  // a bad index is no error, and leaves its part of out as it is

  Index width(const GatherShape& shape) const { return vector ? 16 / shape.widest() : 1; }

  std::string name() const { return vector ? formatted("rows_x{}", unroll) : "general"; }

  std::string unfit(const GatherShape& shape) const {
    if (!vector || shape.moves_packs()) return "";
    return formatted("{}, in aligned packs of {} elements", kNeedsRows, width(shape));
  }

  CudaEffort effort(const GatherShape& shape) const {
    const Index per_pack =
        kPackInstructions + kAxisInstructions * (shape.walk.rank() - 1) + width(shape);
    return {.blocks = ceil_div(shape.walk.count() / width(shape), CudaEffort::kThreads * unroll),
            .bytes = shape.traffic(kCudaSectorBytes),
            .instructions = double(unroll * per_pack),
            .round_trips = 2};  // the index, and then the pack
  }
  double predict(const GatherShape& shape) const { return effort(shape).ns(shape.device); }

  Program lower(const GatherShape& shape) const {
    Walk packs = shape.walk.in_packs(width(shape));
    packs.strides.pop_back();  // rows are whole packs, so their columns are not needed
    KernelBuilder builder = shape.kernel("gather/kernels/cuda/packs.cu");
    if (!skips_bad) builder.index("axis", shape.axis).host();
    return {{builder.constant("kThreads", CudaEffort::kThreads)
                 .constant("kUnroll", unroll)
                 .constant("kWidth", width(shape))
                 .flag("kSkipsBad", skips_bad)
                 .padded_walk("packs", packs)
                 .launch(effort(shape).geometry())}};
  }
};

// Compacts in one pass, which finds each kept row's place. It moves rows of one element itself. For
// others it lists their numbers, and Gather's kernel moves them.
struct CudaLookback {
  Index items = 8;  // rows of a thread
  bool lists = false;

  std::string name() const {
    return lists ? "listed" : formatted("lookback_{}x{}", CudaEffort::kThreads, items);
  }

  std::string unfit(const CompactShape& shape) const {
    return std::string(!lists && shape.row.count() != 1 ? kNeedsElements : "");
  }

  static GatherShape gather(const CompactShape& shape, BufferRef list) {
    const Operand operands[] = {
        shape.x, {Layout::row_major(DType::i64, {shape.rows()})}, shape.out};
    GatherShape rows(Gather{}, shape.device, operands);
    rows.starts[GatherShape::kIndices] = list;
    return rows;
  }
  static CudaPacks mover(const GatherShape& rows) {
    return {.vector = rows.moves_packs(), .skips_bad = true};
  }
  bool gathers(const CompactShape& shape) const { return lists && shape.x.size() != 0; }

  double predict(const CompactShape& shape) const {
    const auto listed = double(shape.rows() * (bytes_of(DType::i64) + bytes_of(shape.mask.dtype)));
    const double pass =
        Ranking{shape.rows(), items}.ns(shape.device, lists ? listed : shape.traffic());
    if (!gathers(shape)) return pass;
    const GatherShape rows = gather(shape, {});
    return pass + fill_ns(shape.device) + mover(rows).predict(rows);
  }

  Program lower(const CompactShape& shape) const {
    const Index list_bytes = shape.rows() * bytes_of(DType::i64);
    Program program;
    const BufferRef target = lists ? program.scratch(list_bytes) : BufferRef::of_operand(2);
    // The places that no row takes hold a bad index, which the gather skips.
    if (lists)
      program.steps.emplace_back(Fill{.buffer = target, .bytes = list_bytes, .byte = 0x7f});
    KernelBuilder kernel = shape.kernel("gather/kernels/cuda/compact.cu");
    kernel.type("In", lists ? DType::i64 : shape.in_type)
        .type("Out", lists ? DType::i64 : shape.out_type)
        .flag("kLists", lists)
        .pointer("x", "const In", BufferRef::of_operand(0))
        .pointer("out", "Out", target)
        .index("mask_row", shape.mask.strides[0])
        .index("out_row", lists ? 1 : shape.out.strides[0]);
    Ranking{shape.rows(), items}.launch(kernel, program);
    if (gathers(shape)) {
      const GatherShape rows = gather(shape, target);
      program.steps.push_back(mover(rows).lower(rows).steps[0]);
    }
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<GatherShape>& catalog) {
  for (const Index unroll : {1, 4}) catalog.offer(CudaPacks{.vector = true, .unroll = unroll});
  catalog.offer(CudaPacks{});
}

void offer_cuda_algorithms(Catalog<CompactShape>& catalog) {
  for (const Index items : {4, 16}) catalog.offer(CudaLookback{.items = items});
  catalog.offer(CudaLookback{.lists = true});
}

}  // namespace accy::gathering
