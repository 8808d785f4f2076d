// The CPU's candidates for Sort and Argsort.
#include <algorithm>
#include <cmath>

#include "families/common/cpu_effort.hpp"
#include "families/sort/problem.hpp"

namespace accy::sort {
namespace {

// The fewest keys of a row that are worth a thread, and the most threads on one row.
constexpr Index kLeastPart = 8192;
constexpr Index kMaxParts = 64;

// How threads share the work: `workers` take batches of rows, and `parts` threads share each row.
struct Schedule {
  Schedule(const Shape& shape, double cycles_per_row, Index row_multiple = 1)
      : row_ns(cycles_ns(shape.device, cycles_per_row)) {
    // From a typical cost, so that a slower candidate cannot win by affording more threads.
    const double typical_cycles = shape.count() * (1 + shape.position_bits() / 2.0);
    threads = useful_threads(shape.device, cycles_ns(shape.device, typical_cycles));
    workers = std::min(threads, ceil_div(shape.rows, row_multiple));
    // With few rows, the threads that finish early help with the last ones.
    if (shape.rows < 4 * threads && shape.rows % threads != 0) {
      parts = std::clamp<Index>(shape.length / kLeastPart, 1, std::min(threads, kMaxParts));
    }
    const Index share = ceil_div(shape.rows, workers);
    batch = round_up(std::min(ceil_div(kLeastPart, shape.length), share), row_multiple);
  }

  // `passes` is how often all the data goes through memory.
  double time_ns(const Shape& shape, double passes) const {
    const Index busy = std::min(threads, workers * parts);
    const double rows_each =
        parts > 1 ? rates::sort_shared_row_factor(shape.device) * double(shape.rows) / double(busy)
                  : waves(shape.rows, workers);
    return roofline_ns(startup_ns(shape.device, busy),
                       passes * cached_traffic_ns(shape.device, shape.pass_bytes(), busy),
                       rows_each * row_ns);
  }

  // A launch with what kernels/cpu/rows.hpp needs.
  KernelBuilder kernel(const Shape& shape, std::string_view file) const {
    KernelBuilder builder = shape.kernel(file);
    builder.constant("kLeastPart", kLeastPart)
        .constant("kMaxParts", kMaxParts)
        .index("workers", workers)
        .index("parts", parts)
        .index("batch", batch);
    return builder;
  }

  // Each worker's row of scratch starts this many elements after the last, on its own cache line.
  static Index pitch(const Shape& shape) { return round_up(shape.length, 64); }
  BufferRef scratch_rows(const Shape& shape, Index element_bytes, Program& program) const {
    return program.scratch(workers * pitch(shape) * element_bytes);
  }

  double row_ns;
  Index threads = 1;
  Index workers = 1;
  Index parts = 1;
  Index batch = 1;
};

// The words of kernels/cpu/words.hpp.
struct WordFormat {
  explicit WordFormat(const Shape& shape)
      : position_bits(shape.stable() ? shape.position_bits() : 0) {
    const Index key_bits = 8 * shape.key_bytes;
    const bool narrow = !shape.stable()
                            ? key_bits <= 32
                            : key_bits + position_bits <= 31 &&
                                  (shape.form != Form::values || shape.value_bytes <= 4);
    bytes = narrow ? 4 : 8;
    code_bits = shape.stable() ? std::min<Index>(key_bits, 62 - position_bits) : key_bits;
    whole_codes = code_bits == key_bits;
    lanes = double(shape.device.cpu.vector_bytes) / double(bytes);
    // Plain 64-bit integers take a comparison and two blends before AVX-512.
    const bool blends = bytes == 8 && !shape.stable() && shape.device.cpu.vector_bytes < 64;
    comparator_cycles = blends ? rates::sort_blending_comparator_cycles(shape.device) : 1;
  }

  void describe(KernelBuilder& kernel) const {
    kernel.type("Word", bytes == 4 ? DType::i32 : DType::i64)
        .flag("kWholeCodes", whole_codes)
        .index("position_bits", position_bits);
  }

  Index position_bits;
  Index bytes;
  Index code_bits;
  bool whole_codes;
  double lanes;
  double comparator_cycles;
};

// To fetch an element from anywhere in a row of that many bytes, with other fetches under way.
double gather_cycles(const DeviceInfo& device, Index row_bytes) {
  if (row_bytes <= device.cpu.l2_bytes) return rates::sort_gather_l2_cycles(device);
  return row_bytes <= device.last_level_cache_bytes / 4
             ? rates::sort_gather_last_cache_cycles(device)
             : rates::sort_gather_memory_cycles(device);
}

// Short rows, one in each vector lane.
struct Lanes {
  Index slots;

  std::string name() const { return formatted("lanes_{}", slots); }

  std::string unfit(const Shape& shape) const {
    if (shape.length > slots) return longer_than(slots, shape);
    return WordFormat(shape).whole_codes ? "" : "takes 8-byte keys only without values or indices";
  }

  Schedule schedule(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const WordFormat words(shape);
    const auto size = double(slots);
    const double depth = std::log2(size);
    const double network =
        size *
        (depth * depth / 4 * words.comparator_cycles + rates::sort_lanes_transpose_cycles(device)) *
        vector_slots(device);
    const auto lanes = static_cast<Index>(words.lanes);
    const Index step = std::min(lanes, slots / 2);
    const Index steps = shape.length < step ? 2 * shape.length : ceil_div(shape.length, step);
    const Index values = shape.form == Form::values ? shape.length : 0;
    const double packing = rates::sort_lanes_row_cycles(device) +
                           rates::sort_lanes_pack_cycles(device) * double(steps) +
                           rates::sort_lanes_value_cycles(device) * double(values);
    return {shape, packing + network / double(std::min(lanes, shape.rows)), lanes};
  }

  double predict(const Shape& shape) const { return schedule(shape).time_ns(shape, 1); }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = schedule(shape).kernel(shape, "cpu/lanes.cpp");
    WordFormat(shape).describe(kernel.constant("kSlots", slots));
    return shape.program(kernel.launch());
  }
};

// Vector quicksort: kernels/cpu/quick.cpp.
struct Quick {
  // The table of kernels/cpu/tally.hpp, and the shortest row on which trying it costs little.
  static constexpr Index kTallyBytes = 17 << 10;
  static constexpr Index kLeastTallied = 16384;

  std::string name() const { return "quick"; }

  // The bytes of scratch for each key.
  static Index word_scratch(const Shape& shape) {
    const Index bytes = WordFormat(shape).bytes;
    const Index output_bytes = shape.stable() ? shape.value_bytes : shape.key_bytes;
    return shape.form != Form::values && output_bytes == bytes ? 0 : bytes;
  }
  static Index spare_scratch(const Shape& shape) {
    const bool needed =
        shape.form == Form::values && shape.key_bytes + shape.value_bytes > WordFormat(shape).bytes;
    return needed ? std::min(shape.key_bytes, shape.value_bytes) : 0;
  }

  // `radix` or `count` takes all that this turns down.
  std::string unfit(const Shape& shape) const {
    constexpr double kNegligibleBytes = 1 << 20;
    const Index row_bytes = shape.length * (word_scratch(shape) + spare_scratch(shape));
    const double bytes = double(schedule(shape).workers) * double(row_bytes);
    if (shape.length < kLeastTallied ||
        bytes <= std::max(shape.pass_bytes() / 2, kNegligibleBytes)) {
      return "";
    }
    return "would need more memory than one copy of the data";
  }

  static Schedule schedule(const Shape& shape) {
    const DeviceInfo& device = shape.device;

    const WordFormat words(shape);
    const auto length = double(shape.length);
    const double leaf = std::clamp(length, words.lanes, 12 * words.lanes);
    const double levels = std::log2(std::max(length / leaf, 1.0));
    const double per_vector = levels * rates::sort_quick_partition_cycles(device) +
                              rates::sort_quick_pack_cycles(device) +
                              rates::sort_quick_leaf_cycles(device) * words.comparator_cycles;
    double per_key = per_vector / words.lanes * vector_slots(device);
    if (length < words.lanes) per_key += rates::sort_quick_insertion_cycles(device);
    if (!words.whole_codes) per_key += rates::sort_quick_tie_cycles(device);
    if (shape.form == Form::values) {
      per_key += 2 * gather_cycles(device, shape.length * (shape.key_bytes + shape.value_bytes));
    }
    return {shape, rates::sort_quick_row_cycles(device) + length * per_key};
  }

  double predict(const Shape& shape) const { return schedule(shape).time_ns(shape, 1); }

  Program lower(const Shape& shape) const {
    const WordFormat words(shape);
    const Schedule plan = schedule(shape);
    const Index tallies = shape.length < kLeastTallied ? 0 : plan.workers * (plan.parts + 1);

    Program program = shape.prologue;
    KernelBuilder kernel = plan.kernel(shape, "cpu/quick.cpp");
    words.describe(kernel);
    kernel.flag("kWordsInOutput", word_scratch(shape) == 0)
        .constant("kTallyBytes", kTallyBytes)
        .constant("kLeastTallied", kLeastTallied)
        .pointer("words", "Word", plan.scratch_rows(shape, word_scratch(shape), program))
        .pointer("spare", "void", plan.scratch_rows(shape, spare_scratch(shape), program))
        .pointer("tallies", "void", program.scratch(tallies * kTallyBytes))
        .index("scratch_pitch", Schedule::pitch(shape))
        .index("code_bits", words.code_bits)
        .index("depth_limit", 2 * shape.position_bits());
    program.steps.emplace_back(kernel.launch());
    return program;
  }
};

// A pass for each byte of the keys: kernels/cpu/radix.cpp.
struct Radix {
  std::string name() const { return "radix"; }

  std::string unfit(const Shape& shape) const {
    if (shape.form == Form::values || (shape.form == Form::indices && shape.key_bytes <= 2))
      return "";
    return "takes keys only with values, or with indices if they have 1 or 2 bytes";
  }

  // The pairs that can pass between two buffers without leaving a core's share of the caches.
  static Index most_in_cache(const Shape& shape) {
    return 4 * shape.device.cpu.l2_bytes / (2 * (shape.key_bytes + shape.value_bytes));
  }

  static Schedule schedule(const Shape& shape) {
    const DeviceInfo& device = shape.device;

    const auto digits = double(shape.key_bytes);
    // Floats crowd into a few buckets of their top byte, whose counters then wait on each other.
    const double crowding =
        is_floating(shape.key_type) ? rates::sort_radix_crowding_cycles(device) : 0;
    const double from_memory =
        shape.length > most_in_cache(shape) ? rates::sort_radix_memory_cycles(device) : 0;
    const double per_key = rates::sort_radix_key_cycles(device) +
                           rates::sort_radix_pass_cycles(device) * digits + crowding + from_memory;
    return {shape,
            rates::sort_radix_table_cycles(device) * digits + double(shape.length) * per_key};
  }

  double predict(const Shape& shape) const { return schedule(shape).time_ns(shape, 2); }

  Program lower(const Shape& shape) const {
    const Schedule plan = schedule(shape);
    Program program = shape.prologue;
    KernelBuilder kernel = plan.kernel(shape, "cpu/radix.cpp");
    kernel.pointer("spare_keys", "Bits", plan.scratch_rows(shape, shape.key_bytes, program))
        .pointer("spare_values", "Value", plan.scratch_rows(shape, shape.value_bytes, program))
        .index("scratch_pitch", Schedule::pitch(shape))
        .index("most_in_cache", most_in_cache(shape));
    program.steps.emplace_back(kernel.launch());
    return program;
  }
};

// Counting sort of narrow keys: kernels/cpu/count.cpp.
struct Counting {
  static Index patterns(const Shape& shape) { return Index{1} << (8 * shape.key_bytes); }

  std::string name() const { return "count"; }

  std::string unfit(const Shape& shape) const {
    if (shape.stable() || shape.key_bytes > 2) return "takes only keys alone, of 1 or 2 bytes";
    const Index least = patterns(shape) / 4;
    return shape.length < least ? formatted("takes rows of at least {} such keys", least) : "";
  }

  static Schedule schedule(const Shape& shape) {
    const DeviceInfo& device = shape.device;

    const double per_key = shape.key_bytes == 1 ? rates::sort_count_byte_cycles(device)
                                                : rates::sort_count_short_cycles(device);
    Schedule plan(shape, per_key * double(shape.length) +
                             rates::sort_count_pattern_cycles(device) * double(patterns(shape)));
    // Each part clears and adds a whole table.
    plan.parts = std::clamp<Index>(shape.length / (4 * patterns(shape)), 1, plan.parts);
    return plan;
  }

  double predict(const Shape& shape) const { return schedule(shape).time_ns(shape, 1); }

  Program lower(const Shape& shape) const {
    const Schedule plan = schedule(shape);
    const Index counters = plan.workers * plan.parts * patterns(shape);
    Program program = shape.prologue;
    KernelBuilder kernel = plan.kernel(shape, "cpu/count.cpp");
    kernel.pointer("counts", "Index", program.scratch(counters * bytes_of(DType::i64)));
    program.steps.emplace_back(kernel.launch());
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  for (const Index slots : {4, 8, 16, 32}) catalog.offer(Lanes{slots});
  catalog.offer(Quick{});
  catalog.offer(Radix{});
  if (catalog.shape().form != Form::indices) catalog.offer(Counting{});
  offer_last_resort(catalog);
}

}  // namespace accy::sort
