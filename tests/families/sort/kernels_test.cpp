// Every candidate against the reference, where its algorithm changes course.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/families/sort/calls.hpp"

namespace accy::sort {
namespace {

bool on_cuda() { return test::device().kind() == Device::Kind::cuda; }

// One call of each form. Most tests use only these, since other types cost compiles.
constexpr RowsCall kKeys{.form = Form::keys, .key = DType::f32};
constexpr RowsCall kIndices{.form = Form::indices, .key = DType::f32, .value = DType::i32};
constexpr RowsCall kPairs{.form = Form::values, .key = DType::i64, .value = DType::f32};

// The direction and placement alternate with the length.
RowsCall sized(RowsCall call, Index rows, Index length) {
  call.rows = rows;
  call.length = length;
  call.descending = length % 2 == 1;
  call.in_place = length % 3 != 0;
  return call;
}

// Any bits, with many repeats, zeros and infinities of both signs, and the extreme patterns.
KeyMaker awkward_keys(DType dtype) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  const std::uint64_t infinity = bits_of(INFINITY, dtype);
  return [=](Index /*position*/, Random& random) {
    if (random.chance(0.7)) return random.bits();
    return random.pick<std::uint64_t>({0, 1, infinity, infinity + 1, sign - 1}) |
           (random.chance(0.5) ? sign : 0);
  };
}

void expect_both_sides(const RowsCall& call, std::string_view kernel, Index rows,
                       std::initializer_list<Index> lengths) {
  for (const Index length : lengths) {
    for (const Index near : {length - 1, length, length + 1}) {
      expect_sorts(sized(call, rows, near), awkward_keys(call.key), kernel);
    }
  }
}

TEST(SortKernels, PassSelftest) {
  test::expect_selftest_passes("sort", test::full() ? 12 : 1);
  test::expect_selftest_passes("argsort", test::full() ? 8 : 1);
}

TEST(SortKernels, SortShortRowsOfEveryLength) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    for (Index length = 1; length <= (on_cuda() ? 34 : 270); ++length) {
      expect_sorts(sized(call, on_cuda() ? 1 + length % 3 : 17 + length % 16, length),
                   awkward_keys(call.key));
    }
  }
}

TEST(SortKernels, SortRowsWithGapsBetweenThem) {
  for (const Index length : {1, 7, 2100}) {
    const Dims shape{2, 3, length};
    const Layout padded{DType::f32, shape, {3 * (length + 3), length + 3, 1}};
    const Layout dense = Layout::row_major(DType::f32, shape);
    test::expect_every_kernel_right({Sort{}, {padded, dense}});
    test::expect_every_kernel_right({Sort{}, {dense, padded}});
    if (!test::full()) continue;
    const Layout scattered{DType::f32, shape, {-length, 2 * length + 1, 1}};
    test::expect_every_kernel_right({Sort{}, {scattered, padded, dense, scattered}});
  }
}

TEST(SortKernels, KeepTheBitsOfEveryType) {
  std::vector<DType> types{DType::boolean, DType::f16};
  if (test::full()) types.assign(std::begin(kRealTypes), std::end(kRealTypes));
  for (const DType dtype : types) {
    std::vector<RowsCall> calls{{.form = Form::keys, .key = dtype},
                                {.form = Form::values, .key = dtype, .value = DType::u8}};
    if (test::full()) {
      calls.push_back({.form = Form::values, .key = dtype, .value = DType::f64});
      calls.push_back({.form = Form::indices, .key = dtype, .value = DType::i64});
    }
    for (const RowsCall& call : calls) {
      // Each CUDA candidate is a compile, so one of each algorithm stands for the others.
      const bool all = test::full() || !on_cuda();
      expect_sorts(sized(call, 19, 29), awkward_keys(dtype), all ? "" : "warp_8");
      expect_sorts(sized(call, 2, 700), awkward_keys(dtype), all ? "" : "block_256x8");
      for (const Index length : {17'001, 17'002}) {
        expect_sorts(sized(call, 1, length), awkward_keys(dtype), all ? "" : "onesweep_256x8");
      }
    }
  }
}

TEST(SortKernels, SortAnyDistribution) {
  const Index length = on_cuda() ? 4'500 : 70'000;
  using Numbers = std::function<Index(Index, Random&)>;
  const std::pair<const char*, Numbers> distributions[] = {
      {"equal", [](Index, Random&) { return 7; }},
      {"rising", [](Index i, Random&) { return i - 100; }},
      {"falling", [](Index i, Random&) { return 100 - i; }},
      {"rising with ties", [](Index i, Random&) { return i / 3; }},
      {"falling with ties", [](Index i, Random&) { return -i / 3; }},
      {"rising but for the last", [&](Index i, Random&) { return (i + 1) % length; }},
      {"falling but for the first", [&](Index i, Random&) { return (length - i) % length; }},
      {"organ pipe", [&](Index i, Random&) { return std::min(i, length - i); }},
      {"sawtooth", [](Index i, Random&) { return i % 256; }},
      {"two values", [](Index, Random& random) { return random.between(0, 1); }},
      {"16 values", [](Index, Random& random) { return random.between(-8, 7); }},
      {"rare outliers", [](Index i, Random& random) { return i % 999 ? 5 : random.between(0, 9); }},
      {"only high bits", [](Index, Random& random) { return random.between(0, 200) << 40; }},
      {"tight clusters far apart",
       [](Index, Random& random) {
         return (random.between(-2, 1) << 61) + random.between(0, 999);
       }},
  };
  for (const auto& [name, numbers] : distributions) {
    SCOPED_TRACE(name);
    for (RowsCall call : {kKeys, kIndices, kPairs}) {
      call.length = length;
      const KeyMaker make_key = [&, next = numbers](Index i, Random& random) {
        return bits_of(next(i, random), call.key);
      };
      // gpusim is slow, and only onesweep's course depends on the keys.
      const char* const kernels = on_cuda() && !test::full() ? "onesweep_256x8" : "";
      expect_sorts(call, make_key, kernels);
      call.descending = call.in_place = true;
      if (test::full()) expect_sorts(call, make_key, kernels);
    }
  }
}

TEST(SortKernels, SortAMillionKeys) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    const bool all = test::full() || !on_cuda();
    if (!all && call.form != Form::keys) continue;
    expect_sorts(sized(call, 1, 1'000'003), any_bits, all ? "" : "onesweep_384x16");
  }
}

class CpuSort : public testing::Test {
  void SetUp() override {
    if (on_cuda()) GTEST_SKIP() << "for the CPU's candidates";
  }
};

TEST_F(CpuSort, QuicksortLeavesTheCacheAndTakesThreads) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    expect_both_sides(call, "quick", 1, {2048, 4096, 8192, 16384});
    expect_both_sides(call, "quick", 3, {16384});
  }
}

TEST_F(CpuSort, QuicksortWidensWordsWherePositionsNeedIt) {
  expect_both_sides({.form = Form::values, .key = DType::f16, .value = DType::u8}, "quick", 1,
                    {32768});
}

TEST_F(CpuSort, QuicksortBreaksTiesAmongCodesCutShort) {
  // One far key makes the others agree in all the bits that a word has room for.
  const KeyMaker near_zero = [](Index i, Random& random) {
    return i == 5 ? std::uint64_t{1} << 63 : random.bits() % 50'000;
  };
  for (const Index length : {7, 300, 100'000}) {
    expect_sorts(sized(kPairs, 1, length), near_zero, "quick");
  }
}

TEST_F(CpuSort, QuicksortCountsFewDistinctKeys) {
  for (RowsCall call : {kKeys, kIndices, kPairs}) {
    call.length = 70'001;
    for (const Index distinct : {3, 128, 129, 256, 257}) {
      SCOPED_TRACE(distinct);
      call.descending = distinct % 2 == 1;
      call.in_place = distinct == 128;
      // Half of them first appear in the second thread's part.
      const KeyMaker scattered = [&](Index i, Random& random) {
        const Index number = random.between(1, i < call.length / 2 ? distinct / 2 : distinct);
        return bits_of((number * number * 7919 % 1'000'003) - 500'000, call.key);
      };
      expect_sorts(call, scattered, "quick");
    }
    // Keys that are equal though their bits differ.
    const KeyMaker zeros_and_nans = [](Index, Random& random) {
      return random.pick<std::uint64_t>({0, 0x80000000, 0x7fc00000, 0xffc00001, 0x3f800000});
    };
    expect_sorts(call, zeros_and_nans, "quick");
  }
}

TEST_F(CpuSort, ThreadsShareARowThatIsNearlyInOrder) {
  constexpr Index kLength = 530'001;
  for (RowsCall call : {kKeys, kIndices, kPairs}) {
    call.length = kLength;
    // The break is nowhere, between the two threads' parts, and at the very end.
    for (const Index broken : {kLength, round_up(kLength / 2, 64), kLength - 1}) {
      const KeyMaker rising = [&](Index i, Random&) {
        return bits_of(i == broken ? i - 2 : i, call.key);
      };
      call.in_place = broken == kLength;
      for (const bool descending : {false, true}) {
        call.descending = descending;
        expect_sorts(call, rising, "quick");
      }
    }
  }
}

TEST_F(CpuSort, AFallingRowKeepsTheOrderOfEqualKeys) {
  for (RowsCall call : {kIndices, kPairs}) {
    for (const Index period : {1, 2, 50}) {
      call.length = 1000 + period;
      call.in_place = period == 2;
      // Every so often, and at both ends, a key is repeated.
      const KeyMaker falling = [&](Index i, Random&) {
        const Index place = std::clamp<Index>(i, 1, call.length - 2);
        return bits_of(period == 1 ? -(place / 300) : place / period - place, call.key);
      };
      expect_sorts(call, falling, "quick");
    }
  }
  const RowsCall floats{.form = Form::values, .key = DType::f16, .value = DType::u8, .length = 300};
  const KeyMaker nans_then_zeros = [](Index i, Random& random) {
    return (i < 100 ? 0x7e00 + i : 0) | random.between(0, 1) << 15;
  };
  expect_sorts(floats, nans_then_zeros);
}

TEST_F(CpuSort, RadixSplitsWhatTheCacheCannotHold) {
  // Each split leaves most keys in one bucket, which must be split again.
  const KeyMaker skewed = [](Index, Random& random) {
    return random.bits() >> random.between(1, 63);
  };
  for (const Index rows : {1, 2}) {
    expect_sorts(sized(kPairs, rows, 300'001), skewed, "radix");
  }
  const RowsCall halves{.form = Form::indices, .key = DType::f16};
  expect_both_sides(halves, "radix", 1, {32, 16384});
  expect_sorts(sized(halves, 1, 300'001), skewed, "radix");
  const RowsCall bytes{.form = Form::values, .key = DType::boolean, .value = DType::u8};
  expect_both_sides(bytes, "radix", 1, {40'000});
}

TEST_F(CpuSort, CountingTakesThreads) {
  expect_both_sides({.key = DType::i8}, "count", 3, {65, 16384});
  expect_sorts(sized({.key = DType::f16}, 1, 600'001), any_bits, "count");
}

TEST_F(CpuSort, CountsPastThirtyTwoBits) {
  if (!test::full()) GTEST_SKIP() << "needs 4 GiB";
  constexpr Index kLength = (Index{1} << 32) + 3;
  const Buffer keys = empty(DType::u8, {kLength}, cpu());
  auto* const data = static_cast<std::uint8_t*>(keys.data());
  std::memset(data, 5, kLength);
  data[1] = 9;
  data[kLength - 1] = 2;
  data[3] = 2;
  run(Sort{}, {keys, keys});
  EXPECT_THAT(std::vector(data, data + 4), testing::ElementsAre(2, 2, 5, 5));
  EXPECT_THAT(std::vector(data + kLength - 2, data + kLength), testing::ElementsAre(5, 9));
}

TEST_F(CpuSort, MergeCrossesPieces) { expect_both_sides(kIndices, "merge", 2, {16384, 32768}); }

class CudaSort : public testing::Test {
  void SetUp() override {
    if (!on_cuda()) GTEST_SKIP() << "for CUDA's candidates";
  }
};

TEST_F(CudaSort, WarpsTakeEveryGroupOfLanes) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    expect_both_sides(call, "warp", 5, {64, 128, 255});
    expect_both_sides(call, "warp", 131, {3});
  }
  for (const RowsCall& call : {kKeys, kIndices})
    expect_both_sides(call, "warp", 3, {257, 512, 1023});
}

TEST_F(CudaSort, BlocksTakeEveryCountOfItems) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    expect_both_sides(call, "block", 2, {256, 512, 2048});
    expect_both_sides(call, "block", 1, {8191});
  }
}

TEST_F(CudaSort, OnesweepCrossesTiles) {
  for (const RowsCall& call : {kKeys, kIndices, kPairs}) {
    expect_both_sides(call, "onesweep_256x8", 2, {2049, 4096});
    expect_both_sides(call, "onesweep_384x16", 1, {6144});
    if (call.form != Form::values) expect_both_sides(call, "onesweep_512x16", 1, {8192});
  }
  expect_both_sides(kIndices, "onesweep_384x22", 1, {8448});
  expect_both_sides(kKeys, "onesweep_512x24", 1, {12288});
  // Its tile follows the width of a key and its value.
  expect_both_sides(kKeys, "onesweep_long", 1, {8192});
  expect_both_sides(kIndices, "onesweep_long", 1, {4096});
  expect_both_sides(kPairs, "onesweep_long", 1, {2560});
}

TEST_F(CudaSort, OnesweepKeepsKeysInTheRoomOfWideIndices) {
  RowsCall call = sized({.form = Form::indices, .key = DType::i64, .value = DType::i64}, 2, 2101);
  expect_sorts(call, any_bits, "onesweep_256x8");
  // Four passes of the eight.
  expect_sorts(
      call, [](Index, Random& random) { return random.bits() & 0xff00ff00ff; }, "onesweep_256x8");
}

TEST_F(CudaSort, OnesweepTakesRowsInTurns) {
  if (!test::full()) GTEST_SKIP() << "needs ACCY_TEST_FULL";
  const KeyMaker two_bytes = [](Index, Random& random) { return random.bits() & 0xffff; };
  expect_sorts(sized(kIndices, 601, 2049), two_bytes, "onesweep_256x8");
}

TEST_F(CudaSort, CountsBytes) {
  for (const Index length : {2049, 20'002}) {
    const RowsCall call = sized({.key = DType::i8}, 3, length);
    expect_sorts(call, any_bits, "count");
    expect_sorts(call, [](Index, Random& random) { return random.pick({0, 127, 128}); }, "count");
  }
}

TEST_F(CudaSort, OnesweepSkipsOtherBytesInEachRow) {
  // Row r varies in the bytes named by r's bits: none, an odd or an even number.
  for (const bool in_place : {false, true}) {
    Index row = -1;
    const KeyMaker some_bytes = [&](Index position, Random& random) {
      row += position == 0 ? 1 : 0;
      std::uint64_t mask = 0;
      for (int byte = 0; byte < 4; ++byte) mask |= (row >> byte & 1) * 0x3f << 8 * byte;
      return random.bits() & mask;
    };
    RowsCall call = sized(in_place ? kKeys : kIndices, 16, 2100);
    call.in_place = in_place;
    expect_sorts(call, some_bytes, "onesweep_256x8");
  }
}

}  // namespace
}  // namespace accy::sort
