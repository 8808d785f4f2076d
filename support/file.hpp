// Whole files in and out. Failures throw `io`, naming the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace accy {

// Throws "cannot VERB PATH: CAUSE" for that errno: `out_of_memory` for ENOMEM, else `io`.
[[noreturn]] void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error);

// These two stand in for libstdc++'s, which do not survive a failed allocation: its `folder / name`
// corrupts the heap if the folder ends in a slash, and its directory_iterator ends the process.
std::filesystem::path path_in(const std::filesystem::path& folder, std::string_view name);
std::vector<std::string> names_in(const std::filesystem::path& folder, std::error_code& error);

// Refuses a file larger than `max_bytes` without reading it.
std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes);
// The same, but nothing if there is no such file at the moment of opening it.
std::optional<std::string> read_file_if_present(const std::filesystem::path& path,
                                                std::uint64_t max_bytes);

// A file written under a temporary name beside its destination, which readers see whole or not at
// all. Unless it is published, it leaves nothing behind.
class PendingFile {
 public:
  // Temporary names end in this, so that what a killed process left can be found.
  static constexpr std::string_view kSuffix = ".tmp";

  PendingFile(std::filesystem::path destination, std::initializer_list<std::string_view> parts);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void publish();

 private:
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
};

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PendingFile(path, {bytes}).publish();
}

}  // namespace accy
