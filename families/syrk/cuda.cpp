// CUDA's catalog: matmul's tiles, over one half of c.
#include "families/matmul/catalogs.hpp"
#include "families/matmul/cuda_fma.hpp"
#include "families/matmul/cuda_tensor.hpp"
#include "families/matmul/split.hpp"
#include "families/syrk/shape.hpp"

namespace accy::syrk {

void offer_cuda_kernels(Catalog<Shape>& catalog) {
  using enum matmul::Tiling::Cover;
  using matmul::TensorTile;
  using matmul::Tiled;
  constexpr bool kAlsoSplit = true;
  const auto fma = [&](const Tiled& tile, bool splits = false) {
    catalog.offer(matmul::Whole<Tiled>{tile});
    if (splits) catalog.offer(matmul::Split<Tiled>{tile});
  };
  const auto tensor = [&](const TensorTile& tile, bool splits = false) {
    matmul::offer_tensor_tile(catalog, tile, splits);
  };

  fma({.tiling = {128, 128, triangular}, .depth = 8, .thread_rows = 8, .thread_columns = 8});
  fma({.tiling = {64, 64, triangular}, .depth = 16, .thread_rows = 8, .thread_columns = 4},
      kAlsoSplit);
  tensor({.tiling = {128, 128, triangular},
          .steps = 2,
          .stages = 5,
          .warps_down = 2,
          .warps_across = 2});
  tensor(
      {.tiling = {64, 64, triangular}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2},
      kAlsoSplit);
  tensor(
      {.tiling = {128, 128, triangular}, .steps = 4, .stages = 6, .feed = TensorTile::Feed::tma});

  fma({.tiling = {32, 32, gram}, .depth = 32, .thread_rows = 4, .thread_columns = 4}, kAlsoSplit);
  fma({.tiling = {64, 64, gram}, .depth = 16, .thread_rows = 8, .thread_columns = 8});
  fma({.tiling = {128, 128, gram}, .depth = 16, .thread_rows = 8, .thread_columns = 8});
  tensor({.tiling = {32, 32, gram}, .steps = 4, .stages = 3}, kAlsoSplit);
  tensor({.tiling = {64, 64, gram}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2});
  tensor({.tiling = {128, 128, gram}, .steps = 4, .stages = 4, .warps_down = 2, .warps_across = 2});
  matmul::offer_cuda_last_resort(catalog);
}

}  // namespace accy::syrk
