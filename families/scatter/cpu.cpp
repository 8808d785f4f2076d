// The CPU's candidates for Scatter.
#include "families/common/cpu_effort.hpp"
#include "families/scatter/problem.hpp"

namespace accy::scattering {
namespace {

// What kernels/cpu/rows.hpp needs.
KernelBuilder row_kernel(const Shape& shape, std::string_view file) {
  const int last = shape.slice.rank() - 1;
  KernelBuilder kernel = shape.kernel(file);
  kernel.flag("kRows", shape.has_rows())
      .index("columns", shape.columns())
      .index("value_column", shape.slice.strides[0][last])
      .index("out_column", shape.slice.strides[1][last])
      .padded_walk("planes", shape.planes());
  return kernel;
}

// To join one row of values to a row of cells, among `rows` such rows.
double row_cycles(const Shape& shape, Index cell_bytes, Index rows) {
  const DeviceInfo& device = shape.device;
  const auto row_bytes = double(shape.columns() * cell_bytes);
  const double join = shape.combiner ? std::max(1.0, shape.combiner->combine.cost()) : 1;
  const double work = shape.has_rows() ? rates::scatter_row_cycles(device) +
                                             join * row_bytes / device.cpu.vector_bytes
                                       : rates::scatter_element_cycles(device) + join;
  const auto missed = [&](Index cache) {
    return 1 - std::min(1.0, double(cache) / (row_bytes * double(rows)));
  };
  // The list, and other cores, take most of the last cache.
  const double misses = missed(device.cpu.l2_bytes) + 2 * missed(device.last_level_cache_bytes / 4);
  return work + misses * rates::scatter_miss_cycles(device);
}

// Joins each row of values to out at once, in order.
struct CpuDirect {
  // A plain sum of so few terms is accurate enough. It is kChain of carry.hpp.
  static constexpr Index kMostFloatTerms = 64;
  // So that two threads seldom share a cache line.
  static constexpr Index kOwnedBytes = 1024;

  static std::string name() { return "direct"; }

  static std::string unfit(const Shape& shape) {
    if (shape.count > 1 && shape.accumulator() != shape.out_type) {
      return formatted("needs an out of the accumulator's type, {}", shape.accumulator());
    }
    if (shape.is_float_sum() && shape.count > kMostFloatTerms) {
      return formatted("needs at most {} indices for a floating sum", kMostFloatTerms);
    }
    return "";
  }

  static double cycles_per_row(const Shape& shape) {
    return row_cycles(shape, bytes_of(shape.out_type), shape.keys);
  }
  // Each owner of a part of a plane reads every index, which only costly rows repay.
  static Index most_owners(const Shape& shape) {
    const double worthwhile = cycles_per_row(shape) / rates::scatter_owner_cycles(shape.device);
    return std::clamp<Index>(Index(worthwhile), 1, std::max<Index>(shape.count, 1));
  }

  static CpuEffort effort(const Shape& shape) {
    const Index planes = shape.planes().count();
    return {.cycles = double(planes * shape.count) * cycles_per_row(shape),
            .bytes = shape.list_bytes() + double(shape.count * bytes_of(shape.index_type)) +
                     2 * shape.scattered_bytes(shape.out_type, kCacheLineBytes),
            .pieces = planes * most_owners(shape),
            .least_shared_ns = kLeastSharedPassNs};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    if (shape.count == 0) return {};
    const auto wanted = ceil_div(effort(shape).threads(shape.device), shape.planes().count());
    const Index row_bytes = shape.columns() * bytes_of(shape.out_type);
    return {{row_kernel(shape, "scatter/kernels/cpu/direct.cpp")
                 .index("tasks", effort(shape).tasks(shape.device))
                 .index("owners", Index(std::bit_floor(std::uint64_t(wanted))))
                 .index("owned_shift", std::bit_width(std::uint64_t(kOwnedBytes / row_bytes)))
                 .launch()}};
  }
};

// Totals the values in a private table with a cell for each element of out, and then joins that to
// out. With `split`, each thread has a part of the list and a table of its own.
struct CpuTable {
  // With more keys than that for each index, the table would cost more than the list.
  static constexpr Index kMostKeysPerIndex = 8;

  // In a cache line of kernels/cpu/cells.hpp's PackedTable.
  static constexpr Index kPackedKeys = 7;

  bool packed = false;
  bool split = false;

  std::string name() const {
    return formatted("table{}{}", packed ? "_packed" : "", split ? "_split" : "");
  }
  bool reproducible(const Shape& shape) const { return !split || !shape.is_float_sum(); }

  std::string unfit(const Shape& shape) const {
    if (!shape.is_float_sum() && !(shape.combiner && shape.combiner->exact())) {
      return "needs a sum, min, max or integer product";
    }
    if (packed && (!shape.is_float_sum() || shape.accumulator() != DType::f64 || shape.has_rows() ||
                   shape.keys > Index{1} << 30)) {
      return "needs sums in f64 of single elements, by at most 2^30 keys";
    }
    if (shape.keys > kMostKeysPerIndex * shape.count) {
      return formatted("needs at most {} slices of out for each index", kMostKeysPerIndex);
    }
    return "";
  }

  // A floating sum has twice the digits.
  static Index cell_bytes(const Shape& shape) {
    return bytes_of(shape.accumulator()) * (shape.is_float_sum() ? 2 : 1);
  }
  // Those that are in use for a key of one element.
  Index hot_bytes(const Shape& shape) const {
    return packed ? kCacheLineBytes / kPackedKeys : cell_bytes(shape);
  }
  // Of one plane. Only split ones are kept apart, since a thread takes the others in long runs.
  Index table_bytes(const Shape& shape) const {
    const Index lines = packed ? ceil_div(shape.keys, kPackedKeys) : 0;
    const Index bytes = lines * kCacheLineBytes + shape.keys * shape.columns() * cell_bytes(shape);
    return round_up(bytes, split ? 2 * kCacheLineBytes : packed ? kCacheLineBytes : 1);
  }

  CpuEffort effort(const Shape& shape, Index parts) const {
    const Index planes = shape.planes().count();
    const double cells = double(parts * shape.keys) * double(shape.slice.count());
    const double row = row_cycles(shape, hot_bytes(shape), shape.keys) +
                       (packed ? rates::scatter_element_cycles(shape.device) : 0);
    return {.cycles = double(planes * shape.count) * row +
                      cells * rates::scatter_cell_cycles(shape.device),
            .bytes = shape.list_bytes() + 2 * cells * double(hot_bytes(shape)),
            .pieces = planes * parts,
            .least_shared_ns = kLeastSharedPassNs};
  }
  // At least two, so that the candidates differ on every machine.
  Index parts(const Shape& shape) const {
    if (!split) return 1;
    Index best = 2;
    for (Index parts = 3; parts <= shape.device.units; ++parts) {
      if (effort(shape, parts).ns(shape.device) < effort(shape, best).ns(shape.device))
        best = parts;
    }
    return best;
  }
  double predict(const Shape& shape) const { return effort(shape, parts(shape)).ns(shape.device); }

  Program lower(const Shape& shape) const {
    const Index cuts = parts(shape);
    Program program;
    const BufferRef tables = program.scratch(cuts * shape.planes().count() * table_bytes(shape));
    program.steps.emplace_back(
        row_kernel(shape, "scatter/kernels/cpu/table.cpp")
            .flag("kPacked", packed)
            .pointer("tables", "u8", tables)
            .index("table_bytes", table_bytes(shape))
            .index("parts", cuts)
            .index("tasks", effort(shape, cuts).tasks(shape.device))
            .index("prefetches", table_bytes(shape) > shape.device.cpu.l2_bytes / 2)
            .launch());
    return program;
  }
};

// Sorts the keys, and then totals each run of equal ones.
struct CpuSorted {
  static std::string name() { return "sorted"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  static CpuEffort sorting(const Shape& shape) {
    return {.cycles = rates::scatter_sort_call_cycles(shape.device) +
                      rates::scatter_sort_key_cycles(shape.device) * double(shape.count),
            .least_shared_ns = kLeastSharedPassNs};
  }
  static CpuEffort totalling(const Shape& shape) {
    const Index rows = shape.planes().count() * shape.count;
    const Index bytes = bytes_of(shape.accumulator()) * (shape.is_float_sum() ? 2 : 1);
    return {
        .cycles = double(rows) *
                  (row_cycles(shape, bytes, shape.count) + rates::scatter_run_cycles(shape.device)),
        .bytes = shape.list_bytes() + 2 * shape.scattered_bytes(shape.out_type, kCacheLineBytes),
        .pieces = std::max<Index>(rows, 1),
        .least_shared_ns = kLeastSharedPassNs};
  }
  static double predict(const Shape& shape) {
    return sorting(shape).ns(shape.device) + totalling(shape).ns(shape.device);
  }

  static Program lower(const Shape& shape) {
    if (shape.count == 0) return {};
    Program program;
    const SortedKeys sorted(shape, program);
    KernelBuilder keys = shape.index_kernel("scatter/kernels/cpu/keys.cpp");
    KernelBuilder runs = row_kernel(shape, "scatter/kernels/cpu/runs.cpp");
    program.steps = {
        sorted.add_to(keys).index("tasks", sorting(shape).tasks(shape.device)).launch(),
        sorted.sort(),
        sorted.add_to(runs).index("tasks", totalling(shape).tasks(shape.device)).launch()};
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuDirect{});
  for (const bool packed : {false, true}) {
    for (const bool split : {false, true}) catalog.offer(CpuTable{packed, split});
  }
  catalog.offer(CpuSorted{});
}

}  // namespace accy::scattering
