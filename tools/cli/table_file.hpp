#pragma once

#include <filesystem>
#include <optional>

#include "tools/cli/file_lock.hpp"
#include "tools/cli/reports.hpp"

namespace accy::cli {

// The table of `-o`.
class TableFile {
 public:
  // Refuses a file that is there and is not a table, before the work is done.
  explicit TableFile(const std::filesystem::path& path);

  Table read() const;

  // It gains records and loses none, but for those with the same keys. From here until this is
  // destroyed, other processes that would add to it wait.
  TableUpdate stage(const Table& records);
  TableUpdate stage_replacement(const Table& table);
  void publish() { file_.publish(); }

 private:
  std::filesystem::path path_;
  OutputFiles file_;
  std::optional<FileLock> lock_;
};

}  // namespace accy::cli
