#include "tools/cli/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "runtime/tables/key.hpp"
#include "support/text.hpp"

namespace accy::cli {

FileLock::FileLock(const std::filesystem::path& file) {
  const std::filesystem::path real = std::filesystem::weakly_canonical(file);
  path_ = real.parent_path() /
          formatted(".accy-{:016x}.lock", text_fingerprint(real.filename().native()));
  // Some network file systems have no flock, and on others it binds only one host.
  hold_with_flock();
  hold_by_creating();
}

FileLock::~FileLock() {
  if (!created_.empty()) ::rmdir(created_.c_str());
  if (held_) ::unlink(path_.c_str());
}

// The holder removes the lock's file, and whoever was waiting for it starts again.
void FileLock::hold_with_flock() {
  while (held_.emplace(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666))) {
    struct stat held{};
    struct stat named{};
    if (::flock(held_->get(), LOCK_EX) != 0 || ::fstat(held_->get(), &held) != 0 ||
        (::stat(path_.c_str(), &named) == 0 && named.st_ino == held.st_ino)) {
      return;
    }
  }
  held_.reset();
}

// Making a folder is atomic everywhere, but one that a killed process made stays. So one that has
// not changed for far longer than any holder needs is removed.
void FileLock::hold_by_creating() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kAbandonedAfter{30};
  const std::filesystem::path folder = path_.native() + ".held";
  std::filesystem::file_time_type made;
  Clock::time_point first_seen = Clock::now();
  while (::mkdir(folder.c_str(), 0777) != 0) {
    if (errno != EEXIST) fail_on_file("create", folder, errno);
    std::error_code gone;
    if (const auto now_made = std::filesystem::last_write_time(folder, gone); now_made != made) {
      made = now_made;
      first_seen = Clock::now();
    } else if (Clock::now() - first_seen > kAbandonedAfter && ::rmdir(folder.c_str()) != 0 &&
               errno != ENOENT) {
      fail_on_file("remove", folder, errno);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  created_ = folder;
}

}  // namespace accy::cli
