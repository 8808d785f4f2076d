// Fragment and shared-memory layouts, written out from the PTX ISA's figures. The wider evidence is
// CUTLASS and Triton, under `tools/dev.sh calibrate`.
#include <numeric>

#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

class Tensor : public SimTest {
 protected:
  static CUfunction kernel(const char* name) {
    static const std::string ptx = compile(R"(
      extern __shared__ __align__(1024) char s[];
      unsigned at(const void* p) { return __cvta_generic_to_shared(p); }
      void store_tile(int* c, int row, int t, int4 d) {
        c += (row + t % 32 / 4) * 8 + t % 4 * 2;
        c[0] = d.x, c[1] = d.y, c[64] = d.z, c[65] = d.w;
      }
      // a is 16 x 32 and b is 8 x 32, with k along the rows.
      extern "C" __global__ void warp(const char* a, const char* b, int* c) {
        int t = threadIdx.x;
        for (int i = t; i < 768; i += 32) s[i] = i < 512 ? a[i] : b[i - 512];
        __syncwarp();
        int4 x, d; int2 y;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
            : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w) : "r"(at(s + t % 16 * 32 + t / 16 * 16)) : "memory");
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
            : "=r"(y.x), "=r"(y.y) : "r"(at(s + 512 + t % 8 * 32 + t / 8 * 16)) : "memory");
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {0,0,0,0};"
            : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w)
            : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(y.x), "r"(y.y));
        store_tile(c, 0, t, d);
      }
      // Without a swizzle, blocks of 8 rows by 16 bytes lie 128 bytes apart along k and 256 along m.
      extern "C" __global__ void group(const char* a, const char* b, int* c) {
        int t = threadIdx.x;
        for (int i = t; i < 72 * 32; i += 128) {
          int row = i / 32, k = i % 32;
          s[row / 8 * 256 + k / 16 * 128 + row % 8 * 16 + k % 16] = row < 64 ? a[i] : b[i - 2048];
        }
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
        unsigned long long first = at(s) >> 4 | 128ull / 16 << 16 | 256ull / 16 << 32;
        int4 d;
        asm volatile("wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0,%1,%2,%3}, %4, %5, 0;"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
            : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "l"(first), "l"(first + 2048 / 16) : "memory");
        store_tile(c, t / 32 * 16, t, d);
      }
      struct alignas(64) Map { char bytes[128]; };
      extern "C" __global__ void tile(const __grid_constant__ Map map, int x, int y, int* out) {
        asm volatile("{ .reg .pred p; mbarrier.init.shared.b64 [%1], 1;"
            "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 1024;"
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4}], [%1];"
            "L: mbarrier.try_wait.parity.shared.b64 p, [%1], 0; @!p bra L; }"
            :: "r"(at(s)), "r"(at(s + 1024)), "l"(&map), "r"(x), "r"(y) : "memory");
        for (int i = 0; i < 256; ++i) out[i] = ((int*)s)[i];
      })");
    return load(ptx, name);
  }
};

TEST_F(Tensor, ProductsMatchAPlainLoop) {
  for (const auto& [name, rows] : {std::pair("warp", 16U), {"group", 64U}}) {
    std::vector<std::int8_t> a(rows * 32);
    std::vector<std::int8_t> b(256);
    for (size_t i = 0; i < a.size(); ++i) a[i] = std::int8_t(i * i % 251);
    for (size_t i = 0; i < b.size(); ++i) b[i] = std::int8_t(i * 37 % 241);
    std::vector<int> want(rows * 8);
    for (size_t i = 0; i < want.size(); ++i) {
      want[i] = std::inner_product(&a[i / 8 * 32], &a[i / 8 * 32] + 32, &b[i % 8 * 32], 0);
    }
    const Array<int> c(want.size());
    ASSERT_EQ(run(kernel(name), {1, 2 * rows, 4096}, Array(a), Array(b), c), CUDA_SUCCESS);
    EXPECT_EQ(c.read(), want) << name;
  }
}

TEST_F(Tensor, TmaSwizzlesRowsAndFillsTheOutsideWithZeros) {
  std::vector<int> matrix(480);  // 10 rows of 45, 48 apart
  std::iota(matrix.begin(), matrix.end(), 1);
  const Array in(matrix);
  CUtensorMap map;
  const cuuint64_t sizes[] = {45, 10};
  const cuuint64_t stride = 48 * sizeof(int);
  const cuuint32_t box[] = {32, 8};
  const cuuint32_t steps[] = {1, 1};
  EXPECT_CU(cuTensorMapEncodeTiled(
      &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, reinterpret_cast<void*>(in.address), sizes, &stride,
      box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  for (const auto& [x, y] : {std::pair(0, 0), {20, 5}, {-4, -1}}) {
    std::vector<int> want(256);
    for (int at = 0; at < 256; ++at) {
      const int row = y + at / 32;
      const int column = x + at % 32;
      const bool inside = row >= 0 && row < 10 && column >= 0 && column < 45;
      want[at ^ at / 32 * 4] = inside ? matrix[row * 48 + column] : 0;
    }
    const Array<int> out(256);
    ASSERT_EQ(run(kernel("tile"), {1, 1, 2048}, map, x, y, out), CUDA_SUCCESS);
    EXPECT_EQ(out.read(), want) << x << ", " << y;
  }
}

}  // namespace
}  // namespace gpusim
