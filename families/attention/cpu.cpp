// The CPU's candidates for Attention. kernels/cpu/schedule.hpp says how both share out their work.
#include "families/attention/problem.hpp"
#include "families/common/cpu_effort.hpp"

namespace accy::attention {
namespace {

Index lanes_of(const Shape& shape) {
  return shape.device.cpu.vector_bytes / bytes_of(shape.accumulator);
}

// In a row of k and one of v together.
double vectors_of(const Shape& shape) {
  return waves(shape.features, lanes_of(shape)) + waves(shape.value_features, lanes_of(shape));
}

// An odd count of cache lines, so that a column of a buffer falls in every set of the cache.
Index pitch_of(const Shape& shape, Index features) {
  const Index line = kCacheLineBytes / bytes_of(shape.accumulator);
  return (ceil_div(features, line) | 1) * line;
}

// To convert a row of k or v into a buffer.
double pack_cycles(const Shape& shape, WalkTensor tensor) {
  const bool in_vectors = shape.is_contiguous(tensor) || shape.plane.strides[tensor][kKey] == 1;
  const Index vectors = in_vectors ? shape.features_of(tensor) / lanes_of(shape) : 0;
  const Index loose =
      round_up(shape.features_of(tensor) - vectors * lanes_of(shape), lanes_of(shape));
  return double(vectors) * rates::attention_pack_vector_cycles(shape.device) +
         double(loose) * rates::attention_pack_element_cycles(shape.device);
}

// From one dot product to its weight.
double weigh_cycles(const Shape& shape) {
  const double expression = shape.score ? shape.score->cost() : 0;
  return (rates::attention_weight_cycles(shape.device) * double(bytes_of(shape.accumulator)) / 4 +
          rates::map_operator_cycles(shape.device) * expression) /
         double(lanes_of(shape));
}

// How a kernel takes its work, and what that costs.
struct Blocking {
  Index run;             // rows that are computed together
  Index most_rows;       // of a block
  Index tile_keys;       // a multiple of any vector's lanes
  Index slice_keys;      // keys are cut into a slice for each so many, but no more than
  Index pieces;          // make this many with the blocks
  double pair_cycles;    // for each row and key
  double key_cycles;     // for each block and key
  double row_cycles;     // for each row and slice
  double finish_cycles;  // the same, but not for the rows that pad a run
};

class Schedule {
 public:
  Schedule(const Shape& shape, const Blocking& blocking) : shape_(shape), blocking_(blocking) {
    const Index padded_rows = round_up(shape.rows(), blocking.run);
    const Index blocks = ceil_div(padded_rows, blocking.most_rows);
    // It decides the last bits, so the threads have no say in it.
    slices_ = std::max<Index>(std::min(blocking.pieces / blocks / shape.head_count(),
                                       ceil_div(shape.keys, blocking.slice_keys)),
                              1);
    const double cycles =
        double(padded_rows) * (shape.keys_seen(blocking.run) * blocking.pair_cycles +
                               double(slices_) * blocking.row_cycles) +
        double(shape.rows()) * double(slices_) * blocking.finish_cycles +
        double(blocks) * (shape.keys_seen(blocking.most_rows) * blocking.key_cycles +
                          double(slices_) * rates::attention_piece_cycles(shape.device));
    effort_ = {.cycles = double(shape.head_count()) * cycles * vector_slots(shape.device),
               .bytes = shape.bytes(),
               .pieces = shape.head_count() * slices_ * (padded_rows / blocking.run)};
    workers_ = effort_.threads(shape.device);
    // Smaller blocks, if that gives each worker a few pieces.
    const Index wanted = workers_ == 1 ? 1 : ceil_div(4 * workers_, shape.head_count() * slices_);
    block_rows_ = round_up(ceil_div(padded_rows, std::max(blocks, wanted)), blocking.run);
  }

  double ns() const {
    // Measured on random shapes, with and without constant bounds for the loops over features.
    constexpr double kAnySizeSlowdown = 1.06;
    return effort_.ns(shape_.device) * (shape_.device.any_size ? kAnySizeSlowdown : 1);
  }

  // Adds the buffers and the sizes, and ends in the indices that Shape::add_features describes.
  Program describe(KernelBuilder& kernel, bool has_panels) const {
    const Index key_pitch = pitch_of(shape_, shape_.features);
    const Index value_pitch = pitch_of(shape_, shape_.value_features);
    const Index partial_bytes = (2 + value_pitch) * bytes_of(DType::f64);
    const Index tile = std::min(blocking_.tile_keys, round_up(shape_.keys + 1, 16));

    Program program;
    const auto add_buffer = [&](std::string_view name, Index elements) {
      kernel.pointer(name, "Acc", program.scratch(bytes_of(shape_.accumulator, elements)));
    };
    add_buffer("scores", blocking_.run * blocking_.tile_keys);
    add_buffer("weights", blocking_.run * blocking_.tile_keys);
    add_buffer("packed_q", block_rows_ * key_pitch);
    add_buffer("packed_k", tile * key_pitch);
    add_buffer("packed_v", tile * value_pitch);
    add_buffer("peaks", block_rows_);
    add_buffer("totals", block_rows_);
    add_buffer("sums", block_rows_ * value_pitch);
    if (has_panels) add_buffer("panel_sums", block_rows_ * value_pitch);
    kernel.pointer("own_partials", "f64",
                   program.scratch(shape_.keys > kSpanKeys ? block_rows_ * partial_bytes : 0));
    const Index worker_bytes = program.scratch(0).offset;
    program.scratch((workers_ - 1) * worker_bytes);
    const Index partials = slices_ > 1 ? shape_.head_count() * shape_.rows() * slices_ : 0;

    // The keys, of all heads together, that are worth a worker.
    const double all_keys = double(shape_.head_count()) * double(shape_.keys + 1);
    const double worker_keys =
        all_keys * 2 * shape_.device.launch_ns / effort_.ns_on(shape_.device, 1);
    kernel.constant("kTileKeys", blocking_.tile_keys)
        .pointer("shared_partials", "void", program.scratch(partials * partial_bytes))
        .index("worker_bytes", worker_bytes)
        .index("block_rows", block_rows_)
        .index("most_slices", slices_)
        .index("slice_keys", blocking_.slice_keys)
        .index("most_workers", workers_)
        .index("worker_keys", std::max<Index>(Index(worker_keys), 1));
    shape_.add_features(kernel).index("key_pitch", key_pitch).index("value_pitch", value_pitch);
    return program;
  }

 private:
  const Shape& shape_;
  Blocking blocking_;
  Index slices_;
  CpuEffort effort_;
  Index workers_;
  Index block_rows_;
};

struct CpuTiles {
  Index vectors;  // of rows, in a panel

  std::string name() const { return formatted("tiles_{}", vectors); }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  Index height(const Shape& shape) const {
    return vectors == 1 || shape.device.cpu.vector_registers >= 32 ? 8 : 4;
  }

  Schedule schedule(const Shape& shape) const {
    const DeviceInfo& device = shape.device;
    const double multiply = rates::attention_tile_multiply_cycles(device) +
                            rates::attention_tile_broadcast_cycles(device) / double(vectors);
    const double multiplies =
        double(shape.features + round_up(shape.value_features, height(shape)));
    const double rescoring = shape.score ? rates::attention_tile_rescore_cycles(device) : 0;
    return {shape,
            {.run = vectors * lanes_of(shape),
             .most_rows = 192,
             .tile_keys = 128,
             .slice_keys = 1024,
             .pieces = 32,
             .pair_cycles = (multiplies * multiply + rescoring) / double(lanes_of(shape)) +
                            weigh_cycles(shape),
             .key_cycles = pack_cycles(shape, kK) + pack_cycles(shape, kV),
             .row_cycles = vectors_of(shape) * rates::attention_tile_row_cycles(device),
             .finish_cycles = rates::attention_tile_finish_cycles(device)}};
  }
  double predict(const Shape& shape) const { return schedule(shape).ns(); }

  Program lower(const Shape& shape) const {
    KernelBuilder kernel = shape.kernel("tiles.cpp");
    kernel.constant("kVectors", vectors).constant("kHeight", height(shape));
    Program program = schedule(shape).describe(kernel, true);
    program.steps.emplace_back(shape.launch(kernel));
    return program;
  }
};

struct CpuRows {
  static std::string name() { return "rows"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  // The rows are cut into equal runs, each as long as the registers allow.
  static Index run(const Shape& shape) {
    const Index most = shape.device.cpu.vector_registers / 4;
    return ceil_div(shape.rows(), ceil_div(shape.rows(), most));
  }
  // The keys, or vectors of v, that go with a run. Three registers in four hold their sums.
  static Index at_once(const Shape& shape) {
    const Index sums = shape.device.cpu.vector_registers * 3 / 4;
    return std::min<Index>(sums / run(shape), 8);
  }
  static bool packs(const Shape& shape, WalkTensor tensor) {
    return !shape.is_contiguous(tensor) || shape.features_of(tensor) % lanes_of(shape) != 0;
  }

  static Schedule schedule(const Shape& shape) {
    const DeviceInfo& device = shape.device;
    const double multiply = rates::attention_row_multiply_cycles(device) +
                            rates::attention_row_load_cycles(device) / double(run(shape));
    // For each key, where the loops over features have no constant bounds.
    constexpr double kLoopCycles = 2;
    const double looping = device.any_size ? kLoopCycles / double(run(shape)) : 0;
    return {
        shape,
        {.run = run(shape),
         .most_rows = 8 * run(shape),
         .tile_keys = 64,
         .slice_keys = 256,
         .pieces = 64,
         .pair_cycles = vectors_of(shape) * multiply + rates::attention_row_fold_cycles(device) +
                        weigh_cycles(shape) + looping,
         .key_cycles = (packs(shape, kK) ? pack_cycles(shape, kK) : 0) +
                       (packs(shape, kV) ? pack_cycles(shape, kV) : 0),
         .row_cycles = vectors_of(shape) * rates::attention_row_start_cycles(device),
         .finish_cycles = rates::attention_row_finish_cycles(device)}};
  }
  static double predict(const Shape& shape) { return schedule(shape).ns(); }

  static Program lower(const Shape& shape) {
    const Index vectors =
        shape.device.any_size ? 0 : ceil_div(shape.value_features, lanes_of(shape));
    KernelBuilder kernel = shape.kernel("rows.cpp");
    kernel.constant("kRows", run(shape))
        .constant("kAtOnce", at_once(shape))
        .constant("kValueVectors", vectors);
    Program program = schedule(shape).describe(kernel, false);
    kernel.index("packs_k", packs(shape, kK) ? 1 : 0).index("packs_v", packs(shape, kV) ? 1 : 0);
    program.steps.emplace_back(shape.launch(kernel));
    return program;
  }
};

}  // namespace

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  catalog.offer(CpuRows{});
  for (const Index vectors : {3, 2, 1}) catalog.offer(CpuTiles{vectors});
}

}  // namespace accy::attention
