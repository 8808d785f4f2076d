#include "runtime/call/overlap.hpp"

#include <set>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

std::multiset<const std::byte*> bytes_touched(const Tensor& tensor) {
  std::multiset<const std::byte*> bytes;
  for_each_index(tensor.shape(), [&](const Dims& index) {
    for (std::size_t i = 0; i < size_of(tensor.dtype()); ++i) {
      bytes.insert(element_at(tensor, index) + i);
    }
  });
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::vector<std::int64_t> memory(1024);
  Random random(3);
  const auto draw = [&] {
    Layout layout{.dtype = random.pick({DType::u8, DType::i16, DType::f32})};
    for (Index axes = random.between(0, 3); axes > 0; --axes) {
      layout.shape.push_back(random.between(random.chance(0.1) ? 0 : 1, 4));
      layout.strides.push_back(random.between(-12, 12));
    }
    return layout.at(reinterpret_cast<char*>(&memory[512]) +
                     random.between(-8, 8) * bytes_of(layout.dtype));
  };
  for (int i = 0; i < 3000; ++i) {
    const Tensor a = draw();
    const Tensor b = draw();
    const auto of_a = bytes_touched(a);
    bool repeated = false;
    bool shared = false;
    for (const std::byte* byte : of_a) repeated |= of_a.count(byte) > 1;
    for (const std::byte* byte : bytes_touched(b)) shared |= of_a.contains(byte);
    ASSERT_EQ(overlaps_itself(Layout::of(a)), repeated) << to_string(Layout::of(a));
    ASSERT_EQ(share_memory(a, b), shared) << "draw " << i;
  }
}

TEST(Overlap, DecidesLargeInterleavedViews) {
  constexpr Index kRows = Index{1} << 30;
  auto* base = reinterpret_cast<float*>(Index{1} << 40);
  EXPECT_FALSE(share_memory(view(base, {kRows}, {2}), view(base + 1, {kRows}, {2})));
  EXPECT_FALSE(share_memory(view(base, {kRows, 5}, {10, 1}), view(base + 5, {kRows, 5}, {10, 1})));
  EXPECT_TRUE(share_memory(view(base, {kRows, 6}, {10, 1}), view(base + 5, {kRows, 5}, {10, 1})));
  EXPECT_FALSE(overlaps_itself(Layout::row_major(DType::u8, std::vector(50, 2))));
  for (const Dims& strides : {Dims{1, 3'000'000, 9'000'000}, Dims{3, 1, 9'000'000}}) {
    EXPECT_FALSE(overlaps_itself({DType::u8, {3'000'000, 3, 3'000'000}, strides}));
  }
  Layout column_major = Layout::of(view(base, std::vector(30, 3)).transpose());
  EXPECT_FALSE(overlaps_itself(column_major));
  column_major.strides[29] -= 1;
  EXPECT_TRUE(overlaps_itself(column_major));
}

}  // namespace
}  // namespace accy::test
