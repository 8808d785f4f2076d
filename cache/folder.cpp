#include "cache/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "support/file.hpp"
#include "support/math.hpp"
#include "support/pending_file.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace accy::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxFileBytes = std::uint64_t{1} << 30;
// Far longer than any write takes, and than clocks that share a folder disagree.
constexpr std::chrono::hours kAbandonedAfter{1};
constexpr Index kTallyUnit = 1024;
constexpr int kTallyFlags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

// Each level is private from its first moment, which create_directories cannot promise.
void create_private(const fs::path& folder) {
  const auto create = [&] { return ::mkdir(folder.c_str(), S_IRWXU) == 0 ? 0 : errno; };
  int error = create();
  if (error == ENOENT && folder.has_parent_path()) {
    create_private(folder.parent_path());
    error = create();
  }
  if (error != 0 && error != EEXIST) fail_on_file("create", folder, error);
}

void require_trusted(const fs::path& path, const struct stat& status, mode_t forbidden) {
  const auto distrust = [&](std::string_view why) {
    fail(ErrorCode::io, "{} {}, so what it holds cannot be trusted", in_quotes(path.native()), why);
  };
  if (status.st_uid != 0 && status.st_uid != ::geteuid()) {
    distrust(formatted("belongs to another user (uid {})", status.st_uid));
  }
  if ((status.st_mode & forbidden & S_IWOTH) != 0) distrust("is world-writable");
  if ((status.st_mode & forbidden & S_IWGRP) != 0) distrust("is group-writable");
}

bool is_temporary(std::string_view name) {
  return name.starts_with(".accy-") && name.ends_with(PendingFile::kSuffix);
}

fs::file_time_type modification_time(const struct stat& status) {
  using namespace std::chrono;
  return file_clock::from_sys(sys_seconds(seconds(status.st_mtim.tv_sec)) +
                              nanoseconds(status.st_mtim.tv_nsec));
}

}  // namespace

Folder::Folder(const fs::path& root, std::string_view name, Contents contents)
    : path_(root / name), tally_(path_ / ".accy-tally"), contents_(contents) {}

void Folder::require_private() const {
  for (const fs::path& folder : {path_.parent_path(), path_}) {
    struct stat status{};
    if (::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
      require_trusted(folder, status, S_IWOTH);
    }
  }
}

std::optional<std::string> Folder::read(std::string_view name) const {
  const fs::path path = path_ / name;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  // What is judged is the open file, since the name may be another's by now.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) fail_on_file("read", path, errno);
  require_trusted(path, status, contents_ == Contents::code ? S_IWGRP | S_IWOTH : 0);
  return read_file(file.get(), path, kMaxFileBytes);
}

void Folder::write(std::string_view name, std::initializer_list<std::string_view> parts) const {
  create_private(path_);
  PendingFile(path_ / name, parts, FileUse::cache).publish();
  touch(name);
}

void Folder::touch(std::string_view name) const {
  // The file system's own clock ticks too slowly to order uses that are milliseconds apart.
  std::error_code ignored;
  fs::last_write_time(path_ / name, fs::file_time_type::clock::now(), ignored);
}

bool Folder::remove(std::string_view name) const {
  const fs::path file = path_ / name;
  if (::unlink(file.c_str()) == 0) return true;
  if (errno != ENOENT) fail_on_file("remove", file, errno);
  return false;
}

std::vector<Folder::File> Folder::sweep() const {
  const auto abandoned = fs::file_time_type::clock::now() - kAbandonedAfter;
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    File file{path.filename(), static_cast<std::uint64_t>(status.st_size),
              modification_time(status)};
    if (!is_temporary(file.name)) {
      files.push_back(std::move(file));
    } else if (file.modified < abandoned) {
      ::unlink(path.c_str());
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail_on_file("list", path_, error.value());
  }
  std::ranges::sort(files, {}, &File::name);
  return files;
}

std::optional<Folder::TallyChange> Folder::add_to_tally(std::uint64_t bytes) const {
  const Descriptor file(::open(tally_.c_str(), kTallyFlags));
  // In a folder that a group may write, the name could be a link to any file.
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_nlink != 1) {
    return std::nullopt;
  }
  const Index units = ceil_div(static_cast<Index>(bytes), kTallyUnit);
  if (file.write(std::string(units, '\0')) != 0) return std::nullopt;
  const std::uint64_t before = status.st_size * kTallyUnit;
  return TallyChange{before, before + units * kTallyUnit};
}

void Folder::set_tally(std::uint64_t bytes) const {
  remove_tally();
  const Descriptor file(::open(tally_.c_str(), kTallyFlags | O_CREAT | O_EXCL, 0644));
  const QuietWrites quiet;
  if (file && ::ftruncate(file.get(), ceil_div(static_cast<Index>(bytes), kTallyUnit)) != 0) {
    remove_tally();
  }
}

void Folder::remove_tally() const { ::unlink(tally_.c_str()); }

}  // namespace accy::cache
