#include "runtime/tables/tables.hpp"

#include <charconv>

#include "runtime/tables/nearest.hpp"

namespace accy {
namespace {

std::string shipped_name(std::uint64_t device) { return formatted("{:016x}.aqt", device); }

}  // namespace

std::vector<Row> rows_near(const Table& table, const std::string& origin, const TuningKey& key,
                           std::span<const double> weights) {
  std::vector<Row> rows;
  std::map<std::string_view, std::pair<const Table::value_type*, double>> nearest;
  for_each_near(table, key, weights, [&](const Table::value_type& entry, double distance) {
    if (entry.first == key) return rows.push_back({entry.second, origin, key.extents});
    auto& best = nearest.try_emplace(entry.second.kernel, &entry, distance).first->second;
    if (distance < best.second) best = {&entry, distance};
  });
  for (const auto& [kernel, best] : nearest) {
    rows.push_back({best.first->second, origin, best.first->first.extents, best.second});
  }
  return rows;
}

Tables::Tables(std::vector<std::filesystem::path> shipped, Log log)
    : shipped_folders_(std::move(shipped)), log_(std::move(log)) {
  for (const std::filesystem::path& folder : shipped_folders_) {
    std::error_code error;
    for (std::filesystem::directory_iterator at(folder, error); at != end(at);
         at.increment(error)) {
      const std::string name = at->path().filename();
      std::uint64_t device = 0;
      std::from_chars(name.data(), name.data() + name.size(), device, 16);
      if (name == shipped_name(device)) devices_.insert(device);
    }
  }
}

void Tables::add(std::string origin, Table table) {
  devices_.merge(devices_in(table));
  added_.insert(added_.begin(), {std::move(origin), std::move(table)});
}

Table Tables::merged() const {
  Table all;
  for (const Named& named : added_) all.insert(named.table.begin(), named.table.end());
  return all;
}

const Tables::Named& Tables::shipped_for(std::uint64_t device) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = shipped_.find(device); found != shipped_.end()) return found->second;
  }
  Named named;
  for (const std::filesystem::path& folder : shipped_folders_) {
    const std::filesystem::path file = folder / shipped_name(device);
    if (std::error_code ignored; !std::filesystem::exists(file, ignored)) continue;
    try {
      named = {"the shipped table " + in_quotes(file.native()), read_table(file)};
      break;
    } catch (const Error& error) {
      // The user did not name it, so it is no reason to fail.
      log_.warn("ignoring a shipped table: {}", error.what());
    }
  }
  const std::lock_guard lock(mutex_);
  return shipped_.emplace(device, std::move(named)).first->second;
}

std::vector<Row> Tables::rows(const TuningKey& key, std::span<const double> weights) {
  std::vector<Row> all;
  const auto consult = [&](const Named& named) {
    for (Row& row : rows_near(named.table, named.origin, key, weights)) {
      all.push_back(std::move(row));
    }
  };
  for (const Named& named : added_) consult(named);
  consult(shipped_for(key.device));
  return all;
}

}  // namespace accy
