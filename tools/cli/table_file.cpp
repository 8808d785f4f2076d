#include "tools/cli/table_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/environment.hpp"

namespace accy::cli {

TableFile::TableFile(const std::filesystem::path& path) : path_(path), file_({&path, 1}) { read(); }

TableFile::~TableFile() {
  if (lock_ < 0) return;
  ::unlink(lock_path_.c_str());
  ::close(lock_);
}

Table TableFile::read() const {
  // An empty file is what mktemp leaves.
  if (!std::filesystem::is_regular_file(path_) || std::filesystem::is_empty(path_)) return {};
  return as_bad_input([&] { return read_table(path_); });
}

// The table itself is replaced by renaming, so the lock is on a file beside it. Its holder removes
// that, and whoever was waiting for it starts again.
void TableFile::lock() {
  if (std::filesystem::is_other(path_)) return;
  const std::filesystem::path table = std::filesystem::weakly_canonical(path_);
  lock_path_ = table.parent_path() /
               formatted(".accy-{:016x}.lock", text_fingerprint(table.filename().native()));
  while ((lock_ = ::open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) >= 0) {
    if (::flock(lock_, LOCK_EX) != 0) {
      return warn("this folder has no locks: give shards tables of their own, with %r in the name");
    }
    struct stat held{};
    struct stat named{};
    if (::fstat(lock_, &held) != 0 ||
        (::stat(lock_path_.c_str(), &named) == 0 && named.st_ino == held.st_ino)) {
      return;
    }
    ::close(lock_);
  }
}

TableUpdate TableFile::stage(const Table& records) {
  lock();
  // Again, since another process may have added to it while this one was measuring.
  Table table = read();
  for (const auto& [key, record] : records) table.insert_or_assign(key, record);
  TableUpdate update = stage_replacement(table);
  update.added = records.size();
  return update;
}

TableUpdate TableFile::stage_replacement(const Table& table) {
  const std::string bytes = serialize_table(table);
  if (bytes.size() > kMaxTableBytes) {
    refuse("{} would pass a table's limit of {} bytes", in_quotes(path_.native()), kMaxTableBytes);
  }
  file_.stage(0, {bytes});
  return {path_, table.size(), table.size()};
}

}  // namespace accy::cli
