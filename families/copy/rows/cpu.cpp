// The CPU's candidates for a Map with reductions.
#include "families/common/cpu_effort.hpp"
#include "families/common/parts.hpp"
#include "families/copy/rows/problem.hpp"

namespace accy::copying::rows {
namespace {

// These decide kernels' sources or the cuts of sums, so they are not the device's.
constexpr Index kStackBytes = 16 << 10;    // for kept values, and again for totals
constexpr Index kMostKeptBytes = 1 << 20;  // of a block; more would not stay in a cache
constexpr Index kWantedItems = 64;         // pieces of work enough for any machine's threads
constexpr Index kLeastPartElements = 8192;
constexpr Index kMostPartElements = 1 << 20;  // so that threads end together
constexpr Index kPageSteps = 64;              // kChain of kernels/carry.hpp

enum class Lanes {
  along,   // a row
  across,  // neighbouring rows
  none,    // one element at a time
};

struct CpuBlocks {
  Lanes lanes = Lanes::none;
  bool split = false;
  bool stream = false;

  bool across() const { return lanes == Lanes::across; }

  std::string name() const {
    if (lanes == Lanes::none) return "rows_general";
    return formatted("{}{}", across() ? "across" : "along",
                     split    ? "_split"
                     : stream ? "_stream"
                              : "");
  }

  // The bytes of the widest lane.
  static Index widest(const Shape& shape) {
    Index bytes = bytes_of(shape.formula.working_type());
    for (const DType dtype : shape.types) bytes = std::max(bytes, bytes_of(part_type(dtype)));
    return bytes;
  }
  // Across many rows a vector takes two registers, so that one hides the other's latency.
  Index registers(const Shape& shape) const {
    return across() && shape.neighbours() * widest(shape) >= 8 * shape.device.cpu.vector_bytes ? 2
                                                                                               : 1;
  }
  Index width(const Shape& shape) const {
    if (lanes == Lanes::none) return 1;
    return registers(shape) * shape.device.cpu.vector_bytes / widest(shape);
  }
  Dims lane_steps(const Shape& shape) const {
    return across() ? shape.neighbour_steps() : shape.steps;
  }

  // What one problem's cost and launch both follow from.
  struct Blocking {
    Schedule schedule;
    Index most_slots;  // of any block of this kernel
    Index rows;        // of a block
    Walk blocks;
    Parts parts;
  };

  Schedule schedule(const Shape& shape, bool keep) const {
    const Dims steps = lane_steps(shape);
    const auto read = [&](int input) {
      if (lanes == Lanes::none || std::abs(steps[input]) > 1) return Reading::strided;
      return steps[input] == 0  ? Reading::broadcast
             : steps[input] > 0 ? Reading::forward
                                : Reading::backward;
    };
    const auto cost = [&](Reading reading) {
      return reading == Reading::strided && lanes != Lanes::none ? Passes::kLeastKeptCost : 1;
    };
    return {shape, read, cost, keep};
  }

  // The bytes of a lane of the widest of them.
  static Index lane_bytes(const Passes& passes) {
    Index bytes = 4;
    const auto note = [&](const Passes::Formula& formula) {
      bytes = std::max(bytes, bytes_of(formula.expression.result_type()));
    };
    for (const Passes::Total& total : passes.totals) note(total.term);
    std::ranges::for_each(passes.kept, note);
    return bytes;
  }
  Index slot_lanes(const Shape& shape) const { return across() ? width(shape) : 1; }
  Index slot_bytes(const Shape& shape, const Passes& passes) const {
    return std::max<Index>(std::ssize(passes.totals), 1) * slot_lanes(shape) * lane_bytes(passes);
  }
  // From one slot's kept values to the next's, in elements.
  Index kept_pitch(const Shape& shape) const {
    return round_up(shape.length * slot_lanes(shape), 16);
  }

  // A block should stay in the first cache. But where its rows cross memory, it needs runs that are
  // long enough for the prefetchers.
  Index wanted_rows(const Shape& shape) const {
    const Index cached = 4096 / widest(shape) / std::max<Index>(shape.length, 1);
    if (!across()) return split ? 1 : cached;
    bool runs = false;
    for (int t = 0; t <= shape.out(); ++t) {
      runs = runs || (shape.neighbour_steps()[t] == 1 && std::abs(shape.steps[t]) > 1);
    }
    return runs ? std::max(32 * cached, (split ? 4096 : 1024) / widest(shape)) : cached;
  }

  Blocking blocking(const Shape& shape) const {
    Schedule chosen = schedule(shape, !split);
    const Passes& passes = *chosen.passes;
    const Index most_slots =
        std::clamp<Index>(kStackBytes / slot_bytes(shape, passes), 1, across() ? 64 : 16);
    const Index lanes_in_slot = slot_lanes(shape);
    const Index wanted = std::min(wanted_rows(shape), shape.neighbours() + lanes_in_slot - 1);
    const Index slots = std::clamp<Index>(wanted / lanes_in_slot, 1, most_slots);
    if (slots * kept_pitch(shape) >
        kMostKeptBytes / lane_bytes(passes) / std::max<Index>(std::ssize(passes.kept), 1)) {
      chosen = schedule(shape, false);
    }
    const Index rows = slots * lanes_in_slot;
    Walk blocks = shape.walk.in_packs(rows);
    Parts parts{shape.length, 1};
    if (split) {
      parts =
          Parts::of(shape.length,
                    std::max(ceil_div(kWantedItems, blocks.count()),
                             ceil_div(shape.length, across() ? shape.length : kMostPartElements)),
                    std::max<Index>(kLeastPartElements / rows, 64));
      // The last part takes a remainder that would not fill a vector.
      if (parts.count > 1 && shape.length - (parts.count - 1) * parts.span < width(shape))
        --parts.count;
    }
    return {std::move(chosen), most_slots, rows, std::move(blocks), parts};
  }

  std::string unfit(const Shape& shape) const {
    if (lanes == Lanes::none) return "";
    if (across() && (shape.neighbours() < width(shape) || shape.length == 0)) {
      return formatted("needs {} neighbouring rows that are not empty", width(shape));
    }
    if (!across() && shape.length < width(shape)) {
      return formatted("needs rows of {} elements", width(shape));
    }
    if (stream && shape.steps[shape.out()] != 1) return "needs rows that are contiguous in out";
    return split && blocking(shape).parts.count == 1 ? "needs few rows, and long ones" : "";
  }

  // The vectors that one turn of a pass's loop takes: enough to hide the latency of its totals and
  // functions, while the registers last.
  Index unroll(const Passes& passes, int pass) const {
    if (pass == passes.result.pass) return passes.costs[pass] < 20 ? 2 : 1;
    const Index totals = std::ranges::count(
        passes.totals, pass, [](const Passes::Total& total) { return total.term.pass; });
    if (passes.costs[pass] > 100 || totals > 4) return 1;
    return passes.costs[pass] > 40 || totals > 2 || lanes == Lanes::none ? 2 : 4;
  }

  double pass_cycles(const Shape& shape, const Schedule& schedule, int pass) const {
    const DeviceInfo& device = shape.device;
    const Passes& passes = *schedule.passes;
    const bool last = pass == passes.result.pass;
    const Index length = last && shape.uniform ? 1 : shape.length;
    int strided = last && lane_steps(shape)[shape.out()] != 1 ? 1 : 0;
    for (const int input : schedule.inputs_of(pass)) {
      strided += schedule.readings[input] == Reading::strided ? 1 : 0;
    }
    const double per_register =
        rates::map_operator_cycles(device) * passes.costs[pass] + rates::copy_vector_cycles(device);
    const double per_vector =
        per_register * double(registers(shape)) +
        rates::copy_strided_lane_cycles(device) * double(strided * width(shape));
    if (across()) {
      const double bands = waves(length, 8) * rates::map_band_cycles(device);
      const Index planes = shape.rows() / shape.neighbours();
      const double vectors = waves(shape.neighbours(), width(shape)) * double(planes);
      return vectors * (double(length) * (per_vector + 1) + bands);
    }
    const Rate& ends = !last    ? rates::map_pass_cycles
                       : stream ? rates::copy_streamed_row_cycles
                                : rates::copy_vector_row_cycles;
    return double(shape.rows()) * (waves(length, width(shape)) * per_vector + ends(device));
  }

  CpuEffort effort(const Shape& shape, const Blocking& plan) const {
    const Passes& passes = *plan.schedule.passes;
    // Across the rows, a block uses the whole of each line, if not all at once.
    const Index line = across() ? 16 : kCacheLineBytes;
    Dims steps = lane_steps(shape);
    for (int t = 0; across() && t <= shape.out(); ++t) {
      steps[t] = std::min(std::abs(steps[t]), std::max<Index>(std::abs(shape.steps[t]), 1));
    }
    double cycles = rates::map_block_cycles(shape.device) * double(plan.blocks.count());
    double read = 0;
    for (int input = 0; input < shape.out(); ++input) read += shape.traffic(input, steps, line);
    for (int pass = 0; pass < passes.count(); ++pass) {
      cycles += pass_cycles(shape, plan.schedule, pass);
    }
    const double in_use = split ? read : read / double(plan.blocks.count());
    if (2 * in_use > double(shape.device.last_level_cache_bytes)) {
      read *= passes.count() - (shape.uniform ? 1 : 0);
    }
    // An ordinary store reads its line first.
    const double written =
        shape.traffic(shape.out(), steps, line) * (stream || shape.in_place ? 1 : 2);
    return {.cycles = cycles,
            .bytes = read + written,
            .cacheable = !stream,
            .pieces = plan.blocks.count() * plan.parts.count,
            .least_shared_ns = kLeastSharedPassNs};
  }
  double predict(const Shape& shape) const {
    const Blocking plan = blocking(shape);
    const CpuEffort work = effort(shape, plan);
    // Threads meet after each pass over split rows.
    const double meetings = split ? plan.schedule.passes->result.pass * shape.device.launch_ns : 0;
    const double handicap = lanes == Lanes::none ? rates::copy_scalar_factor(shape.device)
                            : stream             ? rates::copy_stream_factor(shape.device)
                                                 : 1;
    return (work.ns(shape.device) + meetings) * handicap;
  }

  // The constants of kernels/cpu/along.cpp.
  void define_loops(KernelBuilder& kernel, const Shape& shape, const Schedule& schedule) const {
    const Passes& passes = *schedule.passes;
    std::vector<int> prefetched;
    for (int input = 0; input < shape.out(); ++input) {
      if (schedule.readings[input] != Reading::forward || shape.is_position(input)) continue;
      if (shape.neighbour_steps()[input] != 0) prefetched.push_back(input);
    }
    Dims unrolls;
    int costliest = 0;
    bool paged = false;
    for (int pass = 0; pass < passes.count(); ++pass) {
      unrolls.push_back(unroll(passes, pass));
      const Index page = kPageSteps * unrolls[pass] * width(shape);
      paged = paged || (pass < passes.result.pass && shape.length > page);
      if (passes.costs[pass] >= passes.costs[costliest]) costliest = pass;
    }
    kernel.code(formatted("constexpr int kUnrolls[] = {{{}}};", joined_integers(unrolls)))
        .code(formatted("using Prefetched = {};", input_list(prefetched)))
        .flag("kPaged", paged)
        .constant("kPrefetchPass", split || prefetched.empty() ? -1 : costliest);
  }

  Program lower(const Shape& shape) const {
    const Blocking plan = blocking(shape);
    const Passes& passes = *plan.schedule.passes;
    const Index items = plan.blocks.count() * plan.parts.count;
    const Index per_task = ceil_div(items, effort(shape, plan).tasks(shape.device));
    const Index tasks = ceil_div(items, per_task);
    const Index slots = plan.rows / slot_lanes(shape);
    const Index kept_bytes =
        passes.kept.empty() ? 0 : slots * kept_pitch(shape) * lane_bytes(passes);
    const Index all_kept_bytes = kept_bytes * std::ssize(passes.kept);
    const Index task_bytes = all_kept_bytes > kStackBytes ? all_kept_bytes : 0;
    const Index bytes = split ? items * slots * slot_bytes(shape, passes) : tasks * task_bytes;

    Program program;
    Walk plane;
    plane.append(shape.neighbours(), shape.neighbour_steps());
    plane.append(shape.length, shape.steps);
    KernelBuilder kernel = plan.schedule.kernel(
        shape, across() ? "copy/kernels/cpu/across.cpp" : "copy/kernels/cpu/along.cpp");
    if (!across()) define_loops(kernel, shape, plan.schedule);
    program.steps = {
        kernel.constant("kWidth", width(shape))
            .constant("kSlots", plan.most_slots)
            .constant("kStackBytes", passes.kept.empty() ? 1 : kStackBytes)
            .flag("kOutContiguous", lanes != Lanes::none && lane_steps(shape)[shape.out()] == 1)
            .flag("kSplit", split)
            .flag("kStream", stream)
            .pointer("workspace", "u8",
                     bytes > 0 ? program.scratch(bytes) : std::get<BufferRef>(shape.starts.back()))
            .index("task_bytes", task_bytes)
            .index("kept_bytes", kept_bytes)
            .index("kept_pitch", kept_pitch(shape))
            .index("block_rows", plan.rows)
            .index("slots", slots)
            .index("parts", plan.parts.count)
            .index("span", plan.parts.span)
            .index("tasks", tasks)
            .index("per_task", per_task)
            .walk("plane", plane)
            .padded_walk("blocks", plan.blocks)
            .launch()};
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  for (const Lanes lanes : {Lanes::along, Lanes::across}) {
    for (const bool split : {false, true}) catalog.offer(CpuBlocks{lanes, split});
  }
  catalog.offer(CpuBlocks{.lanes = Lanes::along, .stream = true});
  catalog.offer(CpuBlocks{});
}

}  // namespace accy::copying::rows
