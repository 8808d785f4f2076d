// MatmulTopK by calls of other ops, on any device. Matmul writes a tile of scores, and TopK takes
// each row's best. Those go behind the best so far, and a stable Sort leaves the new best in front.
//
// The last tile of a row moves back to be as wide as the others, and only its new columns are
// searched. So one kernel sums all of a row, and equal columns get equal scores.
#include <bit>
#include <cmath>
#include <numeric>

#include "accy/ops/copy.hpp"
#include "accy/ops/map.hpp"
#include "accy/ops/sort.hpp"
#include "accy/ops/topk.hpp"
#include "families/common/cpu_effort.hpp"
#include "families/common/cuda_effort.hpp"
#include "families/common/types.hpp"
#include "families/matmul/cuda/tensor_tile.hpp"
#include "families/matmul/split.hpp"
#include "families/matmul/topk/problem.hpp"

namespace accy::matmul {
namespace {

// The axis of a tensor of the product that goes along that axis of the scores, if any does.
std::optional<int> axis_along(const Search& search, std::size_t tensor, int axis) {
  const int rank = search.operands[tensor].rank();
  const int batch_rank = std::max({search.operands[0].rank(), search.operands[1].rank(), 2}) - 2;
  const bool is_of_a = axis == batch_rank && search.operands[0].rank() > 1;
  int own = axis - (search.last_axis() + 1 - rank);
  if (tensor < 2 && axis < batch_rank) own = axis - (batch_rank + 2 - rank);
  if (tensor < 2 && axis >= batch_rank)
    own = is_of_a != (tensor == 0) ? -1 : rank - 2 + int(tensor);
  if (own < 0 || search.operands[tensor].shape[own] == 1) return std::nullopt;
  return own;
}

// A tile's least extent along an axis, since it cannot cut a block of weights.
Index granule(const Search& search, int axis) {
  Index least = 1;
  for (const std::size_t factor : {0, 1}) {
    const Layout& layout = search.operands[factor];
    if (!is_quantized(layout.dtype) || layout.block_axis() != axis_along(search, factor, axis)) {
      continue;
    }
    least = std::max<Index>(least, type_info(layout.dtype).block_elements);
  }
  return least;
}

// What is left of the promised 64 MiB is for the parts that do not grow with a tile.
constexpr Index kBudgetBytes = Index{56} << 20;

// Those that divide an axis are powers of two, which a Fill can write.
Dims tile_extents(const Search& search, Index most_scores) {
  constexpr Index kMostFiltered = 256;  // results that CUDA's TopK finds without a long sort
  constexpr Index kDeepestPack = 512;
  constexpr Index kLeastRows = 64;
  constexpr Index kScoresPerResult = 128;

  const Index score_bytes = bytes_of(search.values.dtype);
  const Index pair_bytes = score_bytes + 8;
  const bool filters = search.device.is_cuda() && search.k <= kMostFiltered;
  const bool has_positions = search.epilogue && !search.epilogue->positions().empty();
  // Inner calls take turns with one workspace: TopK's to sort in, and Matmul's for slices.
  const Index inner_bytes =
      std::max(filters ? 8 : 3 * pair_bytes, 8 * ceil_div(search.depth(), kDeepestTensorSlice));
  const Index bytes = score_bytes + (has_positions ? 8 : 0) + inner_bytes;
  const Index scores = std::clamp<Index>(kBudgetBytes / bytes, 1, most_scores);
  const auto floor = [](Index size) { return Index(std::bit_floor(std::uint64_t(size))); };

  const int last = search.last_axis();
  const Index wanted = std::max({Index(2 * std::sqrt(double(scores))), scores / search.rows(),
                                 std::min(kScoresPerResult * search.k, scores / kLeastRows)});
  Dims extents = search.shape();
  if (wanted < search.length()) {
    const Index width = std::max({floor(wanted), floor(2 * search.k - 1), granule(search, last)});
    extents[last] = std::min(width, search.length());
  }
  const Index merged_bytes = extents[last] < search.length() ? 2 * search.k * pair_bytes : 0;
  // The CPU's threads may each pack some of the rows.
  const Index packed_bytes =
      search.device.is_cuda() ? 0 : 8 * std::min(search.depth(), kDeepestPack);
  Index rows = std::min(scores / extents[last],
                        kBudgetBytes / (extents[last] * bytes + merged_bytes + packed_bytes));
  for (int axis = last - 1; axis >= 0; --axis) {
    if (rows < extents[axis]) extents[axis] = std::max(floor(rows), granule(search, axis));
    rows /= extents[axis];
  }
  return extents;
}

// A tensor of the product, cut down to a tile.
Layout within(const Search& search, std::size_t tensor, const Dims& extents) {
  Layout layout = search.operands[tensor];
  for (int axis = 0; axis <= search.last_axis(); ++axis) {
    if (const auto own = axis_along(search, tensor, axis)) layout.shape[*own] = extents[axis];
  }
  return layout;
}

// The tensors of a tile's Matmul, with dense scores.
std::vector<Operand> tile_operands(const Search& search, const Dims& extents) {
  std::vector<Operand> tile = search.operands;
  for (std::size_t tensor = 0; tensor + 1 < tile.size(); ++tensor) {
    tile[tensor].shape = within(search, tensor, extents).shape;
  }
  tile.back() = {Layout::row_major(search.values.dtype, extents), "c", 16};
  return tile;
}

// The last tile of rows, which may be shorter than the others.
Dims last_extents(const Search& search, Dims extents) {
  for (int axis = 0; axis < search.last_axis(); ++axis) {
    extents[axis] = (search.shape()[axis] - 1) % extents[axis] + 1;
  }
  return extents;
}

// The candidate that the models prefer.
Candidate fastest(const Shape& tile) {
  Catalog<Shape> catalog(tile, {});
  (tile.device.is_cuda() ? offer_cuda_algorithms : offer_cpu_algorithms)(catalog);
  return std::ranges::min(catalog.take().candidates, {}, [](const Candidate& candidate) {
    return candidate.unfit.empty() ? candidate.predicted_ns : HUGE_VAL;
  });
}

// Whether the budget is passed by a tile and the scratch of that candidate for its Matmul.
bool passes_budget(const Search& search, const Dims& extents, const Candidate& product) {
  // The scores, their sums, and the best so far with their indices.
  const Index width = extents[search.last_axis()];
  const Index rows = Layout{.shape = extents}.size() / width;
  const Index held = rows * (width + 2 * search.k) * (bytes_of(search.values.dtype) + 8);
  const Index inner = product.lower().scratch_bytes;
  return inner > 0 && held + inner > kBudgetBytes;
}

// Whether a tile's Matmul would copy so much of its factors, to align them for the tensor cores,
// that the budget is passed. The tile decides the result's bits, so neither addresses nor the
// kernels' form count.
bool copies_too_much(const Search& search, const Dims& extents) {
  if (!search.device.is_cuda()) return false;
  const int last = search.last_axis();
  std::vector<Operand> tile = tile_operands(search, extents);
  for (const std::size_t factor : {0, 1}) {
    if (is_quantized(tile[factor].dtype) || tile[factor].dtype == DType::f32) return false;
    const std::optional<int> own = axis_along(search, factor, last);
    const Index step = own ? bytes_of(tile[factor].dtype, tile[factor].strides[*own]) : 0;
    tile[factor].alignment = int(std::gcd(16, (search.length() - extents[last]) * step));
  }
  Shape product = on_usual_gpu(search.product(tile));
  product.device.any_size = product.chains_vary = false;
  return passes_budget(search, extents, fastest(product));
}

// Cursor i moves the call's tensor i.
class TileLoops {
 public:
  TileLoops(const Search& search, const Dims& extents)
      : search_(search),
        last_(search.last_axis()),
        inputs_(search.operands.size() - 1),
        extents_(extents),
        starts_(extents),
        counted_(last_ + 1) {
    std::ranges::fill(starts_, 0);
    if (search.epilogue) {
      for (const expression::Position& position : search.epilogue->positions()) {
        counted_[position.axis] = is_cut(position.axis);
      }
    }
    const Index scores = Layout{.shape = extents}.size();
    scores_ = program_.scratch(scores * bytes_of(search.values.dtype));
    if (std::ranges::count(counted_, true) > 0) {
      // The kernel that finishes them reads whole vectors.
      sums_ = program_.scratch(8 * scores + kCacheLineBytes);
    }
    if (is_cut(last_)) {
      const Index merged = scores / extents[last_] * 2 * search.k;
      best_values_ = program_.scratch(merged * bytes_of(search.values.dtype));
      best_indices_ = program_.scratch(merged * bytes_of(search.indices.dtype));
    }
    counters_ = program_.scratch(8 * Index{last_ + 1});
    steps_ = program_.scratch(8 * Index{last_ + 1});
    for (int axis = 0; axis <= last_; ++axis) {
      if (counted_[axis] || (axis == last_ && is_cut(axis))) write_step(axis);
    }
  }

  Program emit() && {
    rows_from(0);
    return std::move(program_);
  }

 private:
  using View = Call::View;

  bool is_cut(int axis) const { return extents_[axis] < search_.shape()[axis]; }
  void call(const OwnedOp& op, std::vector<View> tensors) {
    program_.steps.emplace_back(Call{op, std::move(tensors)});
  }

  // Addresses

  // From a tensor's element to the one that is `count` further along an axis of the scores.
  Index distance(std::size_t tensor, int axis, Index count) const {
    if (tensor >= inputs_) {
      const Layout& output = tensor == inputs_ ? search_.values : search_.indices;
      return axis == last_ ? 0 : bytes_of(output.dtype, count * output.strides[axis]);
    }
    const Layout& input = search_.operands[tensor];
    const std::optional<int> own = axis_along(search_, tensor, axis);
    return own ? bytes_of(input.dtype, count * input.strides[*own]) : 0;
  }

  // Every tile claims the same alignment, on which the choice of a kernel may depend.
  BufferRef address(std::size_t tensor) const {
    Index moves = 256 | distance(tensor, last_, search_.length() - extents_[last_]);
    BufferRef buffer = BufferRef::of_operand(int(tensor));
    for (int axis = 0; axis <= last_; ++axis) {
      if (is_cut(axis)) moves |= distance(tensor, axis, extents_[axis]);
      buffer.offset += distance(tensor, axis, starts_[axis]);
    }
    buffer.cursor = {int(tensor), int(moves & -moves)};
    return buffer;
  }

  // That many columns of the tile's rows.
  View columns(View rows, Index first, Index count) const {
    rows.layout.shape = extents_;
    rows.layout.shape[last_] = count;
    return {rows.buffer + bytes_of(rows.layout.dtype, first), rows.layout};
  }
  View scores() const { return {scores_, Layout::row_major(search_.values.dtype, extents_)}; }
  View values() const { return columns({address(inputs_), search_.values}, 0, search_.k); }
  View indices() const { return columns({address(inputs_ + 1), search_.indices}, 0, search_.k); }
  // Rows with room for twice k.
  View merged(BufferRef buffer, DType dtype, Index first, Index count) const {
    Dims shape = extents_;
    shape[last_] = 2 * search_.k;
    return columns({buffer, Layout::row_major(dtype, shape)}, first, count);
  }
  View best_values(Index first, Index count) const {
    return merged(best_values_, search_.values.dtype, first, count);
  }
  View best_indices(Index first, Index count) const {
    return merged(best_indices_, search_.indices.dtype, first, count);
  }

  // Loops. A counter holds the position along its axis at which the tile's new part starts.

  View counter(int axis) const { return {counters_ + 8 * Index{axis}, Layout{DType::i64}}; }
  // A tile's extent. As a literal, each would take a kernel of its own.
  View step(int axis) const { return {steps_ + 8 * Index{axis}, Layout{DType::i64}}; }
  void write_step(int axis) {
    const int bit = std::countr_zero(std::uint64_t(extents_[axis]));
    program_.steps.emplace_back(Fill{step(axis).buffer, 8});
    program_.steps.emplace_back(Fill{step(axis).buffer + bit / 8, 1, std::uint8_t(1U << bit % 8)});
  }
  void advance(int axis) { call(Map{"e0 + e1"}, {counter(axis), step(axis), counter(axis)}); }

  void repeat(int axis, Index count, const std::function<void()>& body) {
    if (count == 0) return;
    Repeat loop{.count = count};
    for (std::size_t tensor = 0; tensor < inputs_ + 2; ++tensor) {
      loop.strides.push_back(distance(tensor, axis, extents_[axis]));
    }
    program_.steps.emplace_back(std::move(loop));
    body();
    program_.steps.emplace_back(EndRepeat{});
  }

  void rows_from(int axis) {
    if (sums_ || (axis == last_ && is_cut(axis))) {
      program_.steps.emplace_back(Fill{counter(axis).buffer, 8});
    }
    if (axis == last_) return is_cut(axis) ? long_rows() : whole_rows();
    if (!is_cut(axis)) return rows_from(axis + 1);
    const Index size = search_.shape()[axis];
    const Index extent = extents_[axis];
    repeat(axis, size / extent, [&] {
      rows_from(axis + 1);
      if (counted_[axis]) advance(axis);
    });
    if (size % extent == 0) return;
    extents_[axis] = size % extent;
    starts_[axis] = size - size % extent;
    rows_from(axis + 1);
    extents_[axis] = extent;
    starts_[axis] = 0;
  }

  void whole_rows() {
    multiply(0);
    call(TopK{.k = search_.k, .smallest = search_.smallest}, {scores(), values(), indices()});
  }

  void long_rows() {
    const Index k = search_.k;
    const Index width = extents_[last_];
    multiply(0);
    call(TopK{.k = k, .smallest = search_.smallest},
         {scores(), best_values(0, k), best_indices(0, k)});
    starts_[last_] = width;
    repeat(last_, search_.length() / width - 1, [&] { merge_next(width); });
    starts_[last_] = search_.length() - width;
    if (search_.length() % width != 0) merge_next(search_.length() % width);
    starts_[last_] = 0;
    call(Copy{}, {best_values(0, k), values()});
    call(Copy{}, {best_indices(0, k), indices()});
  }

  // Steps

  // Takes in the next tile, of which the last `fresh` columns are new.
  void merge_next(Index fresh) {
    const Index seen = extents_[last_] - fresh;
    const Index k = search_.k;
    const Index count = std::min(k, fresh);
    advance(last_);
    multiply(seen);
    call(TopK{.k = count, .smallest = search_.smallest},
         {columns(scores(), seen, fresh), best_values(k, count), best_indices(k, count)});
    call(Map{"e0 + e1"}, {best_indices(k, count), counter(last_), best_indices(k, count)});
    const View keys = best_values(0, k + count);
    const View positions = best_indices(0, k + count);
    call(Sort{.descending = !search_.smallest}, {keys, positions, keys, positions});
  }

  // Writes the scores of a tile that starts `seen` columns before its counter.
  void multiply(Index seen) {
    std::vector<View> tensors;
    tensors.reserve(inputs_ + 1);
    for (std::size_t input = 0; input < inputs_; ++input) {
      tensors.push_back({address(input), within(search_, input, extents_)});
    }
    tensors.push_back(scores());
    if (!sums_) return call(search_.product_op, tensors);

    // A Matmul's positions would start again in each tile, so the epilogue is applied apart.
    std::vector<Operand> operands;
    operands.reserve(tensors.size());
    for (const View& tensor : tensors) {
      operands.push_back({tensor.layout, "", alignment_of(tensor.layout.dtype)});
    }
    Shape tile = search_.product(operands);
    tile.c.buffer = scores_;
    tile.epilogue = search_.epilogue;
    for (std::size_t extra = 0; extra < tile.extras.size(); ++extra) {
      if (2 + extra < inputs_) {
        tile.extras[extra].buffer = tensors[2 + extra].buffer;
      } else {
        tile.extras[extra].dtype = tile.epilogue->positions()[2 + extra - inputs_].dtype;
      }
    }
    tile.origin = {counters_, last_, seen};
    Shape sums = tile;
    sums.c.dtype = is_floating(tile.sum) ? tile.sum : total_type(tile);
    sums.c.buffer = *sums_;
    call(Matmul{}, {tensors[0], tensors[1], {*sums_, Layout::row_major(sums.c.dtype, extents_)}});
    reduce_slices(tile, sums, program_);
  }

  const Search& search_;
  int last_;
  std::size_t inputs_;
  Dims extents_;               // of the tile that is being emitted
  Dims starts_;                // and where it starts, but for the loops
  std::vector<bool> counted_;  // the axes that are cut, and whose positions the epilogue sees
  Program program_;
  BufferRef scores_;
  std::optional<BufferRef> sums_;  // if any axis is counted
  BufferRef best_values_;
  BufferRef best_indices_;
  BufferRef counters_;
  BufferRef steps_;
};

struct Tiles {
  static constexpr Index kThreadsInBudget = 32;
  static constexpr double kPenalty = 1000;

  Index most_scores = kMaxBytes;

  std::string name() const {
    return most_scores == kMaxBytes ? "tiles" : formatted("tiles_{}k", most_scores >> 10);
  }
  std::string unfit(const Search& search) const {
    const bool differs =
        most_scores == kMaxBytes || tile_extents(search, most_scores) != search.shape();
    return differs ? "" : formatted("needs over {} scores", most_scores);
  }

  Dims extents_for(const Search& search) const {
    Dims extents = tile_extents(search, most_scores);
    Index scores = Layout{.shape = extents}.size();
    while (scores > search.k && (copies_too_much(search, extents) ||
                                 copies_too_much(search, last_extents(search, extents)))) {
      scores /= 2;
      extents = tile_extents(search, scores);
    }
    return extents;
  }

  double predict(const Search& search) const {
    const Dims extents = extents_for(search);
    const Index width = extents[search.last_axis()];
    const Index rows = Layout{.shape = extents}.size() / width;
    const double tiles = double(search.rows()) / double(rows) * waves(search.length(), width);
    const Candidate product = fastest(search.product(tile_operands(search, extents)));
    // Each thread packs factors of its own. A tile that shrank for that would make the result's
    // bits depend on the threads, so this one gives way to smaller ones instead.
    const bool crowded = !search.device.is_cuda() && search.device.units > kThreadsInBudget &&
                         passes_budget(search, extents, product);
    return tiles * (product.predicted_ns + selection_ns(search, rows, width)) *
           (crowded ? kPenalty : 1);
  }

  Program lower(const Search& search) const {
    return TileLoops(search, extents_for(search)).emit();
  }

  // A rough model of TopK and the merge, whose own are in another family.
  static double selection_ns(const Search& search, Index rows, Index width) {
    constexpr double kMergingCalls = 3;
    constexpr double kResultSteps = 8;  // each like that of a key that passes a threshold
    const DeviceInfo& device = search.device;
    const bool merges = width < search.length();
    const auto bytes = double(rows * width * bytes_of(search.values.dtype));
    if (device.is_cuda()) {
      return streaming_ns(device, bytes) + (merges ? kMergingCalls * device.launch_ns : 0);
    }
    const double row = rates::topk_row_cycles(device) +
                       rates::topk_survivor_cycles(device) * kResultSteps * double(search.k);
    const double reading =
        rates::topk_vector_cycles(device) * bytes / double(device.cpu.vector_bytes);
    return CpuEffort{.cycles = reading + row * double(rows) * (merges ? 2 : 1), .bytes = bytes}.ns(
        device);
  }
};

}  // namespace

void offer_tiles(Catalog<Search>& catalog) {
  catalog.offer(Tiles{.most_scores = 1 << 16});  // which stay in a CPU's L2 cache
  catalog.offer(Tiles{});
}

}  // namespace accy::matmul
