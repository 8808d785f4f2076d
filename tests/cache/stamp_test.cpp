#include "cache/stamp.hpp"

#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace accy {
namespace {

Stamp stamp_of(std::string_view product, const std::vector<std::string_view>& inputs) {
  return Stamp::of(product, inputs);
}

TEST(Stamp, IsXxh3OfTheInputsWithTheirLengths) {
  // Python: xxhash.xxh3_128(b"".join(len(s).to_bytes(8, "big") + s for s in (b"scan", b"ab", b"")))
  EXPECT_EQ(stamp_of("scan", {"ab", ""}).text(), "scan-8d6c4f5cd75347570c2a135f43981ca0");
}

TEST(Stamp, TellsApartEveryChangeAndEveryBoundary) {
  const Stamp base = stamp_of("p", {"ab", "c"});
  const std::vector<Stamp> stamps = {base,
                                     stamp_of("q", {"ab", "c"}),
                                     stamp_of("pab", {"c"}),
                                     stamp_of("p", {"a", "bc"}),
                                     stamp_of("p", {"abc"}),
                                     stamp_of("p", {"c", "ab"}),
                                     stamp_of("p", {"ab", "c", ""}),
                                     stamp_of("p", {"ab", {"c\0", 2}}),
                                     stamp_of("p", {}),
                                     base.with(""),
                                     base.with("x"),
                                     base.with("x").with("y"),
                                     base.with("y").with("x")};
  std::set<std::uint64_t> halves;
  for (const Stamp& stamp : stamps) halves.insert({stamp.high, stamp.low});
  EXPECT_EQ(halves.size(), 2 * stamps.size());
  EXPECT_EQ(base.with("x"), stamp_of("p", {"ab", "c"}).with("x"));
  EXPECT_EQ(base.with("x").name, "p");
}

TEST(Stamp, TextKeepsLeadingZeros) {
  EXPECT_EQ((Stamp{"p", 1, 0xab}.text()), "p-000000000000000100000000000000ab");
}

}  // namespace
}  // namespace accy
