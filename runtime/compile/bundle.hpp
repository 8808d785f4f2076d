// One file with all that an application needs to run its workload without compiling.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tables/table.hpp"

namespace accy {

// The library's version, such as "0.1.0".
std::string_view accy_version();

struct Bundle {
  std::string version{};  // of the accy that made it, which alone may use its kernels
  std::vector<std::string> targets{};
  std::string workload{};
  Table table{};
  std::map<std::string, std::string> kernels{};  // binaries, by KernelLibrary::stamp
};

inline constexpr std::uint64_t kMaxBundleBytes = std::uint64_t{2} << 30;

// Whether the bytes start with a bundle's magic number.
bool is_bundle(std::string_view bytes);
// Refuses bytes that are not exactly one undamaged bundle, naming the file that they came from.
Bundle parse_bundle(std::string_view bytes, const std::filesystem::path& file);
std::string serialize_bundle(const Bundle& bundle);

// The bytes of a file that is either a bundle, or something else of at most `max_bytes`.
std::string read_bundle_or_other(const std::filesystem::path& path, std::uint64_t max_bytes);
// Errors name the file.
Bundle read_bundle(const std::filesystem::path& path);
// A table file's records, or a bundle's.
Table read_table_or_bundle(const std::filesystem::path& path);

}  // namespace accy
