#include "support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "support/pending_file.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace accy {

void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error) {
  fail(error == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, "cannot {} {}: {}", verb,
       in_quotes(path.native()), std::generic_category().message(error));
}

bool is_as_trusted(const std::filesystem::path& guessed, const std::filesystem::path& in_use) {
  struct stat status{};
  struct stat standard{};
  if (::stat(guessed.c_str(), &status) != 0) return false;
  if (::stat(in_use.c_str(), &standard) != 0) standard = {};
  return (status.st_uid == 0 || status.st_uid == ::geteuid() || status.st_uid == standard.st_uid) &&
         (status.st_mode & ~standard.st_mode & S_IWOTH) == 0;
}

std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_on_file("read", path, errno);
  return read_file(file.get(), path, max_bytes);
}

std::string read_file(int descriptor, const std::filesystem::path& path, std::uint64_t max_bytes) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_on_file("read", path, errno);

  // Pipes have no size, so the limit is also kept while reading.
  std::string bytes;
  std::size_t have = 0;
  std::uint64_t size = status.st_size;
  while (size <= max_bytes) {
    bytes.resize(size + 1);
    while (have < bytes.size()) {
      const ssize_t got = TEMP_FAILURE_RETRY(::read(descriptor, &bytes[have], bytes.size() - have));
      if (got < 0) fail_on_file("read", path, errno);
      if (got == 0) {
        bytes.resize(have);
        return bytes;
      }
      have += got;
    }
    size = size == max_bytes ? size + 1 : std::min(max_bytes, 2 * size + 4096);
  }
  refuse("{} is larger than the limit of {} bytes", in_quotes(path.native()), max_bytes);
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  PendingFile(path, {bytes}).publish();
}

int Descriptor::write(std::string_view bytes) const {
  const QuietWrites quiet;
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data() + done, bytes.size() - done));
    if (written < 0) {
      const int error = errno;
      const off_t start = ::lseek(descriptor_, 0, SEEK_CUR) - static_cast<off_t>(done);
      return done > 0 && start >= 0 && ::ftruncate(descriptor_, start) != 0 ? errno : error;
    }
    done += written;
  }
  return 0;
}

int Descriptor::close() {
  const int open = std::exchange(descriptor_, -1);
  return open < 0 || ::close(open) == 0 || errno == EINTR ? 0 : errno;
}

}  // namespace accy
