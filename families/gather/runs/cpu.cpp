// The CPU's candidate for RunLengthEncode.
#include "families/common/cpu_effort.hpp"
#include "families/gather/runs/problem.hpp"

namespace accy::gathering {
namespace {

struct CpuRuns {
  static constexpr Index kWordBits = 64;

  static std::string name() { return "general"; }
  static std::string unfit(const RunsShape& /*shape*/) { return ""; }

  static Index words(const RunsShape& shape) { return ceil_div(shape.length(), kWordBits); }

  static CpuEffort effort(const RunsShape& shape) {
    return {.cycles = rates::compact_element_cycles(shape.device) * double(shape.length()),
            .bytes = shape.traffic(),
            .pieces = std::max<Index>(words(shape), 1),
            .least_shared_ns = kLeastSharedPassNs};
  }
  static double predict(const RunsShape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const RunsShape& shape) {
    const Index tasks = effort(shape).tasks(shape.device);
    Program program;
    const BufferRef heads = program.scratch(words(shape) * kWordBits / 8);
    const BufferRef starts = program.scratch((tasks + 1) * Index{sizeof(Index)});
    program.steps = {shape.kernel("gather/kernels/cpu/runs.cpp")
                         .pointer("heads", "u64", heads)
                         .pointer("starts", "Index", starts)
                         .index("tasks", tasks)
                         .launch()};
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<RunsShape>& catalog) { catalog.offer(CpuRuns{}); }

}  // namespace accy::gathering
