#include <elf.h>
#include <pthread.h>

#include <cfenv>
#include <climits>
#include <cmath>
#include <cstring>
#include <future>

#include "support/file.hpp"
#include "tests/jit/cpu/kernels.hpp"

namespace accy::test {
namespace {

std::string compile_for(std::string_view target, const Source& source) {
  return jit_cpu::compiler().compile(source, target);
}

void expect_compile_error(const Source& source, const std::vector<std::string>& words) {
  expect_error([&] { compile_for("x86-64", source); }, ErrorCode::compile_failed, words);
}

TEST(CpuCompiler, EachArchitectureGetsItsInstructionSetAndVectorWidth) {
  struct Case {
    const char* name;
    const char* macros;
    int machine;
    int vector_bytes;
  };
  for (const auto& [name, macros, machine, vector_bytes] :
       {Case{"x86-64", "__SSE2__ && !__SSE4_2__", EM_X86_64, 16},
        Case{"x86-64-v2", "__SSE4_2__ && !__AVX__", EM_X86_64, 16},
        Case{"x86-64-v3", "__AVX2__ && __FMA__ && !__AVX512F__", EM_X86_64, 32},
        Case{"x86-64-v4", "__AVX512F__ && __AVX512BW__", EM_X86_64, 64},
        Case{"aarch64", "__ARM_NEON && !__SSE2__", EM_AARCH64, 16}}) {
    SCOPED_TRACE(name);
    const DeviceInfo info = jit_cpu::describe(name).value();
    EXPECT_EQ(info.cpu.vector_bytes, vector_bytes);
    const std::string object = compile_for(
        info.target, cpu_source("", std::string("\n#if !(") + macros + ")\n#error\n#endif"));
    Elf64_Ehdr header{};
    std::memcpy(&header, object.data(), sizeof header);
    EXPECT_EQ(header.e_machine, machine);
  }
  EXPECT_FALSE(jit_cpu::describe("sm_90"));
}

TEST(CpuCompiler, AFeatureChangesTheOptionsAndTheCode) {
  EXPECT_NE(jit_cpu::compiler().options("x86-64-v3"),
            jit_cpu::compiler().options("x86-64-v3,+gfni"));
  const Source needs_gfni = cpu_source("static_assert(__GFNI__);");
  EXPECT_NO_THROW(compile_for("x86-64-v3,+gfni,tune=znver3", needs_gfni));
  expect_compile_error(needs_gfni, {"__GFNI__"});
}

TEST(CpuCompiler, RefusesUnknownTargetsAndForms) {
  expect_refusal([] { compile_for("z80", cpu_source("")); }, {"z80", "x86-64-v3"});
  expect_refusal([] { compile_for("x86-64,fast", cpu_source("")); }, {"fast"});
  expect_refusal([] { jit_cpu::compiler().extract("bytes", "ptx"); }, {"ptx", "object"});
  EXPECT_EQ(jit_cpu::compiler().extract("bytes", "object"), "bytes");
}

TEST(CpuCompiler, AnErrorCarriesTheLogAndNothingIsPrinted) {
  testing::internal::CaptureStderr();
  expect_compile_error(cpu_source("\n#line 7 \"tile.cpp\"\nmisspelt();"),
                       {"kernel", "tile.cpp:7", "misspelt"});
  compile_for("x86-64", cpu_source("\n#warning only a warning\n"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(CpuCompiler, AFatalErrorInLlvmIsAnOrdinaryError) {
  const Source unselectable = cpu_source(
      "*(unsigned*)words[0] = crc(1, *(unsigned*)words[0]);",
      R"(extern "C" unsigned crc(unsigned, unsigned) asm("llvm.x86.sse42.crc32.32.32");)");
  expect_compile_error(unselectable, {"Cannot select"});
  EXPECT_NO_THROW(compile_for("x86-64-v2", unselectable));
}

TEST(CpuCompiler, SeesNoFile) {
  const TemporaryFolder folder;
  const std::filesystem::path header = folder.path() / "real.hpp";
  write_file(header, "// valid\n");
  expect_compile_error(cpu_source("", "\n#include \"" + header.string() + "\""), {"not found"});
  expect_compile_error(cpu_source("", "\n#include <stddef.h>"), {"not found"});
}

TEST(CpuCompiler, RefusesAGlobalConstructorThatNothingWouldRun) {
  expect_compile_error(cpu_source("", "int make(); int made = make();"), {"global constructor"});
}

TEST(CpuCompiler, AnUnrollThatCannotBeHonouredIsNoError) {
  EXPECT_NO_THROW(compile_for("x86-64", cpu_source(R"(
    #pragma clang loop unroll(full)
    for (void** link = (void**)words[0]; link; link = (void**)*link) link[1] = nullptr;)")));
}

TEST(CpuCompiler, ThreadsGetTheSameBytesWhateverTheirRoundingMode) {
  const Source source = cpu_source(R"(
    double* out = (double*)words[0];
    for (int i = 0; i < 8; ++i) out[i] = __builtin_exp(i + 0.5) / 3;)");
  const std::string expected = compile_for("x86-64-v3", source);
  std::vector<std::future<std::string>> objects;
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    objects.push_back(std::async(std::launch::async, [&, mode] {
      std::fesetround(mode);
      return compile_for("x86-64-v3", source);
    }));
  }
  for (auto& object : objects) EXPECT_TRUE(object.get() == expected);
}

TEST(CpuCompiler, DeepNestingCompilesOnAThreadWithASmallStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{128} << 10);
  const auto compile_nested = [](void*) -> void* {
    const std::string nested = std::string(200, '(') + "1" + std::string(200, ')');
    EXPECT_NO_THROW(compile_for("x86-64", cpu_source("*(int*)words[0] = " + nested + ";")));
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, compile_nested, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(CpuCompiler, IntegersWrapPointersAliasAndNanSurvives) {
  const auto backend = jit_cpu::open(1);
  const auto kernel = build(*backend, cpu_source(R"(
    int* out = (int*)words[0];
    float* same = (float*)words[1];
    const float nan = *(float*)words[2];
    out[1] = out[1] + 1 > out[1];
    out[2] = nan * 0 != 0;
    out[0] = 7;
    *same = 0;
    out[3] = out[0];)"));
  std::vector<int> out{0, INT_MAX, 0, -1};
  const float nan = NAN;
  launch(*backend, *kernel, out.data(), out.data(), &nan);
  EXPECT_THAT(out, testing::ElementsAre(0, 0, 1, 0));
}

}  // namespace
}  // namespace accy::test
