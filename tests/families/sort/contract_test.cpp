// What users are promised, with the right results written out.
#include <bit>
#include <cmath>
#include <limits>

#include "tests/families/sort/calls.hpp"

namespace accy::sort {
namespace {

using test::Array;
using testing::ElementsAre;
using testing::IsNan;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Calls check() after running each candidate that fits.
template <class Op, class Check>
void with_every_kernel(const Op& op, Tensors tensors, Check check) {
  for (const std::string& kernel : test::fitting_kernels(op, tensors)) {
    SCOPED_TRACE(kernel);
    for (const Tensor& output : tensors.subspan(tensors.size() / 2)) {
      const std::vector<std::byte> junk(output.size() * size_of(output.dtype()), std::byte{0x55});
      copy(view(junk.data(), output.dtype(), output.shape()), output);
    }
    run(op, tensors, {.kernel = kernel});
    check();
  }
}

TEST(Sort, PutsNanOfEitherSignLast) {
  const Array<float> keys({1, -kNan, 0});
  const auto out = Array<float>::filled({3}, 9);
  with_every_kernel(Sort{}, {keys, out}, [&] {
    EXPECT_THAT(out.values(), ElementsAre(0, 1, IsNan()));
    EXPECT_TRUE(std::signbit(out.values()[2]));
  });
  with_every_kernel(Sort{.descending = true}, {keys, out},
                    [&] { EXPECT_THAT(out.values(), ElementsAre(IsNan(), 1, 0)); });
}

TEST(Argsort, TakesZerosOfEitherSignAsEqual) {
  const Array<float> keys({0.0F, -0.0F, 0.0F});
  const auto indices = Array<std::int32_t>::filled({3}, 9);
  for (const bool descending : {false, true}) {
    with_every_kernel(Argsort{.descending = descending}, {keys, indices},
                      [&] { EXPECT_THAT(indices.values(), ElementsAre(0, 1, 2)); });
  }
}

TEST(Argsort, IsStableDescending) {
  const Array<float> keys({5, 7, 5, 7});
  const auto indices = Array<std::int32_t>::filled({4}, 9);
  with_every_kernel(Argsort{.descending = true}, {keys, indices},
                    [&] { EXPECT_THAT(indices.values(), ElementsAre(1, 3, 0, 2)); });
}

TEST(Argsort, TakesAllNansAsEqualAndAboveInfinity) {
  const Array<float> keys(
      {std::bit_cast<float>(0x7fffffffU), kInfinity, -kNan, -kInfinity, 1e-45F, kNan, -1e-45F});
  const auto indices = Array<std::int32_t>::filled({7}, 9);
  with_every_kernel(Argsort{}, {keys, indices},
                    [&] { EXPECT_THAT(indices.values(), ElementsAre(3, 6, 4, 1, 0, 2, 5)); });
  with_every_kernel(Argsort{.descending = true}, {keys, indices},
                    [&] { EXPECT_THAT(indices.values(), ElementsAre(0, 2, 5, 1, 4, 6, 3)); });
}

TEST(Sort, CarriesValuesStably) {
  const Array<std::int64_t> keys({2, std::numeric_limits<std::int64_t>::min(), 2, -1});
  const Array<float> values({0.5, 1.5, 2.5, 3.5});
  const auto keys_out = Array<std::int64_t>::filled({4}, 9);
  const auto values_out = Array<float>::filled({4}, 9);
  with_every_kernel(Sort{.descending = true}, {keys, values, keys_out, values_out}, [&] {
    EXPECT_THAT(keys_out.values(), ElementsAre(2, 2, -1, std::numeric_limits<std::int64_t>::min()));
    EXPECT_THAT(values_out.values(), ElementsAre(0.5, 2.5, 3.5, 1.5));
  });
}

TEST(Sort, TakesMoreRowsThanAGridsShortSide) {
  constexpr int kRows = 65'537;
  std::vector<float> unsorted;
  std::vector<float> sorted;
  for (int row = 0; row < kRows; ++row) {
    const auto i = static_cast<float>(row);
    unsorted.insert(unsorted.end(), {i + 1, i});
    sorted.insert(sorted.end(), {i, i + 1});
  }
  const Array<float> keys(unsorted, {kRows, 2});
  for (const std::string& kernel : test::fitting_kernels(Sort{}, {keys, keys})) {
    // A whole block for each pair of keys takes gpusim minutes.
    if (kernel.starts_with("block") && !(test::full() && kernel == "block_256x8")) continue;
    const auto out = Array<float>::filled({kRows, 2}, -1);
    run(Sort{}, {keys, out}, {.kernel = kernel});
    EXPECT_TRUE(out.values() == sorted) << kernel;
  }
}

TEST(Sort, WorksAlongAnOuterAxisInPlace) {
  const Array<float> keys({3, 1, 8, 2, 5, 0}, {2, 3});
  run(Sort{.axis = 0}, {keys, keys});
  EXPECT_THAT(keys.values(), ElementsAre(2, 1, 0, 3, 5, 8));
}

TEST(Sort, ReadsReversedAndBroadcastViews) {
  const Array<float> keys({5, 7, 5});
  const Tensor backwards = view(keys.data() + 2, {2, 3}, {0, -1}, test::device());
  const auto indices = Array<std::int32_t>::filled({2, 3}, 9);
  run(Argsort{}, {backwards, indices});
  EXPECT_THAT(indices.values(), ElementsAre(0, 2, 1, 0, 2, 1));
}

TEST(Sort, OrdersByTheKeysTypeBeforeCasting) {
  const Array<float> keys({300, -2.5, 7.75, kNan});
  const auto out = Array<std::uint8_t>::filled({4}, 9);
  run(Sort{}, {keys, out});
  EXPECT_THAT(out.values(), ElementsAre(0, 7, 255, 0));
}

TEST(Sort, ReadsAllKeysBeforeWritingAnOverlappingOutput) {
  const Array<float> data({4, 3, 1, 2, 9});
  run(Sort{}, {data.tensor().slice(0, 0, 4), data.tensor().slice(0, 1, 5)});
  EXPECT_THAT(data.values(), ElementsAre(4, 1, 2, 3, 4));
}

TEST(Sort, TakesEmptyTensors) {
  const Array<float> data({2, 1});
  for (const Dims& shape : {Dims{0}, Dims{0, 2}, Dims{2, 0}}) {
    const Tensor nothing = view(data.data(), shape, test::device());
    run(Sort{}, {nothing, nothing});
  }
  EXPECT_THAT(data.values(), ElementsAre(2, 1));
}

TEST(Sort, RefusesBadCallsAndWritesNothing) {
  const Array<float> keys({3, 1, 2, 0});
  const auto out = Array<float>::filled({4}, 9);
  const Tensor square = out.tensor().reshape({2, 2});
  const Tensor scalar = view(out.data(), {}, test::device());
  const Tensor repeated = view(out.data(), {4}, {0}, test::device());
  test::expect_refusal([&] { run(Sort{}, {keys, keys, out}); }, {"sort", "not 3"});
  test::expect_refusal([&] { run(Sort{}, {keys, square}); }, {"out", "f32[4]", "f32[2, 2]"});
  test::expect_refusal([&] { run(Sort{}, {keys, square, keys, out}); }, {"values", "f32[2, 2]"});
  test::expect_refusal([&] { run(Sort{.axis = 1}, {keys, out}); }, {"axis 1", "keys"});
  test::expect_refusal([&] { run(Sort{}, {scalar, scalar}); }, {"axis", "keys"});
  test::expect_refusal([&] { run(Sort{}, {keys, repeated}); }, {"out"});
  test::expect_refusal([&] { run(Sort{}, {keys, keys, out, out}); }, {"keys_out", "values_out"});
  test::expect_refusal([&] { run(Argsort{}, {keys}); }, {"argsort", "not 1"});
  test::expect_refusal([&] { run(Argsort{}, {keys, out}); }, {"i32 or i64", "f32[4]"});
  EXPECT_THAT(keys.values(), ElementsAre(3, 1, 2, 0));
  EXPECT_THAT(out.values(), ElementsAre(9, 9, 9, 9));
}

TEST(Argsort, RefusesIndicesTooNarrowForTheAxis) {
  const auto plan = [](Index length) {
    prepare(Argsort{}, {view(nullptr, DType::u8, {length}, test::device()),
                        view(nullptr, DType::i32, {length}, test::device())});
  };
  EXPECT_NO_THROW(plan(Index{1} << 31));
  test::expect_refusal([&] { plan((Index{1} << 31) + 1); }, {"i32", "2147483649", "i64"});
}

}  // namespace
}  // namespace accy::sort
