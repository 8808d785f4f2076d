// Each check, on a kernel with that bug planted (when `bug` is set) and on its corrected twin.
#include <numeric>

#include "tests/gpusim/tests/harness.hpp"

namespace gpusim {
namespace {

using testing::HasSubstr;

struct Planted {
  const char* name;
  const char* message;  // part of the report
  Shape shape;
  const char* body;
  int (*twin_result)(int t) = nullptr;  // out[t], for t below 32
};

// `in` holds 0 to 1023, `zeros` is zeroed, `out` and `fresh` are unwritten, `s` has 2048 words.
constexpr const char* kPrelude = R"(
  #define KERNEL(name) template <bool bug> __device__ void name( \
      const int* in, int* out, int* zeros, int* fresh, int* s, int t, int b)
  #define ENTRY(name, suffix, bug) extern "C" __global__ void name##suffix( \
      const int* in, int* out, int* zeros, int* fresh) { \
    name<bug>(in, out, zeros, fresh, shared, threadIdx.x, blockIdx.x); }
  #define ENTRIES(name) ENTRY(name, _bug, true) ENTRY(name, _twin, false)
  #define ASM(code, ...) asm volatile(code :: __VA_ARGS__ : "memory")
  extern __shared__ __align__(1024) int shared[];
  unsigned at(const void* p) { return __cvta_generic_to_shared(p); }
  void await(volatile int* flag) { while (*flag == 0) {} }
  int ticket(int* counter) { return atomicAdd(counter, 1); }
  void copy(int* to, const int* from) { ASM("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(to)), "l"(from)); }
  void init(int* bar, int count) { ASM("mbarrier.init.shared.b64 [%0], %1;", "r"(at(bar)), "r"(count)); }
  void arrive(int* bar) { ASM("mbarrier.arrive.shared.b64 _, [%0];", "r"(at(bar))); }
  void wait(int* bar, int parity = 0) {
    ASM("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L; }", "r"(at(bar)), "r"(parity));
  }
  void bulk_load(int* to, const int* from, int* bar, int promised = 128) {
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at(bar)), "r"(promised));
    ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", "r"(at(to)), "l"(from), "r"(at(bar)));
  }
  void bulk_store(int* to, int* from) {
    ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128; cp.async.bulk.commit_group;", "l"(to), "r"(at(from)));
  }
  void bulk_wait() { ASM("cp.async.bulk.wait_group.read 0;"); }
  void proxy_fence() { ASM("fence.proxy.async;"); }
  // All of A and B is ones, so each result is 32.
  void fill_operands(int* s, int t, bool fence) {
    for (int i = t; i < 512; i += 128) s[i] = 0x01010101;
    if (fence) proxy_fence();
    __syncthreads();
  }
  int4 product(int* s, bool fence = true) {
    unsigned long long descriptor = at(s) >> 4 | 8ull << 16 | 16ull << 32;
    int4 d;
    if (fence) ASM("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0,%1,%2,%3}, %4, %4, 0; wgmma.commit_group.sync.aligned;"
                 : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "l"(descriptor) : "memory");
    return d;
  }
  void product_wait() { ASM("wgmma.wait_group.sync.aligned 0;"); }
)";

int same(int t) { return t; }
int neighbour(int t) { return t ^ 1; }
int thirty_two(int) { return 32; }

const Planted kPlanted[] = {
    {"global_overrun",
     "offset 4096 of an allocation of 4096 bytes",
     {1, 1024},
     "out[t] = in[t + bug];",
     same},
    {"global_underrun", "offset -4 of an allocation", {}, "out[t] = in[t - bug];", same},
    {"shared_overrun", "offset 8192 of 8192 bytes of shared", {}, "s[2016 + t + bug] = t;"},
    {"local_overrun",
     "bytes of local memory",
     {},
     "int a[8]; for (int i = 0; i < 8; ++i) a[in[i]] = t; out[t] = a[in[7] + bug];",
     same},
    {"misaligned_shared", "is not a multiple of 8", {}, "((int2*)(s + bug))[t] = {t, t};"},
    {"misaligned_vector",
     "is not a multiple of 16",
     {},
     "((int4*)out)[t] = ((const int4*)(in + bug))[t];",
     same},
    {"unwritten_global",
     "read of unwritten memory",
     {},
     "if (!bug) fresh[t] = t; __syncthreads(); out[t] = fresh[t ^ 1];",
     neighbour},
    {"unwritten_counter", "read of unwritten memory", {}, "atomicAdd(bug ? fresh : zeros, 1);"},
    {"unwritten_shared",
     "store of an undefined value",
     {},
     "if (t < 31) s[t] = t; __syncthreads(); int x = ((volatile int*)s)[t]; out[t] = bug || t < 31 "
     "? x + 1 : 32;",
     [](int t) { return t + 1; }},
    {"unwritten_histogram",
     "store of an undefined value",
     {},
     "if (!bug) s[t] = 0; __syncthreads(); atomicAdd(&s[t ^ 1], t); __syncthreads(); out[t] = "
     "s[t];",
     neighbour},
    {"read_after_write",
     "shared-memory race",
     {1, 64},
     "s[t ^ 1] = -2; __syncthreads(); s[t] = t; if (!bug) __syncthreads(); out[t] = s[t ^ 32];",
     [](int t) { return t + 32; }},
    {"write_after_read",
     "shared-memory race",
     {1, 64},
     "s[t] = t; __syncthreads(); out[t] = s[t ^ 32]; if (!bug) __syncthreads(); s[t] = -1;"},
    {"write_after_write", "shared-memory race", {1, 64}, "if (t % 32 == 0) s[0] = bug ? t : 1;"},
    {"race_in_a_warp",
     "shared-memory race",
     {},
     "s[t] = t; if (!bug) __syncwarp(); out[t] = s[t ^ 1];",
     neighbour},
    {"race_across_half_warps",
     "shared-memory race",
     {},
     "s[t] = t; __syncwarp(0xffff << (t & 16)); out[t] = s[t ^ (bug ? 16 : 1)];",
     neighbour},
    {"race_on_bytes", "shared-memory race", {}, "((char*)s)[t / (1 + bug)] = t;"},
    {"race_with_an_atomic",
     "shared-memory race",
     {1, 64},
     "s[t] = 0; __syncthreads(); atomicAdd(s, 1); if (!bug) __syncthreads(); out[t] = s[0] / 2;",
     thirty_two},
    {"race_past_a_named_barrier",
     "shared-memory race",
     {1, 96},
     R"(s[t] = t; if (t >= 64) return; ASM("bar.sync 1, 64;"); out[t] = s[bug ? t + 64 : t ^ 32];)"},
    {"divergent_barrier",
     "divergent barrier",
     {},
     R"(if (bug && t < 16) { ASM("bar.sync 0; // a"); out[t] = 1; } else { ASM("bar.sync 0; // b"); out[t] = in[t]; })",
     same},
    {"barrier_never_completes",
     "deadlock",
     {1, 64},
     R"(ASM("bar.sync 1, %0;", "n"(bug ? 96 : 64));)"},
    {"mask_without_the_caller",
     "leaves out lane 16",
     {},
     "out[t] = __shfl_xor_sync(bug ? 0xffff : ~0u, t, 1);",
     neighbour},
    {"mask_with_lanes_elsewhere",
     "wrong member mask",
     {},
     "int x = t; if (t < 16) x = __shfl_xor_sync(bug ? ~0u : 0xffff, t, 1); __syncthreads(); "
     "out[t] = x;"},
    {"masks_that_disagree",
     "wrong member mask",
     {},
     "out[t] = __ballot_sync(bug && t == 0 ? ~0u : 0xffff << (t & 16), 1);"},
    {"shuffle_from_an_absent_lane",
     "store of an undefined value",
     {},
     "if (t < 16) { int x = __shfl_down_sync(0xffff, t, 1); out[t] = bug || t < 15 ? x : 0; }"},
    {"payload_without_release",
     "no release and acquire",
     {2, 1},
     "if (b == 0) { *fresh = 7; if (!bug) __threadfence(); atomicExch(zeros, 1); }"
     "else { await(zeros); __threadfence(); *out = *fresh; }"},
    {"payload_without_acquire",
     "no release and acquire",
     {2, 1},
     R"(if (b == 0) { *fresh = 7; ASM("st.release.gpu.u32 [%0], 1;", "l"(zeros)); return; }
        for (int flag = 0; flag == 0;) {
          if (bug) asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(flag) : "l"(zeros) : "memory");
          else asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(flag) : "l"(zeros) : "memory");
        }
        *out = *fresh;)"},
    {"payload_with_a_block_fence",
     "no release and acquire",
     {2, 1},
     "if (b == 0) { *fresh = 7; bug ? __threadfence_block() : __threadfence(); atomicExch(zeros, "
     "1); }"
     "else { await(zeros); __threadfence(); *out = *fresh; }"},
    {"payload_of_another_warp",
     "no release and acquire",
     {2, 64},
     "if (b == 0) { fresh[t] = t; if (!bug) __syncthreads(); if (t == 0) { __threadfence(); "
     "atomicExch(zeros, 1); } }"
     "else { if (t == 0) { await(zeros); __threadfence(); } __syncthreads(); out[t] = fresh[t]; }",
     same},
    {"volatile_payload_without_fences",
     "need not be visible yet",
     {2, 32},
     "volatile int* payload = fresh;"
     "if (b == 0) { payload[t] = t; if (!bug) __threadfence(); ((volatile int*)zeros)[t] = 1; }"
     "else { await(zeros + t); if (!bug) __threadfence(); out[t] = payload[t]; }",
     same},
    {"two_blocks_write_one_word", "global-memory race", {2, 1}, "out[bug ? 0 : b] = b;"},
    {"global_race_in_a_block",
     "no barrier",
     {},
     "zeros[t] = t; if (!bug) __syncwarp(); out[t] = zeros[t ^ 1];",
     neighbour},
    {"global_write_after_read",
     "with the read",
     {},
     "out[t] = zeros[t ^ 1] + (t ^ 1); if (!bug) __syncwarp(); zeros[t] = 1;",
     neighbour},
    {"read_only_load_of_new_data",
     "non-coherent",
     {},
     "zeros[t] = t; __syncthreads(); out[t] = bug ? __ldg(zeros + (t ^ 1)) : zeros[t ^ 1];",
     neighbour},
    {"endless_loop", "deadlock", {}, R"(if (bug) ASM("{ L: bra L; }");)"},
    {"waits_for_a_block_not_started",
     "resident blocks spin",
     {64, 1},
     "int tile = bug ? b : ticket(zeros + 100); if (tile > 0) await(zeros + tile - 1); "
     "atomicExch(zeros + tile, 1);"},
    {"cp_async_without_wait",
     "use before wait",
     {},
     R"(copy(s + t, in + t); ASM("cp.async.commit_group;"); ASM("cp.async.wait_group %0;", "n"(bug ? 1 : 0)); out[t] = s[t];)",
     same},
    {"cp_async_without_barrier",
     "shared-memory race",
     {},
     R"(copy(s + t, in + t); ASM("cp.async.wait_all;"); if (!bug) __syncwarp(); out[t] = s[t ^ 1];)",
     neighbour},
    {"cp_async_on_an_mbarrier",
     "use before wait",
     {},
     R"(if (t == 0) init(s + 64, 32); __syncthreads(); copy(s + t, in + t);
        ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(s + 64))); if (!bug) wait(s + 64); out[t] = s[t ^ 1];)",
     neighbour},
    {"tracked_copy_that_its_own_thread_waits_for",
     "shared-memory race",
     {1, 64},
     R"(if (t == 0) init(s + 64, 32); __syncthreads();
        if (t >= 32) {
          if (bug) ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(s + 64)));
          copy(s + t - 32, in + t - 32);
          if (!bug) ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(s + 64)));
          asm volatile("cp.async.wait_all;" ::: "memory");
        }
        for (int i = 0; t < 32 && i < 200; ++i) __nanosleep(1);
        if (t < 32) { wait(s + 64); out[t] = s[t]; })",
     same},
    {"mbarrier_before_its_init",
     "no mbarrier was initialised",
     {1, 64},
     "if (t == 0) init(s, 64); if (!bug) __syncthreads(); arrive(s); wait(s);"},
    {"mbarrier_arrival_too_early",
     "shared-memory race",
     {1, 64},
     "if (t == 0) init(s + 64, 32); __syncthreads();"
     "if (t >= 32) { if (bug) arrive(s + 64); s[t - 32] = t - 32; if (!bug) arrive(s + 64); } else "
     "{ wait(s + 64); out[t] = s[t]; }",
     same},
    {"bulk_load_wrong_parity",
     "use before wait",
     {},
     "if (t == 0) { init(s + 64, 1); bulk_load(s, in, s + 64); } __syncthreads(); wait(s + 64, "
     "bug); out[t] = s[t];",
     same},
    {"bulk_load_wrong_byte_count",
     "deadlock",
     {},
     "if (t == 0) { init(s + 64, 1); bulk_load(s, in, s + 64, bug ? 256 : 128); } __syncthreads(); "
     "wait(s + 64);"},
    {"bulk_load_over_a_reader",
     "shared-memory race",
     {1, 64},
     "s[t] = t; if (t == 0) init(s + 64, 1); __syncthreads(); out[t] = s[t % 32]; if (!bug) "
     "__syncthreads();"
     "if (t == 0) { bulk_load(s, in + 32, s + 64); wait(s + 64); }",
     same},
    {"bulk_store_without_proxy_fence",
     "missing proxy fence",
     {},
     "s[t] = t; if (!bug) proxy_fence(); __syncthreads(); if (t == 0) { bulk_store(out, s); "
     "bulk_wait(); }",
     same},
    {"bulk_store_source_reused",
     "use before wait",
     {},
     "s[t] = t; proxy_fence(); __syncthreads(); if (t == 0) { bulk_store(out, s); if (!bug) "
     "bulk_wait(); }"
     "__syncthreads(); s[t] = -1; proxy_fence(); __syncthreads(); bulk_wait();",
     same},
    {"bulk_store_outlives_the_block",
     "ends before the wait",
     {},
     "s[t] = t; proxy_fence(); __syncthreads(); if (t == 0) { bulk_store(out, s); if (!bug) "
     "bulk_wait(); }",
     same},
    {"wgmma_result_before_wait",
     "still computing",
     {1, 128},
     "fill_operands(s, t, true); int4 d = product(s); if (!bug) product_wait(); out[t] = d.x; "
     "product_wait();",
     thirty_two},
    {"wgmma_without_proxy_fence",
     "missing proxy fence",
     {1, 128},
     "fill_operands(s, t, !bug); int4 d = product(s); product_wait(); out[t] = d.y;",
     thirty_two},
    {"wgmma_without_its_fence",
     "missing wgmma.fence",
     {1, 128},
     "fill_operands(s, t, true); int4 d = product(s, !bug); product_wait(); out[t] = d.z;",
     thirty_two},
    {"wgmma_without_a_later_fence",
     "accumulator was used since",
     {1, 128},
     "fill_operands(s, t, true); _Pragma(\"unroll 1\") for (int i = 0; i < in[2]; ++i) {"
     "if (!bug || i == 0) ASM(\"wgmma.fence.sync.aligned;\");"
     "int4 d = product(s, false); product_wait(); out[t] = d.z; }",
     thirty_two},
    {"wgmma_operand_reused",
     "use before wait",
     {1, 128},
     "fill_operands(s, t, true); int4 d = product(s); if (!bug) product_wait(); __syncthreads();"
     "s[t] = 0; proxy_fence(); __syncthreads(); product_wait(); out[t] = d.w;",
     thirty_two},
    {"ldmatrix_in_part_of_a_warp",
     "whole warp",
     {},
     R"(s[t] = t; __syncwarp(); if (bug && t > 7) return; int x;
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(x) : "r"(at(s + t % 8 * 4)) : "memory"); out[t] = x;)",
     same},
    {"trap", "gpusim: trap", {}, "if (in[t] == 31 + !bug) __trap();"},
};

const std::string& planted_ptx() {
  static const std::string ptx = [] {
    std::string source = kPrelude;
    for (const Planted& planted : kPlanted) {
      const std::string name = std::string("case_") + planted.name;
      source += "KERNEL(" + name + ") {" + planted.body + "}\n";
      source += "ENTRIES(" + name + ")\n";
    }
    return compile(source);
  }();
  return ptx;
}

class Checks : public SimTest, public testing::WithParamInterface<size_t> {
 protected:
  static CUfunction kernel(const char* suffix) {
    // The module's head, and this one kernel.
    const std::string& ptx = planted_ptx();
    const std::string name = std::string("case_") + planted().name + suffix;
    const size_t start = ptx.find(".entry " + name + "(");
    return load(ptx.substr(0, ptx.find(".entry ")) +
                    ptx.substr(start, ptx.find("\n}\n", start) + 3 - start),
                name.c_str());
  }
  static const Planted& planted() { return kPlanted[GetParam()]; }

  static CUresult run_with_seed(CUfunction function, int seed, const Array<int>& out) {
    std::vector<int> counting(1024);
    std::iota(counting.begin(), counting.end(), 0);
    set_seed(seed);
    Shape shape = planted().shape;
    shape.shared = 8192;
    return run(function, shape, Array(counting), out, Array(std::vector<int>(1024)),
               Array<int>(1024));
  }
  static constexpr int kSeeds = 8;
};

TEST_P(Checks, CatchTheBugAndPassItsTwin) {
  const CUfunction twin = kernel("_twin");
  const CUfunction bug = kernel("_bug");
  int named = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Array<int> out(1024);
    ASSERT_EQ(run_with_seed(twin, seed, out), CUDA_SUCCESS) << "seed " << seed;
    const std::vector<int> got = out.read();
    for (int t = 0; t < 32 && planted().twin_result; ++t)
      ASSERT_EQ(got[t], planted().twin_result(t));

    // Every schedule shows the bug, though some as another symptom.
    testing::internal::CaptureStderr();
    const CUresult result = run_with_seed(bug, seed, Array<int>(1024));
    const std::string report = testing::internal::GetCapturedStderr();
    EXPECT_NE(result, CUDA_SUCCESS) << "seed " << seed;
    EXPECT_THAT(report,
                testing::ContainsRegex("in kernel case_.*thread \\([0-9]+.*PTX line [0-9]+"));
    named += report.find(planted().message) != std::string::npos;
    gpusimRecover();
  }
  EXPECT_GT(named, 0) << "no report says: " << planted().message;
}

INSTANTIATE_TEST_SUITE_P(Planted, Checks, testing::Range<size_t>(0, std::size(kPlanted)),
                         [](const auto& test) { return kPlanted[test.param].name; });

using Reports = SimTest;

TEST_F(Reports, ASpinLoopThatFallsIntoItsHead) {
  const CUfunction kernel = load(R"(.version 8.0
    .target sm_75
    .address_size 64
    .entry k(.param .u64 p) {
      .reg .b64 a; .reg .b32 flag; .reg .pred q;
      ld.param.u64 a, [p]; mov.u32 flag, 0; bra head;
      again: ld.volatile.global.u32 flag, [a];
      head: setp.eq.u32 q, flag, 0; @q bra again;
    })");
  EXPECT_EQ(run(kernel, {}, Array(std::vector{1})), CUDA_SUCCESS);
  EXPECT_EQ(run(kernel, {}, Array(std::vector{0})), CUDA_ERROR_LAUNCH_TIMEOUT);
}

TEST_F(Reports, NameTheThreadAndTheLine) {
  const CUfunction kernel = load(R"(.version 8.0
    .target sm_75
    .address_size 64
    .entry k(.param .u64 p) {
      .reg .b64 a; .reg .b32 t, b;
      ld.param.u64 a, [p]; mov.u32 t, %tid.x; mov.u32 b, %ctaid.x;
      mad.lo.u32 t, b, 32, t; mad.wide.u32 a, t, 4, a;
      st.global.u32 [a], t;
    })");
  EXPECT_EQ(run(kernel, {3, 32}, Array<int>(95)), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(gpusimLastMessage(), HasSubstr("in kernel k, block (2,0,0), thread (31,0,0)\n"
                                             "  at PTX line 8: st.global.u32"));
}

}  // namespace
}  // namespace gpusim
