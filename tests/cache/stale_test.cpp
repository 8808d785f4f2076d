// Whatever goes into a kernel is in its stamp, so a stale one is never loaded.
#include "families/common/kernel_builder.hpp"
#include "runtime/compile/kernel_library.hpp"
#include "tests/cache/folder_fixture.hpp"

namespace accy::test {
namespace {

// Its product spells out all that it was made from.
class Transcriber final : public Compiler {
 public:
  std::string identity() override { return version; }
  std::vector<std::string> options(std::string_view) const override { return {option}; }
  std::string compile(const Source& source, std::string_view target) override {
    return joined({source.text, std::string(target), option, version});
  }
  std::string extract(std::string_view product, std::string_view) const override {
    return std::string(product);
  }

  std::string version = "19.1.7";
  std::string option = "-O2";
};

TEST(StaleKernels, EachChangeIsAMissAndNoChangeIsAHit) {
  const TemporaryFolder folder;
  Transcriber compiler;
  DeviceInfo cpu{.target = "znver3+avx2"};
  Source source = KernelBuilder(cpu, "copy/kernels/cpu/rows.cpp").launch({}).source;

  source = {source.name, source.full_text()};

  // Each run is a new process as far as the cache can tell.
  const auto compiles = [&] {
    const Settings settings;
    const Platform platform{.compiler = [&](Device::Kind) -> Compiler& { return compiler; }};
    const Store store(folder.path(), 1 << 30, settings.log);
    Counters counters;
    EXPECT_TRUE(KernelLibrary(settings, platform, store, counters).binary(source, cpu) ==
                compiler.compile(source, cpu.target));
    return counters.compiled.load();
  };
  // A header reaches the compiler only as part of the source's text.
  EXPECT_THAT(source.text, testing::Not(testing::HasSubstr("#include")));
  const std::size_t in_header = source.text.find("using Index = i64;");
  ASSERT_NE(in_header, std::string::npos);

  const std::pair<const char*, std::function<void()>> changes[] = {
      {"the first run", [] {}},
      {"the kernel's text", [&] { source.text += ";"; }},
      {"an included header", [&] { source.text.insert(in_header, " "); }},
      {"an option", [&] { compiler.option = "-O3"; }},
      {"the compiler", [&] { compiler.version = "19.1.8"; }},
      {"the CPU's features", [&] { cpu.target = "znver3-avx2"; }}};
  for (const auto& [what, change] : changes) {
    change();
    EXPECT_EQ(compiles(), 1) << what;
    EXPECT_EQ(compiles(), 0) << what;
  }
}

}  // namespace
}  // namespace accy::test
