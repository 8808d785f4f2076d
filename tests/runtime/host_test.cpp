#include <cmath>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

TEST(HostElements, ConvertAsTheContractSays) {
  EXPECT_EQ(convert(300, DType::u8).as<int>(), 44);
  EXPECT_EQ(convert(200, DType::i8).as<int>(), -56);
  EXPECT_EQ(convert(300.0, DType::u8).as<int>(), 255);
  EXPECT_EQ(convert(-2.9, DType::i8).as<int>(), -2);
  EXPECT_EQ(convert(-2.9, DType::u64).as<int>(), 0);
  EXPECT_EQ(convert(0x1p63, DType::i64).as<Index>(), std::numeric_limits<Index>::max());
  EXPECT_EQ(convert(std::nan(""), DType::i32).as<int>(), 0);
  EXPECT_EQ(convert(256, DType::boolean).as<int>(), 1);
  EXPECT_EQ(convert(0.25, DType::boolean).as<int>(), 1);
  // Just above a tie, by a bit that a double cannot hold.
  constexpr Index kTie = (Index{1} << 60) + (Index{1} << 52);
  EXPECT_EQ(convert(kTie, DType::bf16).as<double>(), 0x1p60);
  EXPECT_EQ(convert(-kTie - 1, DType::bf16).as<double>(), -0x1.02p60);
}

}  // namespace
}  // namespace accy::test
