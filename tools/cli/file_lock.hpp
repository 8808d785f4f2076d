#pragma once

#include <filesystem>
#include <optional>

#include "support/file.hpp"

namespace accy::cli {

// While it lives, other processes that would lock the same file wait. The file itself is replaced
// by renaming, so the lock is on something beside it, which leaves nothing behind.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& file);
  ~FileLock();

 private:
  void hold_with_flock();
  void hold_by_creating();

  std::filesystem::path path_;
  std::filesystem::path created_;
  std::optional<Descriptor> held_;
};

}  // namespace accy::cli
