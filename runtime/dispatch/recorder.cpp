#include "runtime/dispatch/recorder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <mutex>

#include "runtime/workload/text.hpp"
#include "support/file.hpp"

namespace accy {
namespace {

// Where locks do not work, appending still keeps lines whole, and at worst one is repeated.
class LockedFile : public Descriptor {
 public:
  explicit LockedFile(const std::filesystem::path& path)
      : Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (!*this) fail_on_file("write", path, errno);
    TEMP_FAILURE_RETRY(::flock(get(), LOCK_EX));
  }
  ~LockedFile() { ::flock(get(), LOCK_UN); }  // a child forked meanwhile would keep it
};

}  // namespace

Recorder::Recorder(std::filesystem::path pattern, Log log)
    : pattern_(std::move(pattern)), log_(std::move(log)), seen_(std::make_unique<Seen>()) {
  const std::filesystem::path path = file();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail_on_file("write", path, EISDIR);
  const bool exists = std::filesystem::exists(path, ignored);
  if (::access((exists ? path : path.parent_path() / ".").c_str(), W_OK) != 0) {
    fail_on_file("write", path, errno);
  }
}

std::filesystem::path Recorder::file() const {
  return replaced(pattern_.native(), "%p", std::to_string(getpid()));
}

void Recorder::append(const std::filesystem::path& path, const std::string& line) {
  const LockedFile locked(path);
  const off_t size = std::max<off_t>(::lseek(locked.get(), 0, SEEK_END), 0);  // a pipe has none
  if (size > static_cast<off_t>(kMaxWorkloadBytes)) {
    refuse("{} is past a workload's limit of {} bytes", in_quotes(path.native()),
           kMaxWorkloadBytes);
  }
  if (size < seen_->bytes) *seen_ = {};
  std::string unread(size - seen_->bytes, '\0');
  unread.resize(
      std::max<ssize_t>(::pread(locked.get(), unread.data(), unread.size(), seen_->bytes), 0));
  for (const std::string_view old : workload_lines(unread)) seen_->lines.emplace(trimmed(old));
  if (!unread.empty()) seen_->ends_mid_line = !unread.ends_with('\n');
  seen_->bytes += std::ssize(unread);
  if (seen_->lines.contains(line)) return;

  const std::string text = formatted("{}{}\n", seen_->ends_mid_line ? "\n" : "", line);
  if (const int error = locked.write(text)) fail_on_file("write", path, error);
  seen_->lines.insert(line);
}

void Recorder::add(const std::string& line) {
  std::unique_lock lock(mutex_);
  if (seen_->process != getpid()) {
    // A thread of the parent may have been changing it, so it cannot even be destroyed.
    [[maybe_unused]] const Seen* abandoned =
        std::exchange(seen_, std::make_unique<Seen>()).release();
  }
  if (seen_->lines.contains(line)) return;
  try {
    append(file(), line);
  } catch (const Error& error) {
    if (std::exchange(warned_, true)) return;
    lock.unlock();
    log_.warn("the recorded workload is incomplete: {}", error.what());
  }
}

}  // namespace accy
