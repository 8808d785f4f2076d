#include "cache/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "tests/cache/folder_fixture.hpp"

namespace accy::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Stamp numbered(int number) {
  return Stamp::of("kernel", std::array<std::string_view, 1>{std::to_string(number)});
}

class StoreTest : public testing::Test {
 protected:
  Store open(std::uint64_t cap = 1 << 30) { return open_at(root, cap); }
  Store open_at(std::optional<fs::path> folder, std::uint64_t cap = 1 << 30) {
    return {std::move(folder), cap, Log(LogLevel::warn, [this](LogLevel, std::string_view text) {
              warnings.emplace_back(text);
            })};
  }

  TemporaryFolder temporary;
  fs::path root = temporary.path() / "deep/er";
  std::vector<std::string> warnings;
};

TEST_F(StoreTest, KeepsAnyBytesForAnotherStore) {
  const std::string bytes("\n\0\r\n\xff", 5);
  open().put(numbered(1), bytes);
  open().put(numbered(2), "");
  EXPECT_EQ(open().get(numbered(1)), bytes);
  EXPECT_EQ(open().get(numbered(2)), "");
  EXPECT_EQ(open().get(numbered(3)), std::nullopt);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, OnlyAWriteCreatesTheFolderAndMakesItPrivate) {
  const Store store = open();
  store.get(numbered(1));
  store.read_note("a");
  store.remove_note("a");
  EXPECT_THAT(store.note_names(), IsEmpty());
  EXPECT_THAT(store.binaries(), IsEmpty());
  EXPECT_EQ(store.clear(true), 0);
  EXPECT_TRUE(fs::is_empty(temporary.path()));

  const mode_t mask = umask(0);
  store.put(numbered(1), "x");
  store.write_note("a", "y");
  umask(mask);
  for (const fs::path& folder : {root.parent_path(), root, root / "kernels", root / "tuning"}) {
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all) << folder;
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, WithoutAFolderEveryReadMisses) {
  const Store store = open_at(std::nullopt);
  store.put(numbered(1), "x");
  store.write_note("a", "y");
  EXPECT_EQ(store.get(numbered(1)), std::nullopt);
  EXPECT_EQ(store.read_note("a"), std::nullopt);
  EXPECT_THAT(store.binaries(), IsEmpty());
  EXPECT_EQ(store.clear(true), 0);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, EveryCutAndEveryFlippedByteIsAMiss) {
  const Store store = open();
  store.put(numbered(1), "the product");
  const fs::path file = files_below(root).at(0);
  const std::string whole = contents(file);
  std::vector<std::string> damaged = {whole + "x"};
  for (std::size_t at = 0; at < whole.size(); ++at) {
    damaged.push_back(whole.substr(0, at));
    damaged.emplace_back(whole)[at] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    write_file(file, bytes);
    ASSERT_EQ(store.get(numbered(1)), std::nullopt) << bytes;
    ASSERT_THAT(store.damaged_binaries(), ElementsAre(numbered(1).text()));
  }
  store.put(numbered(1), "the product");
  EXPECT_EQ(store.get(numbered(1)), "the product");
  EXPECT_THAT(store.damaged_binaries(), IsEmpty());
}

TEST_F(StoreTest, AnEntryUnderAnotherNameOrAPipeIsAMiss) {
  const Store store = open();
  store.put(numbered(1), "one");
  store.put(numbered(2), "two");
  const std::vector<fs::path> files = files_below(root);
  fs::rename(files.at(0), files.at(1));
  ASSERT_EQ(mkfifo(files[0].c_str(), 0600), 0);
  EXPECT_EQ(store.get(numbered(1)), std::nullopt);
  EXPECT_EQ(store.get(numbered(2)), std::nullopt);
}

TEST_F(StoreTest, AWorldWritableFolderIsNeitherReadNorWritten) {
  open().put(numbered(1), "x");
  for (const fs::path& folder : {root, root / "kernels"}) {
    fs::permissions(folder, fs::perms::all | fs::perms::sticky_bit);
    const Store store = open();
    EXPECT_EQ(store.get(numbered(1)), std::nullopt);
    store.put(numbered(2), "y");
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr("world-writable")));
    // A team may share one.
    fs::permissions(folder, fs::perms::owner_all | fs::perms::group_all);
    EXPECT_EQ(store.get(numbered(1)), "x");
    EXPECT_EQ(store.get(numbered(2)), std::nullopt);
  }
}

TEST_F(StoreTest, WhatAnotherUserOwnsIsNotRead) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give files away";
  open().put(numbered(1), "x");
  for (const fs::path& path : {root, root / "kernels", files_below(root).at(0)}) {
    ASSERT_EQ(chown(path.c_str(), 4321, -1), 0);
    const Store store = open();
    EXPECT_EQ(store.get(numbered(1)), std::nullopt);
    EXPECT_EQ(store.get(numbered(1)), std::nullopt);
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr("another user")));
    ASSERT_EQ(chown(path.c_str(), 0, -1), 0);
    EXPECT_EQ(store.get(numbered(1)), "x");
  }
}

TEST_F(StoreTest, AProductThatOthersMayChangeIsNeitherMadeNorRead) {
  const mode_t mask = umask(0);
  const Store store = open();
  for (const fs::perms leak : {fs::perms::group_write, fs::perms::others_write}) {
    store.put(numbered(1), "x");
    EXPECT_EQ(store.get(numbered(1)), "x");
    fs::permissions(files_below(root).at(0), leak, fs::perm_options::add);
    EXPECT_EQ(store.get(numbered(1)), std::nullopt);
  }
  umask(mask);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("group-writable")));
}

TEST_F(StoreTest, ALargeFolderIsSeldomListedAndKeepsItsCap) {
  const std::string bytes(4000, 'k');
  constexpr std::uint64_t kCap = 2 << 20;
  // Each listing removes what a killed writer left, which shows that there was one.
  const fs::path bait = root / "kernels/.accy-0.tmp";
  int listings = 0;
  for (int i = 0; i < 1500; ++i) {
    open(kCap).put(numbered(i), bytes);
    if (i % 50 == 0) {
      ASSERT_LE(bytes_below(root), kCap + kCap / 1024);
    }
    if (fs::exists(bait)) continue;
    listings += i >= 200;
    std::ofstream(bait).close();
    make_a_day_old(bait);
  }
  EXPECT_THAT(listings, testing::AllOf(testing::Gt(0), testing::Lt(1300 / 15)));
  const Store store = open(kCap);
  for (int i = 1100; i < 1500; ++i) ASSERT_TRUE(store.get(numbered(i))) << i;
  fs::remove(bait);
  store.clear(false);
  EXPECT_THAT(files_below(root), IsEmpty());
}

TEST_F(StoreTest, AFileInPlaceOfTheFolderCostsOneWarning) {
  write_file(temporary.path() / "deep", "mine");
  const Store store = open();
  for (int i = 0; i < 3; ++i) {
    store.put(numbered(i), "x");
    store.write_note("a", "y");
    EXPECT_EQ(store.get(numbered(i)), std::nullopt);
    EXPECT_THAT(store.note_names(), IsEmpty());
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(root.string())));
  expect_error([&] { store.binaries(); }, ErrorCode::io, {root});
  EXPECT_EQ(contents(temporary.path() / "deep"), "mine");
}

TEST_F(StoreTest, TheCapHoldsAndTheLeastRecentlyUsedGo) {
  const std::string bytes(1000, 'k');
  open().put(numbered(0), bytes);
  const std::uint64_t cap = 10 * bytes_below(root);
  const Store store = open(cap);
  for (int i = 1; i < 50; ++i) {
    ASSERT_TRUE(store.get(numbered(0)));
    store.put(numbered(i), bytes);
    ASSERT_LE(bytes_below(root), cap);
  }
  for (int i = 0; i < 50; ++i) EXPECT_EQ(store.get(numbered(i)).has_value(), i == 0 || i > 40) << i;
}

TEST_F(StoreTest, AProductLargerThanTheCapEvictsNothing) {
  const Store store = open(1000);
  store.put(numbered(1), "small");
  store.put(numbered(2), std::string(1000, 'k'));
  EXPECT_EQ(store.get(numbered(1)), "small");
  EXPECT_EQ(store.get(numbered(2)), std::nullopt);
}

TEST_F(StoreTest, ANewProductOutlastsEntriesDatedInTheFuture) {
  open().put(numbered(1), "x");
  fs::last_write_time(files_below(root).at(0),
                      fs::file_time_type::clock::now() + std::chrono::hours(24));
  const Store store = open(bytes_below(root));
  store.put(numbered(2), "y");
  EXPECT_EQ(store.get(numbered(2)), "y");
  EXPECT_EQ(store.binaries().size(), 1);
}

TEST_F(StoreTest, NotesAreKeptReplacedAndRemoved) {
  const Store store = open(0);
  store.write_note("b.json", "old");
  store.write_note("a", "");
  store.write_note("b.json", "new");
  store.put(numbered(1), "over the cap");
  EXPECT_THAT(store.note_names(), ElementsAre("a", "b.json"));
  EXPECT_EQ(store.read_note("b.json"), "new");
  store.remove_note("a");
  EXPECT_EQ(store.read_note("a"), std::nullopt);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, EvictionAndClearSpareWhatNoStoreWrote) {
  const Store store = open();
  store.put(numbered(1), "x");
  store.write_note("note", "y");
  const std::vector<fs::path> foreign = {root / "kernels/draft.tmp",
                                         root / "kernels/linux-6.kernel", root / "thesis.tex",
                                         root / "tuning/piano.json"};
  for (const fs::path& file : foreign) {
    write_file(file, std::string(5000, 'f'));
    make_a_day_old(file);
  }
  open(1000).put(numbered(2), "z");
  EXPECT_EQ(store.clear(false), 2);
  EXPECT_EQ(store.read_note("note"), "y");
  EXPECT_EQ(store.clear(true), 1);
  EXPECT_EQ(files_below(root), foreign);
}

TEST_F(StoreTest, ListsProductsWithTheirSizesAndLastUses) {
  const Store store = open();
  store.put(numbered(1), "x");
  make_a_day_old(files_below(root).at(0));
  const Store::Entry entry = store.binaries().at(0);
  EXPECT_EQ(entry.name, numbered(1).text());
  EXPECT_EQ(entry.bytes, bytes_below(root));
  EXPECT_EQ(entry.last_used, fs::last_write_time(files_below(root).at(0)));
  store.get(numbered(1));
  EXPECT_GT(store.binaries().at(0).last_used, entry.last_used + std::chrono::hours(23));
}

TEST_F(StoreTest, ReadersSeeWholeEntriesWhileOthersWriteAndEvict) {
  const auto product = [](int i) { return std::string(5000, static_cast<char>('a' + i)); };
  const Store store = open(20000);
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          store.put(numbered(i % 7), product(i % 7));
          EXPECT_EQ(store.get(numbered(i % 5)).value_or(product(i % 5)), product(i % 5));
          EXPECT_THAT(store.damaged_binaries(), IsEmpty());
        }
      });
    }
  }
  EXPECT_LE(bytes_below(root), 20000);
  EXPECT_THAT(warnings, IsEmpty());
}

}  // namespace
}  // namespace accy::test
