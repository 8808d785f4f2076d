#include "support/file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <iterator>

#include "support/pending_file.hpp"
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

TEST(File, AReplacementIsNeverMoreOpenThanTheOldFile) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "file";
  const mode_t mask = umask(0);
  for (const FileUse use : {FileUse::data, FileUse::code, FileUse::cache}) {
    for (const auto mode : {fs::perms(0600), fs::perms(0640)}) {
      write_file(file, "old");
      fs::permissions(file, mode);
      PendingFile pending(file, {"secret"}, use);
      for (const auto& entry : fs::directory_iterator(folder.path())) {
        EXPECT_EQ(entry.status().permissions(), mode);
      }
      pending.publish();
      EXPECT_EQ(fs::status(file).permissions(), mode);
    }
  }
  umask(mask);
}

TEST(File, AGuessedPlaceIsTrustedNoMoreThanItsOrigin) {
  const TemporaryFolder folder;
  const fs::path lib = folder.path() / "lib";
  EXPECT_FALSE(is_as_trusted(lib, folder.path()));
  fs::create_directory(lib);
  fs::permissions(lib, fs::perms::all);
  EXPECT_FALSE(is_as_trusted(lib, folder.path()));
  fs::permissions(lib, fs::perms::owner_all);
  EXPECT_TRUE(is_as_trusted(lib, folder.path()));
  if (chown(lib.c_str(), 4321, -1) != 0) GTEST_SKIP() << "only root can give files away";
  EXPECT_FALSE(is_as_trusted(lib, folder.path()));
  ASSERT_EQ(chown(folder.path().c_str(), 4321, -1), 0);
  EXPECT_TRUE(is_as_trusted(lib, folder.path()));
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
