// The exchange format for tuning: .aqt files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "runtime/tables/key.hpp"

namespace accy {

// The clear winner for one key.
struct Record {
  std::string kernel;
  std::uint64_t winner_ns = 0;
  std::uint64_t runner_up_ns = 0;
  std::uint32_t samples = 0;

  bool operator==(const Record&) const = default;
};

// Ordered, so that equal tables make equal files.
using Table = std::map<TuningKey, Record>;

inline constexpr std::uint64_t kMaxTableBytes = std::uint64_t{256} << 20;

// Refuses bytes that are not exactly one table. Of records with one key, the later wins.
Table parse_table(std::string_view bytes);
std::string serialize_table(const Table& table);

// Errors name the file. It is written whole or not at all.
Table parse_table(std::string_view bytes, const std::filesystem::path& file);
std::string serialize_table(const Table& table, const std::filesystem::path& file);
Table read_table(const std::filesystem::path& path);
void write_table(const std::filesystem::path& path, const Table& table);

// A name that identifies a table's bytes: "accy.kernel.family_tuning-0123456789abcdef".
std::string table_stamp(std::string_view bytes);

}  // namespace accy
