// Whole kernels from NVRTC, against the same computation on the host.
#include <cmath>
#include <numeric>
#include <random>

#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

using Kernels = SimTest;

// NVIDIA's math library is long chains of roundings, conversions and bit tricks.
template <class T>
void expect_math_library_is_accurate(const char* type, T ulps) {
  const std::vector<std::pair<std::string, long double (*)(long double)>> functions = {
      {"exp", expl},   {"log", logl},     {"tanh", tanhl},   {"erf", erfl},   {"sin", sinl},
      {"cos", cosl},   {"atan", atanl},   {"sqrt", sqrtl},   {"cbrt", cbrtl}, {"log1p", log1pl},
      {"erfc", erfcl}, {"expm1", expm1l}, {"round", roundl}, {"exp2", exp2l}, {"floor", floorl}};
  std::string source = std::string("using T = ") + type + R"(;
    extern "C" __global__ void k(const T* x, T* y) { T v = x[threadIdx.x];)";
  for (const auto& [name, reference] : functions) {
    source += "y[threadIdx.x] = " + name + "(v); y += blockDim.x;";
  }
  std::vector<T> x = {0, -0.0, 1, -1, 0.5, 2.5, 1e-40, 1e30, -1e30, INFINITY, -INFINITY, NAN};
  std::mt19937 random(1);
  while (x.size() < 1000) {
    x.push_back(std::ldexp(std::normal_distribution<T>()(random), int(random() % 40) - 20));
  }
  const Array<T> y(x.size() * functions.size());
  const CUfunction kernel = load(compile(source + "}"));
  ASSERT_EQ(run(kernel, {.threads = 1000}, Array(x), y), CUDA_SUCCESS);
  const std::vector<T> got = y.read();
  for (size_t i = 0; i < got.size(); ++i) {
    const auto& [name, reference] = functions[i / x.size()];
    const T want = reference(x[i % x.size()]);
    if (got[i] == want || (std::isnan(got[i]) && std::isnan(want))) continue;
    const T ulp = std::nextafter(std::abs(want), T{INFINITY}) - std::abs(want);
    ASSERT_NEAR(got[i], want, ulps * ulp) << name << " of " << x[i % x.size()];
  }
}

TEST_F(Kernels, FloatMathLibrary) { expect_math_library_is_accurate<float>("float", 4); }
TEST_F(Kernels, DoubleMathLibrary) { expect_math_library_is_accurate<double>("double", 5); }

TEST_F(Kernels, CallsStructParametersAndEveryStateSpace) {
  const std::string ptx = compile(R"(
    struct Params { int* out; long long table[8]; int shift; };
    __device__ int numbers[4] = {1, 2, 3, 4};
    __device__ int* second = numbers + 1;
    __constant__ short weights[2] = {10, -20};
    __device__ __noinline__ int twice(int* p, int n) { if (n & 1) return *p += n; return *p *= 2; }
    extern "C" __global__ void k(const __grid_constant__ Params p) {
      __shared__ int s[64];
      int t = threadIdx.x, own = t;
      s[t] = p.table[(t + p.shift) % 8];
      __syncthreads();
      p.out[t] = s[63 - t];
      __syncthreads();
      int* where = t % 3 == 0 ? &own : t % 3 == 1 ? &s[t] : &p.out[t];
      int sum = twice(where, t);
      p.out[t] = sum + numbers[t % 4] * weights[t % 2] + *second;
    })");
  const Array<int> out(64);
  struct {
    CUdeviceptr out;
    long long table[8];
    int shift;
  } params{out.address, {7, 1, 8, 2, 9, 4, 5, 3}, 3};
  ASSERT_EQ(run(load(ptx), {.threads = 64}, params), CUDA_SUCCESS);
  std::vector<int> want;
  for (int t = 0; t < 64; ++t) {
    const int start = t % 3 == 0 ? t : params.table[((t % 3 == 1 ? t : 63 - t) + 3) % 8];
    want.push_back((t % 2 != 0 ? start + t : 2 * start) + (t % 4 + 1) * (t % 2 != 0 ? -20 : 10) +
                   2);
  }
  EXPECT_EQ(out.read(), want);
}

TEST_F(Kernels, DivergedLanesMeetAgain) {
  const CUfunction kernel = load(compile(R"(
    extern "C" __global__ void k(unsigned* steps, unsigned* masks) {
      unsigned n = threadIdx.x + 1, count = 0;
      while (n != 1) { if (n & 1) n = 3 * n + 1; else n /= 2; ++count; }
      masks[threadIdx.x] = __activemask();
      steps[threadIdx.x] = __shfl_xor_sync(~0u, count, 1);
    })"));
  const Array<unsigned> steps(32);
  const Array<unsigned> masks(32);
  ASSERT_EQ(run(kernel, {}, steps, masks), CUDA_SUCCESS);
  std::vector<unsigned> want(32);
  for (unsigned t = 0; t < 32; ++t) {
    for (unsigned n = (t ^ 1) + 1; n != 1; n = n % 2 != 0 ? 3 * n + 1 : n / 2) ++want[t];
  }
  EXPECT_EQ(steps.read(), want);
  EXPECT_THAT(masks.read(), testing::Each(~0U));
}

TEST_F(Kernels, LanesOfOneWarpTakeTurnsAtALock) {
  const CUfunction kernel = load(compile(R"(
    extern "C" __global__ void k(int* lock, int* count) {
      while (atomicCAS(lock, 0, 1) != 0) {}
      __threadfence();
      ++*count;
      __threadfence();
      atomicExch(lock, 0);
    })"));
  const Array<int> count(std::vector{0});
  ASSERT_EQ(run(kernel, {.blocks = 3, .threads = 40}, Array(std::vector{0}), count), CUDA_SUCCESS);
  EXPECT_EQ(count.read()[0], 120);
}

TEST_F(Kernels, ChainedScanFinishesUnderEverySeed) {
  const CUfunction kernel = load(compile(R"(
    extern "C" __global__ void k(int* data, volatile long long* status, int* ticket) {
      __shared__ int tile, totals[4], before;
      if (threadIdx.x == 0) tile = atomicAdd(ticket, 1);
      __syncthreads();
      int lane = threadIdx.x % 32, warp = threadIdx.x / 32, x = data[tile * 128 + threadIdx.x];
      for (int d = 1; d < 32; d *= 2) { int y = __shfl_up_sync(~0u, x, d); if (lane >= d) x += y; }
      if (lane == 31) totals[warp] = x;
      __syncthreads();
      for (int w = 0; w < warp; ++w) x += totals[w];
      if (threadIdx.x == 127) {
        long long seen = 1;
        if (tile > 0) while ((seen = status[tile - 1]) == 0) __nanosleep(20);
        before = seen >> 1;
        status[tile] = seen + 2ll * x;
      }
      __syncthreads();
      data[tile * 128 + threadIdx.x] = before + x;
    })"));
  std::vector<int> input(128 * 200);
  for (size_t i = 0; i < input.size(); ++i) input[i] = int(i * 7 % 11);
  std::vector<int> want(input.size());
  std::inclusive_scan(input.begin(), input.end(), want.begin());
  for (int seed = 0; seed < 5; ++seed) {
    set_seed(seed);
    const Array data(input);
    ASSERT_EQ(run(kernel, {.blocks = 200, .threads = 128}, data, Array(std::vector<long long>(200)),
                  Array(std::vector{0})),
              CUDA_SUCCESS);
    EXPECT_TRUE(data.read() == want) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpusim
