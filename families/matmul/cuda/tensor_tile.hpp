// Tiles on the tensor cores. mma.cpp and wgmma.cpp plan and launch the two kinds of kernel.
#pragma once

#include "families/matmul/cuda/tiling.hpp"

namespace accy::matmul {

struct TensorTile {
  // Who loads: every warp, four more that do nothing else, or TMA, which also means wgmma.
  enum class Producer { all_warps, loader_warps, tma };

  Tiling tiling;
  int steps;   // of kStepBytes along k, in a stage
  int stages;  // at most: fewer where shared memory is short, or a factor passes through registers
  // Those that multiply, with mma.sync. A tile of one warp shares its block with three more.
  int warps_down = 1;
  int warps_across = 1;
  Producer producer = Producer::all_warps;
  bool splits = false;

  // Whether the device has the instructions and the shared memory.
  bool exists_on(const DeviceInfo& device) const;

  std::string name() const;
  std::string unfit(const Shape& shape) const;
  double predict(const Shape& shape) const;
  Program lower(const Shape& shape) const;
  bool needs_check() const { return producer == Producer::tma; }
};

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

// What the tensor cores multiply. Factors reach them unconverted, so both are of this type, but for
// the sign of bytes.
inline DType operand_type(const Shape& shape) { return shape.a.dtype; }

// Elements along k in a stage.
inline int stage_depth(const TensorTile& tile, const Shape& shape) {
  return tile.steps * kStepBytes / int(bytes_of(operand_type(shape)));
}

inline Index stage_bytes(const TensorTile& tile) {
  return Index{tile.tiling.outers()} * tile.steps * kStepBytes;
}

// As product_ns, for multiplies of the factors' own type on the tile's tensor cores.
double tensor_product_ns(const TensorTile& tile, const Shape& shape, CudaEffort effort);

// Starts a launch with all that kernels/cuda/warp_epilogue.cuh needs.
KernelBuilder tensor_kernel(const TensorTile& tile, const Shape& shape, const TensorLaunch& plan,
                            std::string_view file);

// For choices that must be the same on every GPU of an architecture.
Shape on_usual_gpu(Shape shape);

}  // namespace accy::matmul
