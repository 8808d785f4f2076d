#include "support/file.hpp"

#include <iterator>

#include "tests/harness/harness.hpp"

namespace accy::test {
namespace {

namespace fs = std::filesystem;

auto count_files(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST(File, ReadsBackWhatWasWritten) {
  const TemporaryFolder folder;
  for (const std::string& bytes :
       {std::string(), std::string("a\0b", 3), std::string(70000, 'x')}) {
    write_file(folder.path() / "file", bytes);
    EXPECT_EQ(read_file(folder.path() / "file", bytes.size()), bytes);
  }
  EXPECT_EQ(count_files(folder.path()), 1);
}

TEST(File, AnUnpublishedFileChangesNothing) {
  const TemporaryFolder folder;
  write_file(folder.path() / "file", "old");
  {
    const PendingFile pending(folder.path() / "file", {"n", "ew"});
  }
  EXPECT_EQ(read_file(folder.path() / "file", 10), "old");
  EXPECT_EQ(count_files(folder.path()), 1);
}

TEST(File, ErrorsNameTheFileAndTheCause) {
  const TemporaryFolder folder;
  expect_error([&] { read_file(folder.path() / "absent", 10); }, ErrorCode::io,
               {"absent", "No such file"});
  expect_error([&] { read_file(folder.path(), 1 << 20); }, ErrorCode::io, {"directory"});
  expect_error([&] { write_file(folder.path() / "no" / "file", "x"); }, ErrorCode::io, {"no/file"});
  write_file(folder.path() / "long", "12345");
  expect_refusal([&] { read_file(folder.path() / "long", 4); }, {"long", "limit of 4 bytes"});
  expect_refusal([&] { read_file("/dev/zero", 100000); }, {"limit of 100000 bytes"});
}

}  // namespace
}  // namespace accy::test
