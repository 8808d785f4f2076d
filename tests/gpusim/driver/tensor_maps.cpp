// Encoding of tensor maps, under the limits that cuda.h states.
#include <cstring>

#include "tests/gpusim/driver/driver.hpp"
#include "tests/gpusim/machine/tensor_map.hpp"

using namespace gpusim;

extern "C" CUresult cuTensorMapEncodeTiled(CUtensorMap* out, CUtensorMapDataType type,
                                           cuuint32_t rank, void* base, const cuuint64_t* sizes,
                                           const cuuint64_t* strides, const cuuint32_t* box,
                                           const cuuint32_t* steps,
                                           CUtensorMapInterleave interleave,
                                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                           CUtensorMapFloatOOBfill fill) {
  return api([&] {
    const auto rule = [](bool holds, const char* what) {
      if (!holds) throw Fault{CUDA_ERROR_INVALID_VALUE, format("tensor map: %s", what)};
    };
    constexpr u8 kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    require(driver().options.profile->arch >= 90, CUDA_ERROR_NOT_SUPPORTED);
    require(out != nullptr && sizes != nullptr && box != nullptr && steps != nullptr);
    rule(type < std::size(kElementBytes) && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
             swizzle <= CU_TENSOR_MAP_SWIZZLE_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
         "packed types, interleaving and NaN fill are not simulated");
    rule(rank >= 1 && rank <= TensorMap::kMaxRank, "the rank must be 1 to 5");
    rule(reinterpret_cast<u64>(out) % 64 == 0, "the map must be aligned to 64 bytes");
    TensorMap map{};
    map.base = reinterpret_cast<u64>(base);
    map.magic = TensorMap::kMagic;
    map.rank = rank;
    map.swizzle_bytes = swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle;
    rule(map.base % 16 == 0, "the tensor must be aligned to 16 bytes");
    for (u32 axis = 0; axis < rank; ++axis) {
      map.sizes[axis] = sizes[axis];
      map.strides[axis] = axis == 0 ? kElementBytes[type] : strides[axis - 1];
      map.box[axis] = box[axis];
      rule(sizes[axis] >= 1 && sizes[axis] <= u64{1} << 32, "sizes must be 1 to 2^32");
      rule(box[axis] >= 1 && box[axis] <= 256, "box sizes must be 1 to 256");
      rule(steps[axis] == 1, "element strides are not simulated");
      rule(axis == 0 || (map.strides[axis] % 16 == 0 && map.strides[axis] < u64{1} << 40),
           "strides must be multiples of 16 below 2^40");
    }
    const u64 row_bytes = map.box[0] * map.strides[0];
    rule(row_bytes % 16 == 0, "a row of the box must be a multiple of 16 bytes");
    rule(map.swizzle_bytes == 0 || row_bytes <= map.swizzle_bytes,
         "a row of the box must fit the swizzle span");
    rule(map.swizzle_bytes == 0 || row_bytes == map.swizzle_bytes,
         "rows shorter than the swizzle span are not simulated");
    *out = {};
    std::memcpy(out, &map, sizeof map);
  });
}
