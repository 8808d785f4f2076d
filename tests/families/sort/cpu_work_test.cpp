// The quicksort's work, counted: the kernel is built with a counter in each loop over the keys.
#include <algorithm>
#include <cmath>

#include "runtime/plan/analysis.hpp"
#include "runtime/plan/executable.hpp"
#include "runtime/tuning/check.hpp"
#include "tests/families/sort/calls.hpp"

namespace accy::sort {
namespace {

void insert_after(std::string& text, std::string_view place, std::string_view addition) {
  const std::size_t at = text.find(place);
  ASSERT_NE(at, std::string::npos) << "the kernel no longer has: " << place;
  text.insert(at + place.size(), addition);
}

// With `worst_pivots`, every partition splits off only the least key, as the worst input would.
void add_counters(Launch& launch, Index* count, bool worst_pivots) {
  launch.source = {launch.source.name, launch.source.full_text()};
  std::string& text = launch.source.text;
  insert_after(text, "Index depth_limit;", "Index* count; Index worst_pivots;");
  launch.arguments.insert(launch.arguments.end(),
                          {reinterpret_cast<Index>(count), Index{worst_pivots ? 1 : 0}});
  insert_after(text, "kKeyBits = 8 * sizeof(Bits);", "const Args* counted;");
  insert_after(text, "ACCY_KERNEL() {", "counted = &args;");
  insert_after(text, "void take(Words words, int count = kWordLanes) {",
               "*counted->count += kWordLanes;");
  insert_after(text, "< count; parent = child) {", "*counted->count += 1;");
  insert_after(text, "for (Index i = 0; i < count; i += kWordLanes) {",
               "*counted->count += kWordLanes;");
  insert_after(text, "const Bits key = from[i];", "*counted->count += 1;");
  insert_after(text, "probe < kMostProbes; ++probe) {", "*counted->count += 1;");
  insert_after(text, "Words sample, Word& pivot) {", R"(
    if (counted->worst_pivots) {
      pivot = words[0];
      for (Index i = 0; i < count; ++i) pivot = lesser(pivot, words[i]);
      return ++pivot, true;
    })");
}

class QuicksortWork : public testing::Test {
 protected:
  void SetUp() override {
    if (test::device() != cpu()) GTEST_SKIP() << "for the CPU's candidates";
    target_.info.units = 1;
  }

  // The visits to keys, in units of n log2 n.
  double work(Index length, const KeyMaker& make_key, bool worst_pivots = false) {
    const RowsCall call{.key = DType::u32, .length = length};
    const OwnedOp op = call.op();
    const Signature signature =
        Signature::of_layouts(context_.family("sort"), op.view(), call.layouts(), target_.info);
    PlannedCall planned = plan_call(context_, signature, target_.info, {.pinned = "quick"});
    Index count = 0;
    add_counters(std::get<Launch>(planned.program.steps.back()), &count, worst_pivots);

    Random random(1);
    std::vector<std::uint32_t> keys(length);
    for (Index i = 0; i < length; ++i) keys[i] = static_cast<std::uint32_t>(make_key(i, random));
    std::vector<std::uint32_t> sorted(length);
    const std::vector tensors{view(keys.data(), {1, length}), view(sorted.data(), {1, length})};
    check_and_load(context_, planned, target_, Goal::load);
    Executable(planned, target_).run(op.view(), tensors);
    EXPECT_TRUE(std::ranges::is_sorted(sorted));
    return static_cast<double>(count) / (static_cast<double>(length) * std::log2(length));
  }

  Context context_{Config{}};
  Target target_{context_.backend(cpu())};
};

TEST_F(QuicksortWork, GrowsAsNLogNOnPatternsThatDefeatSimplePivots) {
  for (const Index n : {100'000, 1'000'000}) {
    const std::pair<const char*, KeyMaker> patterns[] = {
        {"random", any_bits},
        {"organ pipe", [=](Index i, Random&) { return std::min(i, n - i); }},
        {"rotated", [=](Index i, Random&) { return (i + n / 3) % n; }},
        {"sawtooth", [](Index i, Random&) { return i % 4096; }},
        {"rising and falling in turns", [=](Index i, Random&) { return i % 2 == 0 ? i : n - i; }},
        {"least keys at every ninth", [=](Index i, Random&) { return i % (n / 9) < 16 ? 0 : i; }},
        {"mostly equal", [](Index i, Random& random) { return i % 100 == 0 ? random.bits() : 5; }},
        {"few keys until the end", [=](Index i, Random&) { return i < n - 200 ? i % 100 : i; }},
        {"powers of two",
         [](Index, Random& random) { return random.bits() >> random.between(32, 63); }},
    };
    for (const auto& [name, pattern] : patterns) {
      const double measured = work(n, pattern);
      EXPECT_GT(measured, 0.02) << name << ", " << n;
      EXPECT_LT(measured, 1.2) << name << ", " << n;
    }
  }
}

// Twice log2 n partitions, and then heapsort's log2 n steps for each key.
TEST_F(QuicksortWork, IsBoundedEvenIfEveryPivotIsTheWorst) {
  for (const Index n : {3'000, 20'000, 200'000}) {
    const double measured = work(n, any_bits, true);
    EXPECT_GT(measured, 2) << n;
    EXPECT_LT(measured, 3.3) << n;
  }
}

}  // namespace
}  // namespace accy::sort
