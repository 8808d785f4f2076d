#include "cache/folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "support/file.hpp"
#include "support/text.hpp"

namespace accy::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMaxFileBytes = std::uint64_t{1} << 30;
// Far longer than any write takes, and than clocks that share a folder disagree.
constexpr std::chrono::hours kAbandonedAfter{1};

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

bool is_temporary(std::string_view name) {
  return name.starts_with(".accy-") && name.ends_with(PendingFile::kSuffix);
}

fs::file_time_type modification_time(const struct stat& status) {
  using namespace std::chrono;
  return file_clock::from_sys(sys_seconds(seconds(status.st_mtim.tv_sec)) +
                              nanoseconds(status.st_mtim.tv_nsec));
}

}  // namespace

Folder::Folder(const fs::path& root, std::string_view name) : path_(path_in(root, name)) {}

void Folder::require_private() const {
  for (const fs::path& folder : {path_.parent_path(), path_}) {
    struct stat status{};
    if (::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
        (status.st_mode & S_IWOTH) != 0) {
      fail(ErrorCode::io, "{} is world-writable, so what it holds cannot be trusted",
           in_quotes(folder.native()));
    }
  }
}

std::optional<std::string> Folder::read(std::string_view name) const {
  const fs::path file = path_ / name;
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return std::nullopt;
  return read_file_if_present(file, kMaxFileBytes);  // it may have been evicted since
}

void Folder::write(std::string_view name, std::initializer_list<std::string_view> parts) const {
  create_private(path_);
  PendingFile(path_ / name, parts).publish();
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
  for (std::string& name : names_in(path_, error)) {
    const std::string path = formatted("{}/{}", path_.native(), name);
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    File file{std::move(name), static_cast<std::uint64_t>(status.st_size),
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

}  // namespace accy::cache
