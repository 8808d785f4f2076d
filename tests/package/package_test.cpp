// accy as it is shipped: installed, moved elsewhere, and a guest in another program's process.
#include <sys/wait.h>

#include <cstdlib>
#include <memory>
#include <ostream>

#include "support/file.hpp"
#include "support/text.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using Command = std::vector<std::string>;

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

MATCHER(SucceedsQuietly, "") { return arg.status == 0 && arg.err.empty(); }

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

Outcome execute(const Command& command) {
  const TemporaryFolder folder;
  const fs::path out = folder.path() / "out";
  const fs::path err = folder.path() / "err";
  std::string line = "timeout 600";
  for (const std::string& word : command) line += " " + shell_word(word);
  line += formatted(" >{} 2>{}", shell_word(out.string()), shell_word(err.string()));
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(out, 1 << 24),
          read_file(err, 1 << 24)};
}

std::vector<std::string> output_lines(const Command& command) {
  const Outcome outcome = execute(command);
  EXPECT_THAT(outcome, SucceedsQuietly());
  const std::vector<std::string_view> lines = split(trimmed(outcome.out), '\n');
  return {lines.begin(), lines.end()};
}

class Package : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    root_ = std::make_unique<TemporaryFolder>();
    const fs::path first_prefix = root_->path() / "first";
    const std::string build = root_->path() / "consumer";
    installed_ = execute({CMAKE, "--install", BUILD_FOLDER, "--prefix", first_prefix});
    if (installed_.status != 0) return;
    fs::rename(first_prefix, prefix());
    installed_ = execute({CMAKE, "-S", CONSUMER_FOLDER, "-B", build, "-G", GENERATOR,
                          formatted("-DCMAKE_CXX_COMPILER={}", CXX),
                          "-DCMAKE_PREFIX_PATH=" + prefix().string()});
    if (installed_.status == 0) installed_ = execute({CMAKE, "--build", build});
  }
  static void TearDownTestSuite() { root_.reset(); }
  void SetUp() override { ASSERT_EQ(installed_.status, 0) << installed_; }

  static fs::path prefix() { return root_->path() / "moved prefix"; }
  static fs::path library(const char* name) { return prefix() / LIBDIR / name; }

  // Runs a program with this test's own, at first empty, cache. `environment` is for env(1).
  Outcome run_program(const fs::path& program, const Command& arguments,
                      const Command& environment = {}) const {
    Command command{"env", "ACCY_CACHE_DIR=" + cache_.path().string(), "env"};
    command.insert(command.end(), environment.begin(), environment.end());
    command.push_back(program);
    command.insert(command.end(), arguments.begin(), arguments.end());
    return execute(command);
  }
  Outcome consumer(const Command& arguments, const Command& environment = {}) const {
    return run_program(root_->path() / "consumer/consumer", arguments, environment);
  }

  // With `clang` and its LLVM loaded globally before accy's plugins, and after.
  void expect_both_work(const std::string& clang) const {
    constexpr int kLibraryMissing = 77;
    for (const char* order : {"llvm-before", "llvm-after"}) {
      const Outcome outcome = consumer({order, clang}, {"ACCY_CACHE_DIR=off"});
      if (outcome.status == kLibraryMissing) GTEST_SKIP() << clang << " is not installed";
      EXPECT_THAT(outcome, SucceedsQuietly()) << order;
    }
  }

 private:
  static inline std::unique_ptr<TemporaryFolder> root_;
  static inline Outcome installed_;
  TemporaryFolder cache_;
};

TEST_F(Package, TheLibraryAndPluginsExportOnlyTheirOwnSymbols) {
  const auto exports = [](const char* name) {
    return output_lines({NM, "-D", "-C", "--defined-only", "--format=just-symbols", library(name)});
  };
  EXPECT_THAT(exports("libaccy.so"),
              Each(testing::ContainsRegex("^((typeinfo|typeinfo name|vtable) for )?accy::")));
  EXPECT_THAT(exports("libaccy.so"), Each(Not(AnyOf(HasSubstr("jit_c"), HasSubstr("fmt::")))));
  EXPECT_THAT(exports("libaccy_c.so"), Each(StartsWith("accy_")));
  EXPECT_THAT(exports("libaccy_cpu_compiler.so"), Each(StartsWith("accy_cpu_")));
  EXPECT_THAT(exports("libaccy_cpu_runner.so"), Each(StartsWith("accy_cpu_")));
}

TEST_F(Package, TheLibraryNeedsOnlyTheLanguageRuntimeAndThePluginsNoSharedLlvm) {
  const auto needs = [](const char* name) {
    std::vector<std::string> lines = output_lines({READELF, "--dynamic", library(name)});
    std::erase_if(lines,
                  [](const std::string& line) { return line.find("(NEEDED)") > line.size(); });
    EXPECT_THAT(lines, Not(IsEmpty()));
    return lines;
  };
  EXPECT_THAT(
      needs("libaccy.so"),
      Each(testing::ContainsRegex(R"(\[(lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux))")));
  for (const char* plugin : {"libaccy_cpu_compiler.so", "libaccy_cpu_runner.so"}) {
    EXPECT_THAT(needs(plugin), Each(Not(AnyOf(HasSubstr("LLVM"), HasSubstr("clang")))));
  }
}

TEST_F(Package, ASecondProcessCompilesNothingAndOpensNoCompiler) {
  const std::string clang = library("libaccy_cpu_compiler.so");
  for (const auto& [device_name, compiler] : {std::pair{"cpu", clang}, {"cuda", "libnvrtc"}}) {
    SCOPED_TRACE(device_name);
    const Outcome first = consumer({"families", device_name});
    ASSERT_THAT(first, SucceedsQuietly());
    EXPECT_THAT(first.out, Not(StartsWith("compiled: 0\n")));
    EXPECT_THAT(first.out, HasSubstr(compiler));

    const Outcome second = consumer({"families", device_name});
    ASSERT_THAT(second, SucceedsQuietly());
    EXPECT_THAT(second.out, StartsWith("compiled: 0\n"));
    EXPECT_THAT(second.out, Not(AnyOf(HasSubstr(clang), HasSubstr("libnvrtc"))));
  }
}

TEST_F(Package, PkgConfigGivesFlagsThatBuildAProgram) {
  const TemporaryFolder folder;
  write_file(folder.path() / "main.cpp", R"(#include <accy/dtype.hpp>
    int main() { return accy::to_string(accy::DType::f32) != "f32"; })");
  // eval, because pkg-config escapes the blank in the prefix.
  const char* script = "eval $0 -std=c++20 main.cpp $(pkg-config --cflags --libs accy) && ./a.out";
  EXPECT_THAT(
      execute({"env", "-C", folder.path(), "PKG_CONFIG_PATH=" + library("pkgconfig").string(),
               "LD_LIBRARY_PATH=" + library("").string(), "sh", "-c", script, CXX}),
      SucceedsQuietly());
}

// It must outlive libaccy's soname, so it may name only the C library's.
TEST_F(Package, ACProgramBuiltByCMakeOrPkgConfigRunsAndNeedsOnlyTheCLibrary) {
  const TemporaryFolder folder;
  const std::string source = CONSUMER_FOLDER "/c";
  ASSERT_THAT(
      execute({CMAKE, "-S", source, "-B", folder.path(), "-G", GENERATOR,
               formatted("-DCMAKE_C_COMPILER={}", CC), "-DCMAKE_PREFIX_PATH=" + prefix().string()}),
      SucceedsQuietly());
  ASSERT_THAT(execute({CMAKE, "--build", folder.path()}), SucceedsQuietly());
  const char* script = R"(flags=$(pkg-config --cflags --libs accy_c)
    eval $0 -std=c99 -pedantic-errors '"$1/sort.c"' $flags '"-Wl,-rpath,$2"' -o by_hand)";
  ASSERT_THAT(
      execute({"env", "-C", folder.path(), "PKG_CONFIG_PATH=" + library("pkgconfig").string(), "sh",
               "-c", script, CC, source, library("")}),
      SucceedsQuietly());

  for (const char* name : {"by_cmake", "by_hand"}) {
    const Outcome outcome = run_program(folder.path() / name, {});
    EXPECT_THAT(outcome, SucceedsQuietly());
    EXPECT_EQ(outcome.out, "1 2 3\n");
    const std::string needs = execute({READELF, "--dynamic", folder.path() / name}).out;
    EXPECT_THAT(needs, HasSubstr("[libaccy_c.so.1]"));
    EXPECT_THAT(needs, Not(AnyOf(HasSubstr("[libaccy.so"), HasSubstr("[libstdc++"))));
  }
}

TEST_F(Package, ItServesAProjectThatAsksForAnEarlierVersionButNotALaterOne) {
  const auto configure = [](const char* version) {
    const TemporaryFolder folder;
    write_file(folder.path() / "CMakeLists.txt",
               formatted("cmake_minimum_required(VERSION 3.25)\nproject(app NONE)\n"
                         "find_package(accy {} REQUIRED)\n",
                         version));
    return execute({CMAKE, "-S", folder.path(), "-B", folder.path() / "build", "-G", GENERATOR,
                    "-Daccy_DIR=" + library("cmake/accy").string()});
  };
  EXPECT_THAT(configure("0.0.1"), SucceedsQuietly());
  EXPECT_THAT(configure("1000").err, HasSubstr("compatible"));
}

TEST_F(Package, NvrtcIsFoundInTheWheelBesideAccysOwn) {
  const TemporaryFolder site;
  const fs::path nvrtc = site.path() / "nvidia/cu13/lib/libnvrtc.so.13";
  fs::create_directories(nvrtc.parent_path());
  write_file(nvrtc, "found, but never opened");
  fs::create_directories(site.path() / "accy/bin");
  write_file(site.path() / "accy/__init__.py", "");
  fs::copy(prefix() / BINDIR / "accy", site.path() / "accy/bin");
  EXPECT_THAT(
      run_program(site.path() / "accy/bin/accy", {"devices"}, {"CUDA_HOME=", "CUDA_PATH="}).out,
      HasSubstr(nvrtc));
}

TEST_F(Package, TheInstalledCommandLineFindsItsPlugins) {
  const fs::path link = prefix().parent_path() / "accy-link";
  fs::create_symlink(prefix() / BINDIR / "accy", link);
  const TemporaryFolder folder;
  const fs::path result = folder.path() / "out.npy";
  EXPECT_THAT(run_program(link, {"run", "scan", "i32:10", "--device", "cpu", "-o", result}),
              SucceedsQuietly());
  EXPECT_TRUE(fs::exists(result));
}

TEST_F(Package, PluginsAreFoundAfterTheApplicationLeavesARelativeLibraryPathBehind) {
  EXPECT_THAT(consumer({"change-folder"}, {"-C", prefix(), "LD_LIBRARY_PATH=" LIBDIR}),
              SucceedsQuietly());
}

TEST_F(Package, AMissingPluginIsAnErrorThatSaysWhereItWasSought) {
  for (const char* name : {"libaccy_cpu_compiler.so", "libaccy_cpu_runner.so"}) {
    fs::rename(library(name), library("hidden"));
    const Outcome outcome = consumer({"change-folder"});
    fs::rename(library("hidden"), library(name));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("the cpu device is missing"));
    EXPECT_THAT(outcome.err, HasSubstr(library(name)));
  }
}

TEST_F(Package, AForkedChildMakesWarmAndColdCpuCalls) {
  EXPECT_THAT(consumer({"fork", "cpu"}), SucceedsQuietly());
}

TEST_F(Package, AForkedChildsCudaCallsThrow) {
  EXPECT_THAT(consumer({"fork", "cuda"}), SucceedsQuietly());
}

TEST_F(Package, AStaticDestructorMayCallAccy) {
  for (const char* state : {"warm", "unused"}) {
    const Outcome outcome = consumer({"static-destructor", state}, {"ACCY_CACHE_DIR=off"});
    EXPECT_THAT(outcome, SucceedsQuietly()) << state;
    EXPECT_EQ(outcome.out, "last words\n");
  }
}

TEST_F(Package, MainMayReturnWhileAnotherThreadCompiles) {
  EXPECT_THAT(consumer({"exit-while-compiling"}), SucceedsQuietly());
}

TEST_F(Package, MainMayReturnWhileTuningRuns) {
  for (const char* device : {"cpu", "cuda"}) {
    EXPECT_THAT(consumer({"exit-while-tuning", device}, {"ACCY_TUNE=background"}),
                SucceedsQuietly());
  }
}

TEST_F(Package, SignalsInterruptNothingAndTheirHandlersStayTheApplications) {
  for (const char* device : {"cpu", "cuda"}) {
    EXPECT_THAT(consumer({"signals", device}, {"ACCY_TUNE=background", "ACCY_TUNE_BUDGET=0.01"}),
                SucceedsQuietly());
  }
}

TEST_F(Package, ARecordedApplicationRunsFromABundleWithoutCompilersOrACache) {
  const TemporaryFolder folder;
  const std::string calls = folder.path() / "calls.txt";
  const std::string bundle = folder.path() / "app.bundle";
  for (const char* device : {"cpu", "cuda"}) {
    ASSERT_THAT(consumer({"families", device}, {"ACCY_RECORD=" + calls}), SucceedsQuietly());
  }
  ASSERT_THAT(run_program(prefix() / BINDIR / "accy",
                          {"compile", "--workload", calls, "--bundle", bundle, "--given-sizes"}),
              SucceedsQuietly());
  fs::rename(library("libaccy_cpu_compiler.so"), library("hidden"));
  for (const char* device : {"cpu", "cuda"}) {
    const Outcome outcome = consumer(
        {"families", device}, {"ACCY_BUNDLE=" + bundle, "ACCY_JIT=off", "ACCY_CACHE_DIR=off"});
    EXPECT_THAT(outcome, SucceedsQuietly());
    EXPECT_THAT(outcome.out, Not(HasSubstr("libnvrtc")));
  }
  fs::rename(library("hidden"), library("libaccy_cpu_compiler.so"));
}

TEST_F(Package, RunsBesideAnOlderClang) { expect_both_work("libclang-cpp.so.14"); }

TEST_F(Package, RunsBesideASharedClangOfItsOwnVersion) { expect_both_work("libclang-cpp.so.19.1"); }

}  // namespace
}  // namespace accy::test
