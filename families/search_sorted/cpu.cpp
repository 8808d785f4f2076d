// The CPU's candidates for SearchSorted.
#include <bit>
#include <cmath>

#include "families/common/cpu_effort.hpp"
#include "families/search_sorted/problem.hpp"

namespace accy::searching {
namespace {

// What kernels/cpu_queries.hpp needs.
KernelBuilder cpu_kernel(const Shape& shape, std::string_view file, Index tasks) {
  const Walk& queries = shape.queries;
  const int last = queries.rank() - 1;
  KernelBuilder kernel = shape.kernel(file);
  kernel.padded_walk("lines", queries.without(last))
      .walk("line", queries.pick(std::array{last}))
      .index("tasks", tasks);
  return kernel;
}

// Of the probes that halve a row, those that go beyond what the L2 cache keeps.
double far_probes(const Shape& shape) {
  const auto bytes = double(shape.length * bytes_of(shape.sorted.dtype));
  return std::log2(std::max(1.0, bytes / double(shape.device.cpu.l2_bytes)));
}

Index code_bytes(const Shape& shape) { return std::max<Index>(bytes_of(shape.compared), 4); }

struct CpuHeap {
  static constexpr Index kMostKeys = 1 << 16;

  static std::string name() { return "heap"; }
  static std::string unfit(const Shape& shape) {
    return shape.length < kMostKeys ? "" : formatted("needs rows of under {} keys", kMostKeys);
  }

  static Index codes(const Shape& shape) { return shape.rows.count() << shape.depth(); }

  static CpuEffort effort(const Shape& shape) {
    const DeviceInfo& device = shape.device;
    // A probe is half the instructions of a binary search's, but for those that miss the L1 cache.
    const auto bytes = double(code_bytes(shape) << shape.depth());
    const double misses = std::log2(std::max(1.0, bytes / double(device.cpu.l1_bytes)));
    const double query = (shape.depth() / 2.0 + misses) * rates::search_probe_cycles(device);
    return {.cycles = double(shape.count()) * (rates::search_query_cycles(device) + query) +
                      double(codes(shape)) * rates::search_node_cycles(device),
            .bytes = shape.query_bytes()};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    Program program;
    const BufferRef trees = program.scratch(codes(shape) * code_bytes(shape));
    program.steps.emplace_back(
        cpu_kernel(shape, "search_sorted/kernels/cpu_heap.cpp", effort(shape).tasks(shape.device))
            .pointer("trees", "void", trees)
            .index("depth", shape.depth())
            .launch());
    return program;
  }
};

struct CpuTree {
  static std::string name() { return "tree"; }

  // The codes in a cache line.
  static Index node_keys(const Shape& shape) { return kCacheLineBytes / code_bytes(shape); }

  static std::string unfit(const Shape& shape) {
    if (shape.step != 1) return "needs contiguous rows of sorted";
    if (shape.length < node_keys(shape)) return "needs rows that fill a node";
    return "";
  }

  static CpuEffort effort(const Shape& shape) {
    const DeviceInfo& device = shape.device;
    const double probes_in_node = std::log2(double(node_keys(shape)));
    // One key past a full tree costs a whole level.
    const double levels = std::ceil(std::log2(double(shape.length)) / probes_in_node);
    const double query =
        levels * rates::search_node_cycles(device) +
        far_probes(shape) / probes_in_node * rates::search_far_probe_cycles(device);
    const auto keys = double(shape.rows.count() * shape.length);
    return {.cycles = double(shape.count()) * (rates::search_query_cycles(device) + query) +
                      keys / double(node_keys(shape)) * rates::search_node_cycles(device),
            .bytes = shape.query_bytes() + keys * double(bytes_of(shape.sorted.dtype))};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    const Index width = node_keys(shape);
    Index nodes = 0;
    for (Index below = ceil_div(shape.length, width); below > 1; below = ceil_div(below, width)) {
      nodes += ceil_div(below, width);
    }
    Program program;
    const BufferRef trees = program.scratch(shape.rows.count() * nodes * kCacheLineBytes);
    program.steps.emplace_back(
        cpu_kernel(shape, "search_sorted/kernels/cpu_tree.cpp", effort(shape).tasks(shape.device))
            .pointer("trees", "void", trees)
            .index("nodes", nodes)
            .launch());
    return program;
  }
};

struct CpuBinary {
  static std::string name() { return "binary"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  // The first levels have few keys, which would stay in the L1 cache. But keys that are whole pages
  // apart, as in a row of a power of two, share one set, whose ways hold only three levels.
  static int crowded_probes(const Shape& shape) {
    constexpr int kPageBits = 12;
    constexpr int kLevelsInASet = 3;
    const auto bytes = std::uint64_t(shape.length * shape.step * bytes_of(shape.sorted.dtype));
    const int levels = bytes == 0 ? 0 : std::countr_zero(bytes) - kPageBits;
    return std::max(0, std::min(levels, shape.depth()) - kLevelsInASet);
  }

  static CpuEffort effort(const Shape& shape) {
    const DeviceInfo& device = shape.device;
    const double probe = rates::search_probe_cycles(device) * (is_floating(shape.compared) ? 2 : 1);
    const double query = rates::search_query_cycles(device) + shape.depth() * probe +
                         crowded_probes(shape) * rates::search_crowded_probe_cycles(device) +
                         far_probes(shape) * rates::search_far_probe_cycles(device);
    return {.cycles = double(shape.count()) * query, .bytes = shape.query_bytes()};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    const Index tasks = effort(shape).tasks(shape.device);
    return {{cpu_kernel(shape, "search_sorted/kernels/cpu_binary.cpp", tasks).launch()}};
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuHeap{});
  catalog.offer(CpuTree{});
  catalog.offer(CpuBinary{});
}

}  // namespace accy::searching
