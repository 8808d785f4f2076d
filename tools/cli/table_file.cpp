#include "tools/cli/table_file.hpp"

#include "tools/cli/environment.hpp"

namespace accy::cli {

TableFile::TableFile(const std::filesystem::path& path) : path_(path), file_({&path, 1}) { read(); }

Table TableFile::read() const {
  // An empty file is what mktemp leaves.
  if (!std::filesystem::is_regular_file(path_) || std::filesystem::is_empty(path_)) return {};
  return as_bad_input([&] { return read_table(path_); });
}

TableUpdate TableFile::stage(const Table& records) {
  if (!std::filesystem::is_other(path_)) lock_.emplace(path_);
  // Again, since another process may have added to it while this one was measuring.
  Table table = read();
  for (const auto& [key, record] : records) table.insert_or_assign(key, record);
  TableUpdate update = stage_replacement(table);
  update.added = records.size();
  return update;
}

TableUpdate TableFile::stage_replacement(const Table& table) {
  file_.stage(0, {serialize_table(table, path_)});
  return {path_, table.size(), table.size()};
}

}  // namespace accy::cli
