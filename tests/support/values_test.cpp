#include <bit>
#include <cmath>
#include <complex>
#include <limits>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

// Between each value and the next, a point below the middle rounds down, one above rounds up, and
// the middle goes to the even one. `value_of` decodes by the format's definition.
template <class Half>
void expect_nearest_even(int fraction_bits, int bias) {
  const auto value_of = [&](int bits) {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    return std::ldexp(fraction + (exponent != 0 ? 1 << fraction_bits : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  };
  const int infinity = (2 * bias + 1) << fraction_bits;
  for (int bits = 0; bits < infinity; ++bits) {
    const double middle = (value_of(bits) + value_of(bits + 1)) / 2;
    ASSERT_EQ(Half(value_of(bits)).bits, bits);
    ASSERT_EQ(static_cast<float>(Half(-value_of(bits))), -value_of(bits));
    ASSERT_EQ(Half(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Half(middle).bits, bits + (bits & 1));
    ASSERT_EQ(Half(std::nextafter(middle, 1e300)).bits, bits + 1);
  }
  EXPECT_EQ(Half(1e300).bits, infinity);
  EXPECT_EQ(Half(-1e-300).bits, 0x8000);
  EXPECT_TRUE(std::isinf(static_cast<float>(Half(HUGE_VAL))));
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(std::nan("")))));
}

TEST(Half, F16RoundsToNearestEven) { expect_nearest_even<f16>(10, 15); }
TEST(Half, Bf16RoundsToNearestEven) { expect_nearest_even<bf16>(7, 127); }

TEST(DType, HasTheCodesAndSizesOfItsTypes) {
  static_assert(dtype_of<const bool> == DType::boolean && dtype_of<std::int8_t> == DType::i8);
  static_assert(dtype_of<long long> == DType::i64 && dtype_of<std::uint16_t> == DType::u16);
  static_assert(dtype_of<bf16> == DType::bf16 && dtype_of<double> == DType::f64);
  static_assert(dtype_of<const std::complex<float>> == DType::c64);
  static_assert(Scalar(std::complex(1.0, 2.0)).as<std::complex<float>>() == std::complex(1.F, 2.F));
  std::string all;
  for (const DType dtype : kRealTypes)
    all += formatted("{}={}/{} ", int(dtype), dtype, size_of(dtype));
  EXPECT_EQ(all,
            "0=bool/1 1=i8/1 2=i16/2 3=i32/4 4=i64/8 5=u8/1 6=u16/2 7=u32/4 8=u64/8 9=f16/2 "
            "10=bf16/2 11=f32/4 12=f64/8 ");
}

TEST(Dims, KeepsItsItemsAtEveryLength) {
  Dims dims;
  std::vector<int> expected;
  for (int i = 0; i < 70; ++i) {
    Dims copy = dims;
    copy.push_back(i);
    dims = std::move(copy);
    expected.push_back(i);
    ASSERT_THAT(std::vector(dims.begin(), dims.end()), testing::ElementsAreArray(expected));
  }
  EXPECT_EQ(to_string(Dims{expected.size(), -1, short{2}}), "[70, -1, 2]");
}

TEST(Scalar, KeepsWideIntegersExactly) {
  constexpr auto kLargest = std::numeric_limits<std::uint64_t>::max();
  EXPECT_EQ(Scalar(kLargest).as<std::uint64_t>(), kLargest);
  EXPECT_EQ(Scalar(kLargest).as<double>(), 0x1p64);
  EXPECT_EQ(Scalar(-(1LL << 62) - 1).as<Index>(), -(1LL << 62) - 1);
}

TEST(Text, QuotingKeepsUsersTextOnOneShortLine) {
  EXPECT_EQ(in_quotes("a\n\"{}\x1b"), R"("a\n\"{}\x1b")");
  EXPECT_LT(in_quotes(std::string(5000, 'x')).size(), 300);
}

}  // namespace
}  // namespace accy::test
