// CUDA's candidates for Attention.
#include <bit>
#include <cmath>

#include "families/attention/problem.hpp"
#include "families/common/cuda_effort.hpp"

namespace accy::attention {
namespace {

// A launch of mma.cu or fma.cu, as kernels/cuda/block.cuh describes it.
struct Tiling {
  // The most that block.cuh's Block takes, beside its part for each row.
  static constexpr Index kBlockBytes = 1024;
  static constexpr Index kRowBytes = 24;

  Index rows;
  Index warps;
  Index tile_keys;
  Index value_padded;
  bool value_varies = false;  // whether `value_padded` is left out of the source
  DType staged_q;
  DType wide;            // of partial sums
  Index own_bytes = 0;   // of shared memory, after the stages
  Index held_words = 0;  // a thread's registers of scores and sums

  static Index padded(Index features) { return round_up(std::max<Index>(features, 1), 16); }
  int threads() const { return int(warps) * kWarpThreads; }

  Index shared_bytes(const Shape& shape) const {
    const auto row = [](DType dtype, Index features) { return bytes_of(dtype, features) + 16; };
    return rows * row(staged_q, padded(shape.features)) + own_bytes +
           tile_keys *
               (row(shape.type(kK), padded(shape.features)) + row(shape.type(kV), value_padded));
  }

  Index row_blocks(const Shape& shape) const { return ceil_div(shape.rows(), rows); }
  // A slice is long enough for its Partials to be small beside its keys.
  Index slice_keys() const { return std::max<Index>(128, 8 * rows); }
  // Enough to give each multiprocessor 8 warps. It decides the last bits, so it is the same on all
  // devices of an architecture.
  Index slices(const Shape& shape) const {
    constexpr Index kMostSlices = 256;
    const Index wanted =
        shape.device.cuda.usual.units * 8 / warps / row_blocks(shape) / shape.head_count();
    return std::clamp<Index>(std::min(wanted, ceil_div(shape.keys, slice_keys())), 1, kMostSlices);
  }
  Index blocks(const Shape& shape) const {
    return shape.head_count() * row_blocks(shape) * slices(shape);
  }
  bool is_partial(const Shape& shape) const { return slices(shape) > 1 || shape.keys > kSpanKeys; }
  Index partials(const Shape& shape) const {
    return is_partial(shape) ? shape.head_count() * shape.rows() * slices(shape) : 0;
  }

  std::string unfit(const Shape& shape) const {
    constexpr Index kMostFeatures = 512;
    constexpr Index kMostHeldWords = 168;
    if (shape.features > kMostFeatures || held_words > kMostHeldWords) {
      return "has too many features for its registers";
    }
    const Index needed = shared_bytes(shape) + kBlockBytes + rows * kRowBytes;
    if (needed > shape.device.cuda.shared_bytes_per_block) {
      return formatted("needs {} bytes of shared memory", needed);
    }
    return blocks(shape) > kMaxBlocks ? "has too many rows for a grid" : "";
  }

  CudaEffort joining(const Shape& shape) const {
    const Index row_warps = ceil_div(shape.value_features, kWarpThreads);
    return {.blocks = ceil_div(shape.head_count() * shape.rows() * row_warps * kWarpThreads,
                               CudaEffort::kThreads),
            .bytes = double(partials(shape)) * double(bytes_of(wide, shape.value_features)),
            .instructions = 400 + 6 * double(slices(shape)),
            .round_trips = 3 + double(slices(shape)) / 8};
  }

  // `tile` has the instructions, multiplies and shared traffic of one tile's arithmetic.
  double ns(const Shape& shape, CudaEffort tile) const {
    // An estimate, for the bounds and addresses that are not built in.
    constexpr double kAnySizeInstructions = 1.15;
    const auto fetch = [&](WalkTensor tensor) {
      const double elements = double(tile_keys * padded(shape.features_of(tensor))) / threads();
      return shape.is_in_packs(tensor) ? elements * double(bytes_of(shape.type(tensor))) / 4
                                       : elements * 16;
    };
    const double scores = double(rows * tile_keys) / threads();
    const double tiles = std::ceil(shape.keys_seen(rows) / double(slices(shape) * tile_keys));
    const double tile_bytes = double(tile_keys) * shape.key_bytes();
    const bool async =
        shape.device.cuda.capability >= 80 && shape.is_in_packs(kK) && shape.is_in_packs(kV);
    const double rescoring = shape.score ? scores * (8 + shape.score->cost()) : 0;
    const CudaEffort effort{
        .blocks = blocks(shape),
        .threads = threads(),
        .registers = int(held_words) + 64,
        .shared_bytes = shared_bytes(shape),
        .bytes = shape.bytes() + joining(shape).bytes,
        .instructions = 600 + tiles * (tile.instructions + rescoring + fetch(kK) + fetch(kV)) *
                                  (shape.device.any_size ? kAnySizeInstructions : 1),
        .round_trips = 2 + tiles * (async ? 2 : 8),
        .exchanges = tiles * tile.exchanges,
        .prefetches = async,
        .multiplies = tiles * tile.multiplies,
        .pipe = tile.pipe,
        .tensor_warps = int(std::min<Index>(warps, 4)),
        .shared_traffic = tiles * (tile.shared_traffic + tile_bytes),
        .cache_traffic = tiles * tile_bytes};
    return effort.ns(shape.device) + (is_partial(shape) ? joining(shape).ns(shape.device) : 0);
  }

  Program lower(const Shape& shape, KernelBuilder kernel) const {
    Program program;
    const BufferRef tallies = program.scratch(bytes_of(DType::f64, 2 * partials(shape)));
    const BufferRef sums = program.scratch(bytes_of(wide, partials(shape) * shape.value_features));
    const auto with_partials = [&](KernelBuilder& builder) -> KernelBuilder& {
      return builder.type("Wide", wide)
          .pointer("tallies", "void", tallies)
          .pointer("partial_sums", "Wide", sums)
          .index("most_slices", slices(shape))
          .index("slice_keys", slice_keys());
    };
    with_partials(kernel)
        .type("StagedQ", staged_q)
        .constant("kThreads", threads())
        .constant("kResidentBlocks", 8 / warps)
        .constant("kRows", rows)
        .constant("kTileKeys", tile_keys)
        .constant("kPadded", shape.device.any_size ? 0 : padded(shape.features))
        .constant("kValuePadded", value_varies ? 0 : value_padded)
        .index("row_blocks", row_blocks(shape));
    shape.add_features(kernel)
        .index("padded", padded(shape.features))
        .index("value_padded", value_padded)
        .index("packs_q", Index{shape.is_in_packs(kQ) && shape.type(kQ) == staged_q})
        .index("packs_k", Index{shape.is_in_packs(kK)})
        .index("packs_v", Index{shape.is_in_packs(kV)})
        .index("packs_out", Index{shape.is_in_packs(kOut)})
        .index("partial", Index{is_partial(shape)});
    program.steps.emplace_back(
        shape.launch(kernel, {blocks(shape), threads(), shared_bytes(shape)}));
    if (is_partial(shape)) {
      KernelBuilder join = shape.kernel("join.cu");
      with_partials(join).constant("kThreads", CudaEffort::kThreads);
      program.steps.emplace_back(shape.launch(join, joining(shape).geometry()));
    }
    return program;
  }
};

struct CudaMma {
  Index rows;

  std::string name() const { return formatted("mma_{}", rows); }

  // Of 16 rows, in a warp. Two share each fragment of k and v, where the registers allow.
  Index bands(const Shape& shape) const {
    return rows == 128 && !shape.score && shape.value_features <= 128 ? 2 : 1;
  }
  // The features of v that a row has sums for. The form for any size has up to three counts, of
  // which the last is all that the registers hold. The bands and the tile, which decide the last
  // bits, change only between them. Its shared memory is the usual form's, so both fit or neither.
  Index value_sums(const Shape& shape) const {
    const Index least = Tiling::padded(shape.value_features);
    if (!shape.device.any_size) return least;
    if (least <= 64 && bands(shape) == 2) return 64;
    return least <= 128 ? 128 : std::max<Index>(least, 288);
  }
  Tiling tiling(const Shape& shape) const {
    const Index tile_keys = rows > 16 && bands(shape) * value_sums(shape) <= 128 ? 64 : 32;
    return {.rows = rows,
            .warps = rows / 16 / bands(shape),
            .tile_keys = tile_keys,
            .value_padded = Tiling::padded(shape.value_features),
            .value_varies = shape.device.any_size,
            .staged_q = shape.type(kQ),
            .wide = DType::f32,
            .held_words = bands(shape) * (tile_keys + value_sums(shape) + 8) / 2};
  }

  std::string unfit(const Shape& shape) const {
    const DType dtype = shape.type(kQ);
    if (bytes_of(dtype) != 2 || shape.type(kK) != dtype || shape.type(kV) != dtype ||
        shape.accumulator != DType::f32) {
      return "needs q, k and v all in f16 or all in bf16, and no f64";
    }
    const int least = dtype == DType::f16 ? 75 : 80;
    if (shape.device.cuda.capability < least) return formatted("needs sm_{} for {}", least, dtype);
    return tiling(shape).unfit(shape);
  }

  double predict(const Shape& shape) const {
    const Tiling tiles = tiling(shape);
    const auto depth = double(Tiling::padded(shape.features));
    const double features = depth + double(tiles.value_padded);
    const auto keys = double(tiles.tile_keys);
    const double fragment_bytes =
        2 * (double(tiles.warps) * keys * features + double(rows) * depth);
    const double multiplies = double(rows) * keys * (features + 8);
    // Each score takes 5 instructions, and each sum one. An ldmatrix moves 512 bytes, and an mma
    // makes 2048 products.
    return tiles.ns(
        shape, {.instructions = double(bands(shape)) * (5 * keys + double(value_sums(shape))) / 2 +
                                (fragment_bytes / 512 + multiplies / 2048) / double(tiles.warps),
                .exchanges = 4,
                .multiplies = multiplies,
                .pipe = Pipe::mma,
                .shared_traffic = fragment_bytes});
  }

  Program lower(const Shape& shape) const {
    return tiling(shape).lower(shape, shape.kernel("mma.cu")
                                          .constant("kBands", bands(shape))
                                          .constant("kValueGroups", value_sums(shape) / 8));
  }
};

struct CudaFma {
  Index warps;
  Index warp_rows;

  std::string name() const { return formatted("fma_{}", warps * warp_rows); }

  Tiling tiling(const Shape& shape) const {
    // A lane's features of v are one aligned pack.
    const auto held =
        Index(std::bit_ceil(std::uint64_t(ceil_div(shape.value_features, kWarpThreads))));
    const Index tile_keys = warps > 1 && shape.key_bytes() <= 512 ? 64 : 32;
    const Index words = bytes_of(shape.accumulator) / 4;
    return {.rows = warps * warp_rows,
            .warps = warps,
            .tile_keys = tile_keys,
            .value_padded = held * kWarpThreads,
            .staged_q = shape.accumulator,
            .wide = DType::f64,
            .own_bytes = bytes_of(shape.accumulator, warps * warp_rows * tile_keys),
            .held_words = words * warp_rows * (2 * held + 2) + 8 * held};
  }

  std::string unfit(const Shape& shape) const { return tiling(shape).unfit(shape); }

  double predict(const Shape& shape) const {
    const Tiling tiles = tiling(shape);
    const auto keys = double(tiles.tile_keys);
    const auto depth = double(Tiling::padded(shape.features));
    const double features = depth + double(tiles.value_padded);
    const bool is_f64 = shape.accumulator == DType::f64;
    const double broadcasts = double(warp_rows) * (depth + keys) / (is_f64 ? 2 : 4);
    const double elements = keys * features / kWarpThreads;
    const bool converts = shape.type(kK) != shape.accumulator;
    // A broadcast takes shared memory as long as 128 bytes do.
    return tiles.ns(
        shape, {.instructions = broadcasts + elements * (converts ? 1.25 : 0.25) +
                                double(warp_rows) * (is_f64 ? 120 : 30),
                .exchanges = 7,
                .multiplies = double(tiles.rows) * keys * features,
                .pipe = is_f64 ? Pipe::f64 : Pipe::f32,
                .shared_traffic = double(warps) * (keys * shape.key_bytes() + 128 * broadcasts)});
  }

  Program lower(const Shape& shape) const {
    return tiling(shape).lower(shape, shape.kernel("fma.cu"));
  }
};

struct CudaGeneral {
  static constexpr Index kHeld = 4;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }

  static CudaEffort effort(const Shape& shape) {
    const Index warps =
        shape.head_count() * shape.rows() * ceil_div(shape.value_features, kHeld * kWarpThreads);
    const double rounds = 1 + shape.keys_seen(1) / kWarpThreads;
    const double loads = double(shape.features + kHeld * kWarpThreads);
    return {.blocks = ceil_div(warps * kWarpThreads, CudaEffort::kThreads),
            .registers = 64,
            .bytes = shape.bytes(),
            .instructions = rounds * loads * 8,
            .round_trips = rounds * loads / 4};
  }
  static double predict(const Shape& shape) { return effort(shape).ns(shape.device); }

  static Program lower(const Shape& shape) {
    return {{shape.launch(shape.kernel("general.cu")
                              .constant("kThreads", CudaEffort::kThreads)
                              .constant("kHeld", kHeld)
                              .index("features", shape.features),
                          effort(shape).geometry())}};
  }
};

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  for (const Index rows : {128, 64, 16}) catalog.offer(CudaMma{rows});
  for (const CudaFma fma : {CudaFma{4, 8}, {1, 4}, {1, 1}}) catalog.offer(fma);
  catalog.offer(CudaGeneral{});
}

}  // namespace accy::attention
