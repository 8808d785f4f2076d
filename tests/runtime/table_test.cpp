#include "runtime/tables/table.hpp"

#include "support/file.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

using namespace std::string_literals;

// Written out by hand from the format's description.
const std::string kOneRecord =
    "2TQA\1\0\0\0\1\0\0\0"
    "\x08\x07\x06\x05\x04\x03\x02\x01"
    "\2\0\0\0\0\0\0\0"
    "\3\0\0\0\0\0\0\x80"
    "\x0b\0\0\0\4\0\0\0\2\0\0\0"
    "\0\1\0\0\0\0\0\0"
    "\5\0\0\0\1\0\0\0"
    "\3\0\0\0abc"
    "\xe8\3\0\0\0\0\0\0"
    "\xb0\4\0\0\0\0\0\0"
    "\7\0\0\0"s;

std::string with_byte(std::size_t at, char byte) {
  std::string bytes = kOneRecord;
  bytes[at] = byte;
  return bytes;
}

TEST(Table, HasTheDocumentedBytes) {
  const Table table = {
      {{0x0102030405060708, 2, 0x8000000000000003, DType::f32, 4, {256, 0x100000005}},
       {"abc", 1000, 1200, 7}}};
  EXPECT_EQ(parse_table(kOneRecord), table);
  EXPECT_EQ(serialize_table(table), kOneRecord);
  EXPECT_EQ(serialize_table({}), "2TQA\1\0\0\0\0\0\0\0"s);
}

TEST(Table, TheLaterOfEqualKeysWins) {
  const Table table = parse_table(with_byte(8, 2) + with_byte(68, 'x').substr(12));
  ASSERT_EQ(table.size(), 1);
  EXPECT_EQ(table.begin()->second.kernel, "xbc");
}

TEST(Table, DamageIsNamed) {
  const auto refused = [](const std::string& bytes, const std::string& words) {
    expect_refusal([&] { parse_table(bytes); }, {words});
  };
  for (std::size_t size = 0; size < kOneRecord.size(); ++size) {
    refused(kOneRecord.substr(0, size), "truncated");
  }
  refused(kOneRecord + "x", "trailing");
  refused(with_byte(0, '1'), "magic");
  refused(with_byte(4, 2), "version is 2");
  refused(with_byte(11, '\xff'), "truncated");
  refused(with_byte(36, 99), "unknown type 99");
  refused(with_byte(44, 9), "9 extents");
  refused(with_byte(64, 0), "empty kernel name");
  refused(with_byte(67, '\xff'), "truncated");
}

TEST(Table, ARuntimeNamesTheFileItCannotUse) {
  const TemporaryFolder folder;
  const auto path = folder.path() / "mine.aqt";
  const auto start = [&] { const Runtime runtime(Config{.tables = {path}}); };
  expect_error(start, ErrorCode::io, {"Config::tables", "mine.aqt"});
  write_file(path, "not a table");
  expect_refusal(start, {"mine.aqt", "magic"});
  std::filesystem::resize_file(path, kMaxTableBytes + 1);
  expect_refusal(start, {"mine.aqt", "limit"});
}

// The values come from a separate implementation of the documented rule.
TEST(Fingerprint, IsFrozen) {
  EXPECT_EQ(Fingerprint().value(), 0xcbf29ce484222325);
  EXPECT_EQ(text_fingerprint("matmul"), 0x2c81c161550a422f);
  DeviceInfo gpu{.kind = Device::Kind::cuda,
                 .name = "A GPU",
                 .family = "sm_90",
                 .vendor_id = 0x10de,
                 .device_id = 0x2330,
                 .driver = "13.0"};
  EXPECT_EQ(device_fingerprint(gpu), 0x179300e6a64e125f);
  gpu.driver = "13.1";
  EXPECT_EQ(device_fingerprint(gpu), 0x179300e6a64e125f);
  EXPECT_EQ(device_fingerprint({.name = "A CPU", .family = "x86-64"}), 0x82ddaa325233f64d);
  EXPECT_EQ((TuningKey{1, 2, 3, DType::f32, 4, {5, 6}}.fingerprint()), 0x14f84d990349020b);
  EXPECT_EQ(table_stamp("xyz"), "accy.kernel.family_tuning-12029a12b1040102");
}

TEST(Fingerprint, OfACatalogIgnoresOrder) {
  const auto of = [](const char* first, const char* second) {
    return catalog_fingerprint({{first, "", 0, true, true, {}}, {second, "", 0, true, true, {}}});
  };
  EXPECT_EQ(of("a", "bc"), of("bc", "a"));
  EXPECT_NE(of("a", "bc"), of("ab", "c"));
}

}  // namespace
}  // namespace accy::test
