#include <elf.h>
#include <sys/resource.h>

#include <cstdlib>
#include <future>

#include "jit/cuda/cuda.hpp"
#include "support/file.hpp"
#include "tests/harness/harness.hpp"
#include "tests/jit/cuda/own_process.hpp"

namespace accy::test {
namespace {

using jit_cuda::compiler;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Source kernel_with(const std::string& body) {
  return {"sample",
          "struct Args { float* x; };\n"
          "extern \"C\" __global__ void sample(const Args args) {\n" +
              body + "\n}\n"};
}

const Source kDoubling = kernel_with("args.x[threadIdx.x] *= 2;");

TEST(CudaCompiler, MakesPtxAndCubinForEveryNamedArchitecture) {
  EXPECT_THAT(jit_cuda::architectures(), testing::ElementsAre("sm_75", "sm_80", "sm_86", "sm_89",
                                                              "sm_90", "sm_100", "sm_120"));
  for (const std::string& name : jit_cuda::architectures()) {
    const std::string product = compiler().compile(kDoubling, jit_cuda::describe(name)->target);
    EXPECT_THAT(compiler().extract(product, "ptx"), HasSubstr(".target " + name + "\n"));
    EXPECT_THAT(compiler().extract(product, "cubin"), StartsWith(ELFMAG));
  }
}

TEST(CudaCompiler, DescribesTypicalDevices) {
  const DeviceInfo hopper = jit_cuda::describe("sm_90").value();
  EXPECT_TRUE(hopper.is_cuda());
  EXPECT_EQ(hopper.cuda.capability, 90);
  EXPECT_EQ(hopper.cuda.shared_bytes_per_block, 232448);
  EXPECT_EQ(hopper.useful_alignment, 16);
  // An H100's data sheet gives 67 TFLOP/s in f32, and half that in f64.
  EXPECT_NEAR(hopper.units * hopper.clock_ghz * 2 * hopper.cuda.rates.f32_multiplies, 67e3, 1e3);
  EXPECT_NEAR(hopper.units * hopper.clock_ghz * 2 * hopper.cuda.rates.f64_multiplies, 34e3, 1e3);
  EXPECT_EQ(jit_cuda::describe("sm_75")->cuda.threads_per_unit, 1024);
  for (const char* name : {"sm_70", "sm_900", "90", "", "x86-64-v3"}) {
    EXPECT_FALSE(jit_cuda::describe(name)) << name;
  }
}

TEST(CudaCompiler, ATargetNewerThanNvrtcGetsPtxAlone) {
  const std::string product = compiler().compile(kDoubling, "sm_990");
  EXPECT_THAT(compiler().extract(product, "ptx"), HasSubstr(".entry sample"));
  expect_error([&] { compiler().extract(product, "cubin"); }, ErrorCode::unsupported,
               {"sm_990", "NVRTC"});
}

TEST(CudaCompiler, RefusesBadTargetsFormsAndProducts) {
  expect_error([] { compiler().compile(kDoubling, "sm_30"); }, ErrorCode::unsupported, {"sm_30"});
  expect_refusal([] { compiler().compile(kDoubling, "hopper"); }, {"hopper"});
  expect_refusal([] { compiler().extract(compiler().compile(kDoubling, "sm_90"), "object"); },
                 {"object", "ptx"});
  expect_refusal([] { compiler().extract("no product", "ptx"); }, {"not a compiled"});
}

TEST(CudaCompiler, ErrorsCarryTheLog) {
  expect_error([] { compiler().compile(kernel_with("undeclared = 1;"), "sm_90"); },
               ErrorCode::compile_failed, {"sample.cu(3)", "undeclared", "sm_90"});
  // Only the assembler sees this one, after the PTX is complete.
  expect_error([] { compiler().compile(kernel_with("asm volatile(\"frobnicate;\");"), "sm_90"); },
               ErrorCode::compile_failed, {"frobnicate"});
}

TEST(CudaCompiler, KeepsSubnormalsAndRoundsDivisionAndRootsCorrectly) {
  const Source source = kernel_with(
      "auto root = []<class T>(T x) requires (sizeof(T) == 4) { return sqrtf(x); };\n"
      "args.x[0] = root(args.x[1]) / args.x[2];");
  const std::string ptx = compiler().extract(compiler().compile(source, "sm_90"), "ptx");
  EXPECT_THAT(ptx, HasSubstr("sqrt.rn.f32"));
  EXPECT_THAT(ptx, HasSubstr("div.rn.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr(".ftz")));
}

TEST(CudaCompiler, ThreadsCompileAtOnceAndAgree) {
  rlimit before{};
  getrlimit(RLIMIT_STACK, &before);
  std::vector<std::future<std::string>> products(4);
  for (auto& product : products) {
    product = std::async(std::launch::async, [] { return compiler().compile(kDoubling, "sm_80"); });
  }
  const std::string expected = compiler().compile(kDoubling, "sm_80");
  for (auto& product : products) EXPECT_TRUE(product.get() == expected);
  rlimit after{};
  getrlimit(RLIMIT_STACK, &after);
  EXPECT_EQ(after.rlim_cur, before.rlim_cur);
}

TEST(CudaCompiler, MainMayReturnWhileAnotherThreadCompiles) {
  if (!in_own_process()) return;
  static std::atomic<bool> compiled = false;
  // Later than NVRTC's handlers, so the process lives for as long as the compile might crash it.
  std::atexit([] { compiled.wait(false); });
  Source slow = kDoubling;
  slow.text +=
      "template <int N> float f(float x) { return N * x + f<N - 1>(x * x); }\n"
      "template <> float f<0>(float x) { return x; }\n";
  for (int i = 0; i < 20; ++i) {
    slow.text += formatted("__global__ void k{}(float* x) {{ *x = f<90>(*x); }}\n", i);
  }
  std::thread([slow] {
    compiler().compile(slow, "sm_80");
    compiled = true;
    compiled.notify_all();
  }).detach();
  // The compile begins once this is loaded.
  while (mapped_files().find("libnvrtc-builtins") == std::string::npos) std::this_thread::yield();
}

TEST(CudaCompiler, IsIdentifiedWithoutBeingLoaded) {
  if (!in_own_process()) return;
  EXPECT_THAT(compiler().identity(), StartsWith("nvrtc-"));
  EXPECT_NE(compiler().options("sm_90"), compiler().options("sm_90a"));
  EXPECT_TRUE(jit_cuda::dependencies().at(1).found);
  EXPECT_THAT(mapped_files(), Not(HasSubstr("libnvrtc")));
  compiler().compile(kDoubling, "sm_90");
  EXPECT_THAT(mapped_files(), HasSubstr("libnvrtc"));
}

TEST(CudaCompiler, NeedsNoDriver) {
  // The loader stops at this file, so even a machine's real driver is out of reach.
  const TemporaryFolder folder;
  write_file(folder.path() / "libcuda.so.1", "");
  if (!in_own_process({{"LD_LIBRARY_PATH", folder.path()}})) return;
  EXPECT_EQ(jit_cuda::device_count(), 0);
  expect_error([] { jit_cuda::open(0); }, ErrorCode::unavailable,
               {"no CUDA driver", "libcuda.so.1"});
  EXPECT_FALSE(jit_cuda::dependencies().at(0).found);
  EXPECT_THAT(compiler().extract(compiler().compile(kDoubling, "sm_90"), "cubin"),
              StartsWith(ELFMAG));
}

TEST(CudaCompiler, WorksFromAToolkitOffTheLoadersPath) {
  const TemporaryFolder toolkit;
  const std::filesystem::path real = std::filesystem::canonical(ACCY_TEST_NVRTC);
  std::filesystem::create_directory_symlink(real.parent_path(), toolkit.path() / "lib64");
  if (!in_own_process({{"CUDA_HOME", toolkit.path()}, {"LD_LIBRARY_PATH", ""}})) return;
  EXPECT_THAT(compiler().extract(compiler().compile(kDoubling, "sm_90"), "ptx"),
              HasSubstr(".entry sample"));
  EXPECT_THAT(mapped_files(), HasSubstr((real.parent_path() / "libnvrtc-builtins").string()));
}

}  // namespace
}  // namespace accy::test
