// ACCY_RECORD: the workload that an application has run, for tuning and packing it later.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>

#include "runtime/plan/planner.hpp"
#include "support/process.hpp"

namespace accy {

// Appends to a workload file the calls for which it has no line. One line stands for all calls of
// its outline that have its kernels and are near enough to share its tuning. Threads and processes
// may share the file.
class Recorder {
 public:
  // "%p" in the file's name is the process id. Throws `io` if the file could not be written.
  explicit Recorder(Context& context);

  // A failure costs one warning, and leaves no partial line.
  void add(const PlannedCall& call);

 private:
  // What one process has read of its file.
  struct Seen {
    pid_t process = getpid();
    std::unordered_set<std::string> lines{};
    // Others' lines, until a call on their kind of device has them planned.
    std::vector<std::string> unplanned{};
    // The keys of the lines, by all else that their calls must share.
    std::map<std::string, std::map<TuningKey, std::monostate>> keys{};
    off_t bytes = 0;
    bool ends_mid_line = false;
  };

  std::filesystem::path file() const;
  bool has_line_for(const PlannedCall& call) const;
  void note(const PlannedCall& call);
  void plan_others_lines(const DeviceInfo& device);
  void append(const std::filesystem::path& path, const PlannedCall& call);

  Context& context_;
  ForkSafeMutex mutex_;
  std::unique_ptr<Seen> seen_;
  bool warned_ = false;
};

}  // namespace accy
