// CUDA's candidates. Their models count the instructions that a thread spends.
#include "families/common/cuda_effort.hpp"
#include "families/reduce/problem.hpp"

namespace accy::reducing {
namespace {

constexpr Index kBlockWarps = CudaEffort::kThreads / kWarpThreads;
constexpr Index kLoadsInFlight = 4;
// Enough to fill any device. It is not taken from the device, which must not decide the bits.
constexpr Index kWantedBlocks = 1024;

double combine_instructions(const Shape& shape) { return 1 + shape.combiner.combine.cost(); }

// A split reduction's first pass writes each total's parts side by side, and the second joins them.
struct Passes {
  Passes(const Shape& shape, Index parts, BufferRef partials) : first(shape), second(shape) {
    Dims strides = Layout::row_major(DType::u8, shape.kept.sizes).strides;
    for (Index& stride : strides) stride *= parts;
    first.out = second.x = partials;
    first.out_type = second.in_type = shape.accumulator();
    first.writes_partials = second.reads_partials = shape.combiner.is_float_product();
    first.kept.strides[Shape::kOut] = second.kept.strides[Shape::kX] = strides;
    second.reduced = {{parts}, {{1}}};
    second.alignment = 1;
  }

  Shape first;
  Shape second;
};

// Each total goes to `teams` teams of `lanes` lanes, or with `split` to several blocks of them.
struct CudaRows {
  Index lanes = kWarpThreads;
  Index teams = 1;
  bool split = false;

  std::string name() const {
    if (teams > 1) return split ? "block_split" : "block";
    return lanes == kWarpThreads ? "warp" : formatted("lanes_{}", lanes);
  }

  static Index width(const Shape& shape) {
    return shape.has_contiguous_runs() && !shape.reads_partials ? 16 / bytes_of(shape.in_type) : 1;
  }
  static Index packs(const Shape& shape) { return shape.reduced.in_packs(width(shape)).count(); }
  // In packs, for all the teams together.
  Parts parts(const Shape& shape) const {
    return Parts::of(packs(shape), split ? ceil_div(kWantedBlocks, shape.outputs()) : 1,
                     lanes * teams * (split ? kLoadsInFlight : 1));
  }

  std::string unfit(const Shape& shape) const {
    if (shape.length() <= 1) return "needs several elements in a total";
    if (split && parts(shape).count == 1) return "needs few totals, and long ones";
    return shape.unfit_to_regroup();
  }

  CudaEffort effort(const Shape& shape, Parts cuts) const {
    const double rounds = waves(cuts.span, lanes * teams * kLoadsInFlight);
    const double meeting = (lanes == kWarpThreads ? 5 : 2) * (1 + combine_instructions(shape));
    const double per_pack =
        double(width(shape)) * (combine_instructions(shape) + (shape.aligned() ? 0 : 3)) +
        25 * (shape.reduced.rank() - 1) + 8 + (shape.combiner.commutative() ? 0 : meeting);
    return {.blocks = ceil_div(shape.outputs() * cuts.count * lanes * teams, CudaEffort::kThreads),
            .bytes = shape.traffic_along(kCudaSectorBytes),
            .instructions = 40 + meeting + rounds * kLoadsInFlight * per_pack,
            .round_trips = rounds};
  }

  Launch launch(const Shape& shape, Parts cuts) const {
    return shape.kernel("reduce/kernels/cuda_rows.cu")
        .constant("kThreads", CudaEffort::kThreads)
        .constant("kLanes", lanes)
        .constant("kTeams", teams)
        .constant("kUnroll", kLoadsInFlight)
        .constant("kWidth", width(shape))
        .flag("kAligned", width(shape) == 1 || shape.aligned())
        .index("parts", cuts.count)
        .index("span", cuts.span / teams)
        .index("run", shape.run())
        .padded_walk("packs", shape.reduced.in_packs(width(shape)))
        .padded_walk("outputs", shape.kept)
        .launch(effort(shape, cuts).geometry());
  }
};

// Neighbouring threads take neighbouring totals, and `teams` threads share the length of each.
struct CudaColumns {
  Index teams = 1;
  bool split = false;

  std::string name() const { return formatted("columns_{}{}", teams, split ? "_split" : ""); }

  // At most 32 bytes of totals in a thread.
  static Index width(const Shape& shape) {
    const Index most = std::min(16 / bytes_of(shape.in_type), 32 / bytes_of(shape.accumulator()));
    const bool whole = shape.has_contiguous_columns() && shape.columns() % most == 0;
    return whole && shape.aligned() ? most : 1;
  }
  // In rows, for all the teams together. Alignment has no say in it.
  Parts parts(const Shape& shape) const {
    const Index per_block = 16 / bytes_of(shape.in_type) * CudaEffort::kThreads / teams;
    const Index wanted = ceil_div(kWantedBlocks * per_block, shape.outputs());
    return Parts::of(shape.length(), split ? wanted : 1, teams * (split ? 2 * kLoadsInFlight : 1));
  }

  std::string unfit(const Shape& shape) const {
    if (teams > 1 && shape.length() <= 1) return "needs several elements in a total";
    if (split && parts(shape).count == 1) return "needs few totals, and long ones";
    return teams > 1 ? shape.unfit_to_regroup() : "";
  }

  CudaEffort effort(const Shape& shape, Parts cuts) const {
    const double rounds = waves(cuts.span, teams * kLoadsInFlight);
    const double per_row =
        double(width(shape)) * combine_instructions(shape) + 25 * (shape.reduced.rank() - 1) + 6;
    const Index threads = shape.outputs() / width(shape) * cuts.count * teams;
    return {.blocks = ceil_div(threads, CudaEffort::kThreads),
            .bytes = shape.traffic_across(kCudaSectorBytes),
            .instructions = 40 + (rounds * kLoadsInFlight + double(teams)) * per_row,
            .round_trips = rounds};
  }

  Launch launch(const Shape& shape, Parts cuts) const {
    Walk packs = shape.kept.in_packs(width(shape));
    packs.strides.pop_back();
    return shape.kernel("reduce/kernels/cuda_columns.cu")
        .constant("kThreads", CudaEffort::kThreads)
        .constant("kTeams", teams)
        .constant("kUnroll", kLoadsInFlight)
        .constant("kWidth", width(shape))
        .index("parts", cuts.count)
        .index("span", cuts.span / teams)
        .index("out_column", shape.column_step(Shape::kOut))
        .padded_walk("rows", shape.reduced)
        .padded_walk("packs", packs)
        .launch(effort(shape, cuts).geometry());
  }
};

// One launch, and a second if the first left parts to join.
template <class Method>
struct CudaPasses : Method {
  static CudaRows joiner(Index parts) {
    return parts > 1024 ? CudaRows{.teams = kBlockWarps}
                        : CudaRows{.lanes = parts > 64 ? kWarpThreads : 4};
  }

  double predict(const Shape& shape) const {
    const Parts cuts = this->parts(shape);
    const double first = this->effort(shape, cuts).ns(shape.device);
    if (cuts.count == 1) return first;
    const Shape second = Passes(shape, cuts.count, {}).second;
    const CudaRows rows = joiner(cuts.count);
    return first + rows.effort(second, rows.parts(second)).ns(shape.device);
  }

  Program lower(const Shape& shape) const {
    const Parts cuts = this->parts(shape);
    if (cuts.count == 1) return {{this->launch(shape, cuts)}};
    Program program;
    const Index words = shape.combiner.is_float_product() ? 2 : 1;
    const Index bytes = shape.outputs() * cuts.count * words * bytes_of(shape.accumulator());
    const Passes passes(shape, cuts.count, program.scratch(bytes));
    const CudaRows rows = joiner(cuts.count);
    program.steps = {this->launch(passes.first, cuts),
                     rows.launch(passes.second, rows.parts(passes.second))};
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  using Rows = CudaPasses<CudaRows>;
  using Columns = CudaPasses<CudaColumns>;
  for (const Index lanes : {4, kWarpThreads}) catalog.offer(Rows{{.lanes = lanes}});
  for (const bool split : {false, true}) {
    catalog.offer(Rows{{.teams = kBlockWarps, .split = split}});
    catalog.offer(Columns{{.teams = kBlockWarps, .split = split}});
  }
  catalog.offer(Columns{});
}

}  // namespace accy::reducing
