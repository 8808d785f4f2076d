#include "support/pending_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "support/file.hpp"
#include "support/text.hpp"

namespace accy {
namespace {

// A file that replaces another starts private, and is opened up by inherit_access.
mode_t first_mode(FileUse use, const struct stat* replaced_file) {
  if (use == FileUse::cache) return replaced_file ? (replaced_file->st_mode & 0044) | 0600 : 0644;
  if (replaced_file != nullptr) return 0600;
  return use == FileUse::code ? 0664 : 0666;
}

// Gives `file` the owner, group, access list and mode of the file at `path`. What a group was
// allowed is dropped if that group, or the list that qualifies it, cannot be kept.
void inherit_access(int file, const std::filesystem::path& path, const struct stat& old) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(std::max<ssize_t>(::getxattr(path.c_str(), kAccessList, nullptr, 0), 0), '\0');
  bool keeps_group = ::fchown(file, old.st_uid, old.st_gid) == 0 ||
                     ::fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
  ::fremovexattr(file, kAccessList);  // the folder's default
  if (keeps_group && !list.empty()) {
    keeps_group = ::getxattr(path.c_str(), kAccessList, list.data(), list.size()) > 0 &&
                  ::fsetxattr(file, kAccessList, list.data(), list.size(), 0) == 0;
  }
  const mode_t as_for_others = (old.st_mode & S_IRWXO) << 3;
  ::fchmod(file, old.st_mode & (S_IRWXU | S_IRWXO | (keeps_group ? S_IRWXG : as_for_others)));
}

// Some file systems have nothing to sync.
int sync_error(int file) {
  return ::fsync(file) == 0 || errno == EINVAL || errno == ENOTSUP ? 0 : errno;
}

}  // namespace

PendingFile::PendingFile(std::filesystem::path destination,
                         std::initializer_list<std::string_view> parts, FileUse use)
    : destination_(std::move(destination)),
      folder_(destination_.has_parent_path() ? destination_.parent_path() : "."),
      use_(use) {
  // Random rather than by process id, which repeats across the hosts that share a folder.
  std::random_device random;
  temporary_ = folder_ / formatted(".accy-{:08x}{:08x}{}", random(), random(), kSuffix);
  struct stat old{};
  const bool replaces = ::stat(destination_.c_str(), &old) == 0;
  Descriptor file(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         first_mode(use, replaces ? &old : nullptr)));
  if (!file) fail_on_file("write", destination_, errno);
  try {
    const auto check = [&](int error) {
      if (error != 0) fail_on_file("write", destination_, error);
    };
    for (const std::string_view part : parts) check(file.write(part));
    if (use != FileUse::cache) {
      if (replaces) inherit_access(file.get(), destination_, old);
      check(sync_error(file.get()));
    }
    check(file.close());
  } catch (...) {
    ::unlink(temporary_.c_str());
    throw;
  }
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void PendingFile::publish() {
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_on_file("write", destination_, errno);
  }
  temporary_.clear();
  if (use_ == FileUse::cache) return;
  // It is too late to fail: at worst, a crash brings the old file back.
  const Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

}  // namespace accy
