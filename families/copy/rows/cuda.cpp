// CUDA's candidates for a Map with reductions.
#include <bit>

#include "families/common/cuda_effort.hpp"
#include "families/common/parts.hpp"
#include "families/copy/rows/problem.hpp"

namespace accy::copying::rows {
namespace {

// The registers that a thread may give to the elements of a round.
constexpr Index kMostHeldWords = 64;
constexpr Index kMostHeldElements = 32;  // which is also the most that a sum adds in a chain
// Enough to fill any device. It is not taken from the device, which must not decide the bits.
constexpr Index kWantedBlocks = 1024;
// Every team of a later launch reads all its row's parts.
constexpr Index kMostPartsOfMember = 32;

// A thread's instructions, beside the expression's.
constexpr double kRowInstructions = 40;
constexpr double kPackInstructions = 6;
constexpr double kStridedInstructions = 4;  // for an element that is loaded or stored alone

// `team` threads share each row, or with `split` each part of one.
struct CudaTeams {
  Index team = 1;
  bool across = false;
  bool split = false;

  std::string name() const {
    if (team == 1) return "rows_general";
    return formatted("{}_{}{}", across ? "across" : "along", team, split ? "_split" : "");
  }

  Index threads() const { return std::max<Index>(team, CudaEffort::kThreads); }

  // Up to 16 bytes of the widest tensor that changes along the rows.
  Index width(const Shape& shape) const {
    Index widest = 2;
    bool contiguous = false;
    for (int t = 0; t <= shape.out(); ++t) {
      if (shape.is_position(t) || shape.steps[t] == 0) continue;
      widest = std::max(widest, bytes_of(shape.types[t]));
      contiguous = contiguous || shape.steps[t] == 1;
    }
    return contiguous && !across && team > 1 ? 16 / widest : 1;
  }
  Reading reading(const Shape& shape, int tensor) const {
    if (shape.steps[tensor] == 0) return Reading::broadcast;
    if (shape.steps[tensor] != 1 || shape.is_position(tensor)) return Reading::strided;
    return shape.alignments[tensor] >= width(shape) ? Reading::forward : Reading::unaligned;
  }

  // What one problem's cost and launches both follow from.
  struct Rounds {
    Schedule schedule;
    bool held;     // in registers
    Index unroll;  // the packs of a round
    Parts parts;
  };

  // The registers that a pack takes in the busiest pass.
  Index pack_words(const Shape& shape, const Schedule& schedule) const {
    const Passes& passes = *schedule.passes;
    Index most = 0;
    for (int pass = 0; pass < passes.count(); ++pass) {
      Index bytes = 0;
      for (const int input : schedule.inputs_of(pass)) {
        if (shape.steps[input] == 0) continue;
        bytes += round_up(width(shape) * bytes_of(shape.types[input]), 4);
      }
      for (const Passes::Formula& kept : passes.kept) {
        if (kept.pass >= pass) continue;
        bytes += width(shape) * round_up(bytes_of(kept.expression.result_type()), 4);
      }
      most = std::max(most, bytes / 4);
    }
    // The compiler holds the offset of each element that is not contiguous.
    for (int t = 0; t <= shape.out(); ++t) {
      if (reading(shape, t) == Reading::strided) most += 2 * width(shape);
    }
    return std::max<Index>(most, 1);
  }

  Rounds rounds(const Shape& shape) const {
    const auto schedule = [&](bool keep) {
      return Schedule(
          shape, [&](int input) { return reading(shape, input); },
          [](Reading /*how*/) { return Passes::kLeastKeptCost; }, keep);
    };
    const Index pack = width(shape);
    const auto most_packs = [&](const Schedule& chosen, Index most_elements) {
      // A long expression is not worth repeating.
      const bool costly = std::ranges::max(chosen.passes->costs) > 200;
      return std::min(kMostHeldWords / pack_words(shape, chosen),
                      costly ? 1 : most_elements / pack);
    };
    Schedule keeping = schedule(true);
    const auto packs = Index(std::bit_ceil(std::uint64_t(ceil_div(shape.length, team * pack))));
    // The largest blocks have half the registers for each thread.
    if (!split &&
        packs <= most_packs(keeping, kMostHeldElements * CudaEffort::kThreads / threads())) {
      return {std::move(keeping), true, packs, {shape.length, 1}};
    }
    Schedule rereading = schedule(false);
    // Alignment has no say in this, since a round is settled as one.
    const Index unroll = std::clamp<Index>(most_packs(rereading, kMostHeldElements / 2), 1, 4);
    const Index wanted = std::min(ceil_div(kWantedBlocks * threads() / team, shape.rows()),
                                  kMostPartsOfMember * team);
    return {std::move(rereading), false, unroll,
            Parts::of(shape.length, split ? wanted : 1, team * unroll * pack)};
  }

  std::string unfit(const Shape& shape) const {
    return split && rounds(shape).parts.count == 1 ? "needs few rows, and long ones" : "";
  }

  // For the launch of the passes from `first` to before `end`.
  CudaEffort effort(const Shape& shape, const Rounds& plan, int first, int end) const {
    const Passes& passes = *plan.schedule.passes;
    const Index pack = width(shape);
    const Dims steps = across || team == 1 ? shape.neighbour_steps() : shape.steps;
    const bool one_part = shape.uniform && first == passes.result.pass;
    CudaEffort work{
        .blocks = ceil_div(shape.rows() * (one_part ? 1 : plan.parts.count) * team, threads()),
        .threads = int(threads()),
        .registers = int(32 + plan.unroll * pack_words(shape, plan.schedule)),
        .instructions = kRowInstructions,
        .round_trips = split ? first : 0.0};
    std::vector<bool> cached(shape.types.size());
    const Index resident_rows = shape.device.units * 2048 / team;
    const bool fits_cache = double(shape.length) * double(resident_rows) * 4 <
                            double(shape.device.last_level_cache_bytes);
    for (int pass = first; pass < end; ++pass) {
      const bool last = pass == passes.result.pass;
      const double turns =
          last && shape.uniform ? 0 : waves(plan.parts.span, team * plan.unroll * pack);
      std::vector<int> moved = plan.schedule.inputs_of(pass);
      work.round_trips += moved.empty() ? 0 : turns;
      if (last) moved.push_back(shape.out());
      double per_pack = double(pack) * (passes.costs[pass] + 1);
      for (const int t : moved) {
        const bool whole = reading(shape, t) == Reading::forward;
        per_pack += kPackInstructions + (whole ? 0 : kStridedInstructions * double(pack));
        const double bytes = shape.traffic(t, steps, kCudaSectorBytes);
        if (cached[t]) work.cache_traffic += bytes / double(work.blocks);
        if (!cached[t]) work.bytes += bytes;
        cached[t] = fits_cache;
      }
      work.instructions += turns * double(plan.unroll) * per_pack;
      if (!last) work.exchanges += across ? 1 : std::bit_width(std::uint64_t(team));
    }
    work.instructions += 3 * work.exchanges;
    return work;
  }

  double predict(const Shape& shape) const {
    const Rounds plan = rounds(shape);
    const int count = plan.schedule.passes->count();
    if (!split) return effort(shape, plan, 0, count).ns(shape.device);
    double ns = 0;
    for (int pass = 0; pass < count; ++pass)
      ns += effort(shape, plan, pass, pass + 1).ns(shape.device);
    return ns;
  }

  Program lower(const Shape& shape) const {
    const Rounds plan = rounds(shape);
    const Passes& passes = *plan.schedule.passes;
    Program program;
    const Index total_bytes = shape.rows() * plan.parts.count * 16;
    const BufferRef workspace = split && !passes.totals.empty()
                                    ? program.scratch(total_bytes * std::ssize(passes.totals))
                                    : std::get<BufferRef>(shape.starts.back());
    Walk row;
    row.append(shape.length, shape.steps);
    for (int pass = 0; pass < (split ? passes.count() : 1); ++pass) {
      const bool one_part = shape.uniform && pass == passes.result.pass;
      program.steps.emplace_back(
          plan.schedule.kernel(shape, "copy/kernels/cuda/teams.cu")
              .constant("kThreads", threads())
              .constant("kTeam", team)
              .constant("kWidth", width(shape))
              .constant("kUnroll", plan.unroll)
              .constant("kSplitPass", split ? pass : -1)
              .flag("kAcross", across)
              .flag("kHeld", plan.held)
              .flag("kOutPacked", reading(shape, shape.out()) == Reading::forward)
              .pointer("workspace", "u8", workspace)
              .index("total_bytes", total_bytes)
              .index("parts", plan.parts.count)
              .index("launched_parts", one_part ? 1 : plan.parts.count)
              .index("span", plan.parts.span)
              .walk("row", row)
              .padded_walk("rows", shape.walk)
              .launch(effort(shape, plan, pass, split ? pass + 1 : passes.count()).geometry()));
    }
    return program;
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const Index team : {4, 32, 128, 512}) catalog.offer(CudaTeams{team});
  catalog.offer(CudaTeams{.team = 256, .split = true});
  for (const bool split : {false, true}) {
    catalog.offer(CudaTeams{.team = 8, .across = true, .split = split});
  }
  catalog.offer(CudaTeams{});
}

}  // namespace accy::copying::rows
