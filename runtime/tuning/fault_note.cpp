#include "runtime/tuning/fault_note.hpp"

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <sstream>

namespace accy {
namespace {

constexpr std::time_t kLongestLaunchSeconds = 60;

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace

bool FaultNote::left_by_a_fault() const {
  const std::optional<std::string> text = store_.read_note(name_);
  if (!text) return false;
  pid_t process = 0;
  std::time_t written = 0;
  std::string host;
  if (!(std::istringstream(*text) >> process >> written >> host) || process <= 0) return true;
  if (host != host_name()) return std::time(nullptr) - written > kLongestLaunchSeconds;
  return process == getpid() || (kill(process, 0) != 0 && errno == ESRCH);
}

void FaultNote::write() const {
  store_.write_note(name_, formatted("{} {} {}", getpid(), std::time(nullptr), host_name()));
}

}  // namespace accy
