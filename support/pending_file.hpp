// Replacing a file atomically: write a temporary one, then rename it.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace accy {

enum class FileUse {
  data,   // reaches the disk before it is published
  code,   // the same, but a new file is not for all to write, whatever the umask
  cache,  // can be made again, so it is not synced. Only its writer may change it
};

// A file written under a temporary name beside its destination, which readers see whole or not at
// all. Unless it is published, it leaves nothing behind. At no moment can anybody read it who could
// not read the file that it replaces. Failures throw `io`.
class PendingFile {
 public:
  // Temporary names end in this, so that what a killed process left can be found.
  static constexpr std::string_view kSuffix = ".tmp";

  PendingFile(std::filesystem::path destination, std::initializer_list<std::string_view> parts,
              FileUse use = FileUse::data);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void publish();

 private:
  std::filesystem::path destination_;
  std::filesystem::path folder_;
  std::filesystem::path temporary_;
  FileUse use_;
};

}  // namespace accy
