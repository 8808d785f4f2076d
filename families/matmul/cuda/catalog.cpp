// CUDA's candidates, and the configurations of each.
#include "families/matmul/cuda/general.hpp"
#include "families/matmul/cuda/skinny.hpp"
#include "families/matmul/cuda/tensor_tile.hpp"
#include "families/matmul/cuda/tiled.hpp"
#include "families/matmul/cuda/weights.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {
namespace {

constexpr bool kAlsoSplit = true;

struct Offer {
  Catalog<Shape>& catalog;

  void tiled(const Tiled& tile, bool also_split = false) const {
    also_split ? offer_whole_and_split(catalog, tile) : offer_whole(catalog, tile);
  }
  void tensor(TensorTile tile, bool also_split = false) const {
    if (!tile.exists_on(catalog.shape().device) || catalog.shape().hermitian) return;
    catalog.offer(tile);
    tile.splits = true;
    if (also_split) catalog.offer(tile);
  }
};

void offer_for_weights(Catalog<Shape>& catalog) {
  // Two stages of 128 columns take up to 88 KiB.
  const int columns = catalog.shape().device.cuda.shared_bytes_per_block >= 88 << 10 ? 128 : 64;
  for (const int rows : {1, 4, 16}) {
    offer_whole_and_split(catalog, WeightTile{.tiling = {rows, columns}, .warps = columns / 16});
  }
  offer_whole_and_split(catalog,
                        WeightTile{.tiling = {16, columns}, .warps = columns / 16, .tensor = true});
  offer_whole_and_split(catalog,
                        WeightTile{.tiling = {64, columns}, .warps = columns / 32, .tensor = true});
}

void offer_for_all_of_c(const Offer& offer) {
  using enum TensorTile::Producer;
  offer.tiled({.tiling = {128, 256}, .depth = 8, .thread_rows = 8, .thread_columns = 16});
  offer.tiled({.tiling = {128, 128}, .depth = 8, .thread_rows = 8, .thread_columns = 8},
              kAlsoSplit);
  offer.tiled({.tiling = {64, 64}, .depth = 16, .thread_rows = 8, .thread_columns = 4}, kAlsoSplit);
  offer.tiled({.tiling = {32, 32}, .depth = 16, .thread_rows = 4, .thread_columns = 4}, kAlsoSplit);
  offer.tiled({.tiling = {16, 64}, .depth = 16, .thread_rows = 4, .thread_columns = 4}, kAlsoSplit);
  offer.tiled({.tiling = {64, 16}, .depth = 16, .thread_rows = 4, .thread_columns = 4}, kAlsoSplit);
  for (const Order order : {Order::along_depth, Order::along_outer}) {
    for (const int rows : {1, 4}) offer_whole_and_split(offer.catalog, Skinny{order, rows});
  }
  offer_for_weights(offer.catalog);

  offer.tensor({.tiling = {128, 256}, .steps = 4, .stages = 3, .warps_down = 2, .warps_across = 4});
  offer.tensor({.tiling = {128, 128}, .steps = 2, .stages = 5, .warps_down = 2, .warps_across = 2},
               kAlsoSplit);
  offer.tensor({.tiling = {128, 128},
                .steps = 4,
                .stages = 4,
                .warps_down = 2,
                .warps_across = 4,
                .producer = loader_warps});
  offer.tensor({.tiling = {64, 64}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2},
               kAlsoSplit);
  offer.tensor({.tiling = {32, 128}, .steps = 4, .stages = 3, .warps_across = 4});
  offer.tensor({.tiling = {128, 32}, .steps = 4, .stages = 3, .warps_down = 4}, kAlsoSplit);
  offer.tensor({.tiling = {16, 32}, .steps = 8, .stages = 6, .warps_across = 2}, kAlsoSplit);
  offer.tensor({.tiling = {32, 32}, .steps = 2, .stages = 2});

  offer.tensor({.tiling = {128, 256}, .steps = 4, .stages = 4, .producer = tma});
  offer.tensor({.tiling = {128, 128}, .steps = 4, .stages = 6, .producer = tma}, kAlsoSplit);
  offer.tensor({.tiling = {64, 64}, .steps = 4, .stages = 8, .producer = tma});
}

void offer_for_part_of_c(const Offer& offer) {
  using enum TensorTile::Producer;
  using enum Tiling::Cover;
  offer.tiled(
      {.tiling = {128, 128, triangular}, .depth = 8, .thread_rows = 8, .thread_columns = 8});
  offer.tiled({.tiling = {64, 64, triangular}, .depth = 16, .thread_rows = 8, .thread_columns = 4},
              kAlsoSplit);
  offer.tensor({.tiling = {128, 128, triangular},
                .steps = 2,
                .stages = 5,
                .warps_down = 2,
                .warps_across = 2});
  offer.tensor(
      {.tiling = {64, 64, triangular}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2},
      kAlsoSplit);
  offer.tensor({.tiling = {128, 128, triangular}, .steps = 4, .stages = 6, .producer = tma});

  offer.tiled({.tiling = {32, 32, gram}, .depth = 32, .thread_rows = 4, .thread_columns = 4},
              kAlsoSplit);
  offer.tiled({.tiling = {64, 64, gram}, .depth = 16, .thread_rows = 8, .thread_columns = 8});
  offer.tiled({.tiling = {128, 128, gram}, .depth = 16, .thread_rows = 8, .thread_columns = 8});
  offer.tensor({.tiling = {32, 32, gram}, .steps = 4, .stages = 3}, kAlsoSplit);
  offer.tensor(
      {.tiling = {64, 64, gram}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2});
  offer.tensor(
      {.tiling = {128, 128, gram}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2});
}

}  // namespace

void offer_cuda_algorithms(Catalog<Shape>& catalog) {
  (catalog.shape().part == Part::all ? offer_for_all_of_c : offer_for_part_of_c)({catalog});
  offer_whole(catalog, CudaGeneral{});
}

}  // namespace accy::matmul
