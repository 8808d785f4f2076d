#include "runtime/compile/bundle.hpp"
#include "runtime/workload/flags.hpp"
#include "runtime/workload/text.hpp"
#include "support/file.hpp"
#include "tests/runtime/scripted.hpp"

namespace accy::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// Written out from the format's description, with the checksum from xxHash's own library.
const std::string kGoldenBundle =
    "ACCYBNDL\1\0\0\0\5\0\0\0"
    "\1\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0"
    "0.0.9"
    "\2\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0sm_90"
    "\3\0\0\0\0\0\0\0\12\0\0\0\0\0\0\0scan i8:4\n"
    "\4\0\0\0\0\0\0\0\14\0\0\0\0\0\0\0"
    "2TQA\1\0\0\0\0\0\0\0"
    "\5\0\0\0\3\0\0\0k-1\4\0\0\0\0\0\0\0code"
    "\x94\xe6\x69\x5a\x2c\x75\x22\x19"s;

TEST(BundleFormat, IsFrozen) {
  const Bundle bundle{"0.0.9", {"sm_90"}, "scan i8:4\n", {}, {{"k-1", "code"}}};
  const auto expect_same = [&](const Bundle& read) {
    EXPECT_EQ(
        std::tie(read.version, read.targets, read.workload, read.table, read.kernels),
        std::tie(bundle.version, bundle.targets, bundle.workload, bundle.table, bundle.kernels));
  };
  expect_same(parse_bundle(kGoldenBundle, "b"));
  const std::string written = serialize_bundle(bundle);
  expect_same(parse_bundle(written, "b"));
  const std::size_t before_kernels = kGoldenBundle.find("\5\0\0\0\3"s);
  EXPECT_EQ(written.substr(0, before_kernels), kGoldenBundle.substr(0, before_kernels));

  // The frame is from zstd's own command.
  const std::string compressed =
      "ACCYBNDL\1\0\0\0\1\0\0\0"
      "\x06\x00\x00\x00\x00\x00\x00\x00\x20\x00\x00\x00\x00\x00\x00\x00"
      "\x28\xb5\x2f\xfd\x20\x17\xb9\x00\x00\x05\x00\x00\x00\x03\x00\x00"
      "\x00\x6b\x2d\x31\x04\x00\x00\x00\x00\x00\x00\x00\x63\x6f\x64\x65"
      "\x51\x1d\xce\x97\x65\xed\x5d\xf6"s;
  EXPECT_EQ(parse_bundle(compressed, "b").kernels, bundle.kernels);

  const std::string with_a_later_kind_of_section =
      "ACCYBNDL\1\0\0\0\2\0\0\0"
      "\x63\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0?"
      "\3\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0w"
      "\x1a\x05\x3f\xd2\x62\x3e\x32\x20"s;
  EXPECT_EQ(parse_bundle(with_a_later_kind_of_section, "b").workload, "w");
}

TEST(BundleFormat, StoresWhatKernelsShareOnce) {
  Random random(1);
  std::string shared(20'000, '\0');
  for (char& byte : shared) byte = char(random.between(0, 255));
  Bundle bundle;
  for (int i = 0; i < 50; ++i) bundle.kernels[std::to_string(i)] = shared + std::to_string(i);
  const std::string bytes = serialize_bundle(bundle);
  EXPECT_LT(bytes.size(), 2 * shared.size());
  EXPECT_EQ(parse_bundle(bytes, "b").kernels, bundle.kernels);
}

TEST(BundleFormat, AnyDamageIsRefusedByTheFilesName) {
  const auto expect_bad = [](const std::string& bytes) {
    expect_refusal([&] { parse_bundle(bytes, "app.bundle"); }, {"app.bundle", "not a valid"});
  };
  for (std::size_t at = 0; at < kGoldenBundle.size(); ++at) {
    std::string flipped = kGoldenBundle;
    flipped[at] ^= 0x40;
    expect_bad(flipped);
    expect_bad(kGoldenBundle.substr(0, at));
  }
  expect_bad(kGoldenBundle + '\n');
}

TEST(WorkloadText, WordsAreQuotedAsInAShell) {
  EXPECT_THAT(split_words("  a\t'b \"#\\' c#d e\\ f'' \"\" # g'"),
              ElementsAre("a", "b \"#\\", "c#d", "e f", ""));
  EXPECT_THAT(split_words(R"("\n\x7f\"\\\q'")"), ElementsAre("\n\x7f\"\\\\q'"));
  expect_refusal([] { split_words("a 'b"); }, {"not closed"});
  expect_refusal([] { split_words("a \\"); }, {"one line"});
  expect_refusal([] { split_words(R"("\x4")"); }, {"two hexadecimal"});
  EXPECT_THAT(workload_lines("\xef\xbb\xbfone\r\n\ntwo\rthree"),
              ElementsAre("one", "", "two", "three"));
  expect_refusal([] { workload_lines("\xff\xfes\0"s); }, {"UTF-16"});
}

TEST(WorkloadText, AnyTextSurvivesALine) {
  const DeviceInfo device = describe_architecture("x86-64");
  Signature signature =
      Signature::of_layouts(find_family(builtin_families(), "scan"), OwnedOp(Scan{}).view(),
                            std::vector(2, Layout::row_major(DType::f32, {4})), device);
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    std::string text;
    for (Index length = random.between(0, 6); length > 0; --length) {
      text += random.pick({'a', 'n', ' ', '\'', '"', '\\', '#', '\n', '\r', '\0', '$', '\xff'});
    }
    signature.op = Scan{.combine = text};
    const std::string line = workload_line(signature, device, {});
    ASSERT_EQ(workload_lines(line).size(), 1);
    EXPECT_THAT(split_words(line),
                ElementsAre("scan", "f32:4", "--combine", text, "--device", "cpu"));
  }
}

TEST(WorkloadText, ALineTakesFlagsAsTheCommandDoes) {
  const DeviceInfo device = describe_architecture("x86-64");
  const auto recorded = [&](std::string_view line) {
    const CallArguments call = parse_call(split_words(line));
    return workload_line(accy::signature_of(call, device), device,
                         {call.kernel, call.deterministic});
  };
  EXPECT_EQ(recorded("SCAN --Axis -2 F32:4x3 --reverse --exclusive=false --combine=max"),
            recorded("scan f32:4x3 --axis=-2 --combine max --reverse=on"));
  EXPECT_EQ(recorded("map --expression --e0 --kernel=General --deterministic -- i8:4"),
            "map i8:4 --expression --e0 --deterministic --kernel general --device cpu");
  expect_refusal([&] { recorded("scan f32:4 --axis"); }, {"--axis", "missing"});
  expect_refusal([&] { recorded("scan f32:4 --axis 0 --axis 0"); }, {"--axis", "twice"});
  expect_refusal([&] { recorded("scan f32:4 --reverse=maybe"); }, {"--reverse", "maybe"});
  expect_refusal([&] { recorded("scan f32:4 -o out.npy"); }, {"-o", "not expected"});
}

using Deployment = ScriptedTest;

TEST_F(Deployment, EachDistinctCallIsRecordedOnceWithAllThatDecidesItsKernel) {
  const std::filesystem::path file = folder.path() / formatted("calls{}.txt", getpid());
  write_file(file, "# mine, without a line's end");
  config.record = folder.path() / "calls%p.txt";
  config.tune = Tune::blocking;
  for (int process = 0; process < 2; ++process) {
    const auto dispatcher = start();
    alignas(16) float data[16] = {};
    const auto at = [&](int offset) { return view(data + offset, {4}); };
    run_ones(*dispatcher);
    run_ones(*dispatcher, {.kernel = "b_rival", .deterministic = true});
    run_on(*dispatcher, {.factor = 0.1, .keep = ~0ULL}, {at(1), at(1)});
    // The scripted kernel ignores strides, so it needs room after this view too.
    run_on(*dispatcher, {}, {at(0), view(data + 11, {4}, {-1})});
    detail::Prepared::make(dispatcher, OwnedOp(Scale{}).view(), std::vector{at(0), at(4)}, {});
    expect_refusal([&] { run_ones(*dispatcher, {.kernel = "nope"}); }, {"unknown"});
  }
  EXPECT_EQ(read_file(file, 1000),
            "# mine, without a line's end\n"
            "scale f32:8 --factor 2 --device cpu\n"
            "scale f32:8 --factor 2 --deterministic --kernel b_rival --device cpu\n"
            "scale f32:4 --factor 0.1 --keep 18446744073709551615 --align 4,4 --in-place out "
            "--device cpu\n"
            "scale f32:4 --out f32:4@-1 --device cpu\n"
            "scale f32:4 --prepared --device cpu\n");
}

TEST_F(Deployment, CallsThatShareAKernelAndATuningShareALine) {
  config.record = folder.path() / "calls.txt";
  kernels["a_default"].needs_alignment = 16;
  const auto dispatcher = start();
  for (const int length : {100, 101, 110, 90, 10000, 10001}) run_ones(*dispatcher, {}, length);
  alignas(16) float data[204] = {};
  run_on(*dispatcher, {.factor = 2}, {view(data + 1, {100}), view(data + 104, {100})});
  EXPECT_EQ(read_file(*config.record, 1000),
            "scale f32:100 --factor 2 --device cpu\n"
            "scale f32:10000 --factor 2 --device cpu\n"
            "scale f32:100 --factor 2 --align 4,16 --device cpu\n");
}

TEST_F(Deployment, ARecordThatCannotBeWrittenIsNamedAndLaterCostsOneWarning) {
  config.record = folder.path() / "missing" / "calls.txt";
  expect_error([&] { start(); }, ErrorCode::io, {"Config::record", "calls.txt"});
  std::filesystem::create_directory(folder.path() / "missing");
  const auto dispatcher = start();
  std::filesystem::remove(folder.path() / "missing");
  run_ones(*dispatcher, {}, 1);
  run_ones(*dispatcher, {}, 2);
  EXPECT_THAT(split(log, '\n'), ElementsAre(HasSubstr("incomplete"), ""));
}

TEST_F(Deployment, DoingWithoutARowsKernelOrWithTheLastResortCostsOneWarning) {
  for (const std::string at_hand : {"z_general", "a_default"}) {
    config.jit = true;
    run_ones(*start(), {.kernel = at_hand});
    config.jit = false;
    if (at_hand == "a_default") config.tables = {table_naming("b_rival")};
    log.clear();
    const auto dispatcher = start();
    for (int call = 0; call < 2; ++call) EXPECT_EQ(run_ones(*dispatcher).kernel, at_hand);
    EXPECT_THAT(split(log, '\n'), ElementsAre(HasSubstr("runs " + at_hand), ""));
  }
}

TEST_F(Deployment, ABundleServesWithoutACompilerButOnlyItsOwnVersion) {
  Bundle bundle{std::string(accy_version()), {"chip"}, "", read_table(table_naming("b_rival"))};
  for (const char* kernel : {"b_rival", "z_general"}) {
    const Source source{"scale0", kernel};
    bundle.kernels[start()->context().library.stamp(source, info).text()] = kernel;
  }
  config.bundles = {folder.path() / "app.bundle"};
  write_file(config.bundles[0], serialize_bundle(bundle));
  compiler_identity = "";
  for (const bool jit : {true, false}) {
    config.jit = jit;
    EXPECT_EQ(run_ones(*start()).selected_by, SelectedBy::table);
    EXPECT_EQ(run_ones(*start(), {}, 1000).kernel, "b_rival");
  }
  expect_error(
      [&] { run_ones(*start(), {.kernel = "a_default"}); }, ErrorCode::missing_kernel,
      {"app.bundle", "for chip", "scale f32:8 --factor 2 --kernel a_default --device cpu"});
  EXPECT_EQ(log, "");
  EXPECT_FALSE(std::filesystem::exists(*config.cache_dir));

  bundle.version = "0.0.1";
  write_file(config.bundles[0], serialize_bundle(bundle));
  expect_error([&] { run_ones(*start()); }, ErrorCode::missing_kernel, {"app.bundle", "0.0.1"});
  compiler_identity = "compiler 1";
  config.jit = true;
  EXPECT_EQ(run_ones(*start()).selected_by, SelectedBy::table);
  EXPECT_EQ(compiles, 1);
}

}  // namespace
}  // namespace accy::test
