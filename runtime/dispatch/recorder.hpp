// ACCY_RECORD: the workload that an application has run, for tuning and packing it later.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_set>

#include "support/log.hpp"
#include "support/process.hpp"

namespace accy {

// Appends to a workload file the lines that it lacks. Threads and processes may share the file.
class Recorder {
 public:
  // "%p" in the file's name is the process id. Throws `io` if the file could not be written.
  Recorder(std::filesystem::path pattern, Log log);

  // A failure costs one warning, and leaves no partial line.
  void add(const std::string& line);

 private:
  // What one process has read of its file.
  struct Seen {
    pid_t process = getpid();
    std::unordered_set<std::string> lines{};
    off_t bytes = 0;
    bool ends_mid_line = false;
  };

  std::filesystem::path file() const;
  void append(const std::filesystem::path& path, const std::string& line);

  std::filesystem::path pattern_;
  Log log_;
  ForkSafeMutex mutex_;
  std::unique_ptr<Seen> seen_;
  bool warned_ = false;
};

}  // namespace accy
