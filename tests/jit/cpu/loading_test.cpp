#include <cmath>
#include <fstream>

#include "tests/jit/cpu/kernels.hpp"

namespace accy::test {
namespace {

bool is_executable(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  char dash = 0;
  for (std::string mode, rest;
       maps >> std::hex >> begin >> dash >> end >> mode && std::getline(maps, rest);) {
    if (begin <= address && address < end) return mode[2] == 'x';
  }
  return false;
}

TEST(CpuLoading, KernelsOfOneNameStayApartAndOutliveTheirBackend) {
  const auto one = build(*jit_cpu::open(1), cpu_source("*(int*)words[0] = 1;"));
  const auto two = build(*jit_cpu::open(1), cpu_source("*(int*)words[0] = 2;"));
  std::vector<int> out(2);
  launch(*jit_cpu::open(1), *one, &out[0]);
  launch(*jit_cpu::open(1), *two, &out[1]);
  EXPECT_THAT(out, testing::ElementsAre(1, 2));
}

TEST(CpuLoading, TheCodeGoesWithItsKernel) {
  const auto backend = jit_cpu::open(1);
  auto kernel = build(*backend, cpu_source("*(void**)words[0] = (void*)&kernel;"));
  std::uintptr_t code = 0;
  launch(*backend, *kernel, &code);
  EXPECT_TRUE(is_executable(code));
  kernel.reset();
  EXPECT_FALSE(is_executable(code));
}

// The oldest architecture has the fewest instructions, so it needs the most help.
TEST(CpuLoading, WhatClangCallsInPlaceOfInstructionsIsThere) {
  const auto backend = jit_cpu::open(1);
  const auto kernel = build(*backend, cpu_source(R"(
    const double x = *(double*)words[0];
    const float f = x;
    double* out = (double*)words[1];
    #define BOTH(name, ...) \
      *out++ = __builtin_##name(x __VA_OPT__(,) __VA_ARGS__); \
      *out++ = __builtin_##name##f(f __VA_OPT__(,) __VA_ARGS__);
    BOTH(exp) BOTH(log) BOTH(tanh) BOTH(erf) BOTH(sqrt) BOTH(floor) BOTH(roundeven)
    BOTH(fma, 3, 1) BOTH(fmod, 2) BOTH(pow, 1.5)
    *out++ = _Float16(x);
    *out++ = double((__int128(x) << 100) / __int128(x + 1));
    const long bytes = long(x) * 8;
    __builtin_memset(out, 0, bytes);
    __builtin_memmove(out + 1, words[1], bytes);)"),
                            backend->info().family);
  const double x = 2.5;
  std::vector<double> expected;
  for (const double value : {std::exp(x), std::log(x), std::tanh(x), std::erf(x), std::sqrt(x), 2.0,
                             2.0, 8.5, 0.5, std::pow(x, 1.5)}) {
    expected.insert(expected.end(), 2, value);
  }
  expected.insert(expected.end(), {2.5, std::ldexp(2.0 / 3, 100), 0, std::exp(x), std::exp(x)});
  std::vector<double> out(expected.size(), -1);
  launch(*backend, *kernel, &x, out.data());
  for (std::size_t i = 0; i < out.size(); ++i) EXPECT_FLOAT_EQ(out[i], expected[i]) << i;
}

TEST(CpuLoading, WhatCannotBeLoadedIsAnErrorThatSaysWhy) {
  const auto backend = jit_cpu::open(1);
  const auto expect_unloadable = [&](const std::string& name, const std::string& object,
                                     const std::string& why) {
    expect_error([&] { backend->load(name, object, nullptr); }, ErrorCode::compile_failed,
                 {name, why});
  };
  Compiler& compiler = jit_cpu::compiler();
  const std::string target(backend->info().target);
  const std::string foreign = backend->info().family == "aarch64" ? "x86-64" : "aarch64";

  testing::internal::CaptureStderr();
  expect_unloadable("other", compiler.compile(cpu_source(""), target), "not found");
  expect_unloadable("kernel", compiler.compile(cpu_source(""), foreign), "compiled for");
  expect_unloadable("kernel", "", "cannot load");
  expect_unloadable("kernel", compiler.compile(cpu_source(""), target).substr(0, 200),
                    "cannot load");
  // The process has this function, but kernels are not given it.
  const Source calls_libc = cpu_source("getpid();", R"(extern "C" int getpid();)");
  expect_unloadable("kernel", compiler.compile(calls_libc, target), "getpid");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace accy::test
