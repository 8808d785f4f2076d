// The tables that one runtime consults.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/tables/table.hpp"
#include "support/log.hpp"
#include "support/process.hpp"

namespace accy {

// A record for a key, or for one near it.
struct Row {
  Record record;
  std::string origin;  // such as `table "a.aqt"`
  std::vector<std::uint64_t> extents;
  double distance = 0;
  int threads = 0;  // with which it was tuned, if that is not the device's count
};

// The key's own row, and of the others within the cut-off the nearest for each kernel.
std::vector<Row> rows_near(const Table& table, const std::string& origin, const TuningKey& key,
                           std::span<const double> weights);

class Tables {
 public:
  // A table shipped with accy is in one of `shipped`, named by its device: "0123456789abcdef.aqt".
  Tables(std::vector<std::filesystem::path> shipped, Log log);

  // It comes before those that were added earlier. Not safe once rows are asked for.
  void add(std::string origin, Table table);
  // The records of all that were added.
  Table merged() const;
  // Those that have rows, or a shipped table.
  const std::set<std::uint64_t>& devices() const { return devices_; }

  // By table, with the shipped one last.
  std::vector<Row> rows(const TuningKey& key, std::span<const double> weights);

 private:
  struct Named {
    std::string origin;
    Table table;
  };

  const Named& shipped_for(std::uint64_t device);

  std::vector<Named> added_;
  std::set<std::uint64_t> devices_;
  std::vector<std::filesystem::path> shipped_folders_;
  Log log_;
  Mutex mutex_;
  std::map<std::uint64_t, Named> shipped_;
};

}  // namespace accy
