#pragma once

#include <filesystem>

#include "tools/cli/reports.hpp"

namespace accy::cli {

// The table of `-o`. It gains records and loses none, but for those whose keys are measured again.
class TableFile {
 public:
  // Refuses a file that is there and is not a table, before the work is done.
  explicit TableFile(const std::filesystem::path& path);

  TableUpdate stage(const Table& records);
  void publish() { file_.publish(); }

 private:
  Table read() const;

  std::filesystem::path path_;
  OutputFiles file_;
};

}  // namespace accy::cli
