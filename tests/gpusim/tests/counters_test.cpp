// The counters of a launch, against numbers worked out by hand, and the times made from them.
#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

class Counters : public SimTest {
 protected:
  template <class... Arguments>
  static GpusimCounters count(const char* name, const Shape& shape, Arguments... arguments) {
    static const std::string ptx = compile(R"(
      extern "C" __global__ void gather(const int* in, int* out, int stride) {
        out[threadIdx.x] = in[threadIdx.x * stride];
      }
      template <class T> void banks(int stride) {
        extern __shared__ int4 s[];
        ((T*)s)[threadIdx.x * stride] = T{};
      }
      extern "C" __global__ void bytes(int stride) { banks<char>(stride); }
      extern "C" __global__ void words(int stride) { banks<int>(stride); }
      extern "C" __global__ void vectors(int stride) { banks<int4>(stride); }
      extern "C" __global__ void bulk(int* out, int stride) {
        __shared__ int4 s[32];
        s[threadIdx.x] = {};
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                     :: "l"(out + threadIdx.x * stride), "r"((int)__cvta_generic_to_shared(s)) : "memory");
      }
      extern "C" __global__ void loop(int turns) {
        float x = 0; double y = 0; int z = 0;
        #pragma unroll 1
        for (int i = 0; i < turns; ++i) {
          asm volatile("add.f32 %0, %0, %0; add.f32 %0, %0, %0; add.f64 %1, %1, %1;"
                       "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2,%2}, {%2}, {%2}, {%2,%2};"
                       : "+f"(x), "+d"(y), "+r"(z));
          __syncwarp();
          __syncthreads();
        }
      })");
    EXPECT_CU(run(load(ptx, name), shape, arguments...));
    GpusimCounters counters{};
    gpusimLastCounters(&counters);
    return counters;
  }
};

TEST_F(Counters, GlobalBytesAndSectors) {
  const Array in(std::vector<int>(1024));
  for (const auto& [stride, sectors] : {std::pair(0, 1U), {1, 4}, {2, 8}, {8, 32}, {32, 32}}) {
    const GpusimCounters counters = count("gather", {}, in, Array<int>(32), stride);
    EXPECT_EQ(counters.global_bytes_read, 128U);
    EXPECT_EQ(counters.global_bytes_written, 128U);
    EXPECT_EQ(counters.global_sectors, sectors + 4) << "stride " << stride;
  }
}

TEST_F(Counters, LanesThatShareABulkStoreCountOnce) {
  EXPECT_EQ(count("bulk", {}, Array<int>(1024), 0).global_sectors, 4U);
  EXPECT_EQ(count("bulk", {}, Array<int>(1024), 32).global_sectors, 128U);
}

TEST_F(Counters, BankConflicts) {
  struct Case {
    const char* kernel;
    int stride;
    unsigned wavefronts;
    unsigned conflicts;
  };
  for (const Case& c : {Case{"words", 0, 1, 0},
                        {"words", 1, 1, 0},
                        {"words", 2, 2, 1},
                        {"words", 32, 32, 31},
                        {"words", 33, 1, 0},
                        {"bytes", 1, 1, 0},
                        {"bytes", 8, 2, 1},
                        {"vectors", 1, 4, 0},
                        {"vectors", 8, 32, 28}}) {
    const GpusimCounters counters = count(c.kernel, {.shared = 8192}, c.stride);
    EXPECT_EQ(counters.shared_wavefronts, c.wavefronts) << c.kernel << " " << c.stride;
    EXPECT_EQ(counters.bank_conflicts, c.conflicts) << c.kernel << " " << c.stride;
  }
}

TEST_F(Counters, InstructionsByClassAndBarriers) {
  const GpusimCounters counters = count("loop", {3, 64}, 10);
  const unsigned turns = 3 * 2 * 10;
  EXPECT_EQ(counters.float_instructions, 2 * turns);
  EXPECT_EQ(counters.double_instructions, turns);
  EXPECT_EQ(counters.tensor_instructions, turns);
  EXPECT_EQ(counters.tensor_multiplies, 8 * 8 * 16 * turns);
  EXPECT_EQ(counters.warp_instructions, turns);
  EXPECT_EQ(counters.barriers, 30U);
  EXPECT_EQ(counters.blocks, 3U);
}

TEST_F(Counters, EventsReportTheDocumentedFormula) {
  CUevent start = nullptr;
  CUevent end = nullptr;
  EXPECT_CU(cuEventCreate(&start, 0));
  EXPECT_CU(cuEventCreate(&end, 0));
  for (const int seed : {1, 2}) {
    set_seed(seed);
    EXPECT_CU(cuEventRecord(start, nullptr));
    const GpusimCounters c = count("loop", {3, 64}, 100);
    EXPECT_CU(cuEventRecord(end, nullptr));
    float milliseconds = 0;
    EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
    EXPECT_CU(cuEventSynchronize(end));
    EXPECT_CU(cuEventElapsedTime(&milliseconds, start, end));
    const double others = c.integer_instructions + c.memory_instructions + c.control_instructions;
    const double cycles = (others + 600 * (2 + 2 + 1 + 1)) / 4 + 600 + 16 * 300;
    EXPECT_FLOAT_EQ(milliseconds, (2000 + cycles / 3) * 1e-6);
  }
}

}  // namespace
}  // namespace gpusim
