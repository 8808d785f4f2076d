// CUDA's catalog.
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cuda_fma.hpp"
#include "families/matmul/cuda_tensor.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {

void offer_cuda_kernels(Catalog<Shape>& catalog) {
  using enum TensorTile::Feed;
  const auto also_split = [&]<class Inner>(const Inner& inner) {
    catalog.offer(Whole<Inner>{inner});
    catalog.offer(Split<Inner>{inner});
  };
  catalog.offer(
      Whole<Tiled>{{.tiling = {128, 256}, .depth = 8, .thread_rows = 8, .thread_columns = 16}});
  also_split(Tiled{.tiling = {128, 128}, .depth = 8, .thread_rows = 8, .thread_columns = 8});
  also_split(Tiled{.tiling = {64, 64}, .depth = 16, .thread_rows = 8, .thread_columns = 4});
  also_split(Tiled{.tiling = {32, 32}, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  also_split(Tiled{.tiling = {16, 64}, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  also_split(Tiled{.tiling = {64, 16}, .depth = 16, .thread_rows = 4, .thread_columns = 4});
  for (const Order order : {Order::along_depth, Order::along_outer}) {
    for (const int rows : {1, 4}) also_split(Skinny{order, rows});
  }

  constexpr bool kAlsoSplit = true;
  const auto offer = [&](const TensorTile& tile, bool splits = false) {
    offer_tensor_tile(catalog, tile, splits);
  };
  offer({.tiling = {128, 256}, .steps = 4, .stages = 3, .warps_down = 2, .warps_across = 4});
  offer({.tiling = {128, 128}, .steps = 2, .stages = 5, .warps_down = 2, .warps_across = 2},
        kAlsoSplit);
  offer({.tiling = {128, 128},
         .steps = 4,
         .stages = 4,
         .warps_down = 2,
         .warps_across = 4,
         .feed = loader_warps});
  offer({.tiling = {64, 64}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2},
        kAlsoSplit);
  offer({.tiling = {32, 128}, .steps = 4, .stages = 3, .warps_across = 4});
  offer({.tiling = {128, 32}, .steps = 4, .stages = 3, .warps_down = 4}, kAlsoSplit);
  offer({.tiling = {16, 32}, .steps = 8, .stages = 6, .warps_across = 2}, kAlsoSplit);
  offer({.tiling = {32, 32}, .steps = 2, .stages = 2});

  offer({.tiling = {128, 256}, .steps = 4, .stages = 4, .feed = tma});
  offer({.tiling = {128, 128}, .steps = 4, .stages = 6, .feed = tma}, kAlsoSplit);
  offer({.tiling = {64, 64}, .steps = 4, .stages = 8, .feed = tma});
  offer_cuda_last_resort(catalog);
}

void offer_cuda_last_resort(Catalog<Shape>& catalog) {
  catalog.offer(Whole<PerElement>{{.reduces = false}});
}

}  // namespace accy::matmul
