// CUDA's algorithms for tensor cores.
#pragma once

#include <optional>

#include "families/matmul/cuda_common.hpp"

namespace accy::matmul {

struct TensorTile {
  // Who loads: every warp, four more that do nothing else, or TMA, which also means wgmma.
  enum class Feed { all_warps, loader_warps, tma };

  Tiling tiling;
  int steps;   // of 32 bytes along k, in a stage
  int stages;  // at most: fewer where shared memory is short, or a factor passes through registers
  // Those that multiply, with mma.sync. A tile of one warp shares its block with three more.
  int warps_down = 1;
  int warps_across = 1;
  Feed feed = Feed::all_warps;
  bool splits = false;

  // Whether the device has the instructions and the shared memory.
  bool exists_on(const DeviceInfo& device) const;

  std::string name() const;
  std::string unfit(const Shape& shape) const;
  double predict(const Shape& shape) const;
  Program lower(const Shape& shape) const;
  bool needs_check() const { return feed == Feed::tma; }
};

// Offers the tile where the device has it; with `also_split`, its split along k as well.
void offer_tensor_tile(Catalog<Shape>& catalog, TensorTile tile, bool also_split = false);

// One launch of a tile over a shape as it stands.
struct TensorLaunch {
  Index blocks = 0;
  int threads = 0;
  int registers = 0;
  Index shared_bytes = 0;
  int stages = 0;
  int warps_across = 0;
  int teams = 1;  // tiles at work in a block
  int strip_columns = 0;
  double ns = 0;
};

// Each is empty if the factors' layouts do not allow the launch.
std::optional<TensorLaunch> plan_mma(const TensorTile& tile, const Shape& shape);
std::optional<TensorLaunch> plan_wgmma(const TensorTile& tile, const Shape& shape);

Launch launch_mma(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan);
Launch launch_wgmma(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan);

// What the two have in common.

inline constexpr int kStepBytes = 32;
inline constexpr int kStripRows = 16;

inline Index stage_bytes(const TensorTile& tile) {
  return Index{tile.tiling.outers()} * tile.steps * kStepBytes;
}

// As product_ns, for multiplies of the factors' own type on the tile's tensor cores.
double tensor_product_ns(const TensorTile& tile, const Shape& shape, CudaEffort effort);

// Starts a launch with all that kernels/cuda_drain.cuh needs.
KernelBuilder tensor_kernel(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan,
                            std::string_view file);

}  // namespace accy::matmul
