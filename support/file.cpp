#include "support/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

#include "support/text.hpp"

namespace accy {

void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error) {
  fail(error == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, "cannot {} {}: {}", verb,
       in_quotes(path.native()), std::generic_category().message(error));
}

std::filesystem::path path_in(const std::filesystem::path& folder, std::string_view name) {
  const bool needs_slash = !folder.empty() && !folder.native().ends_with('/');
  return formatted("{}{}{}", folder.native(), needs_slash ? "/" : "", name);
}

std::vector<std::string> names_in(const std::filesystem::path& folder, std::error_code& error) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (listing) {
    errno = 0;
    const dirent* entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno == ENOMEM) throw std::bad_alloc();
  error.assign(errno, std::generic_category());
  return names;
}

std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes) {
  std::optional<std::string> bytes = read_file_if_present(path, max_bytes);
  if (!bytes) fail_on_file("read", path, ENOENT);
  return std::move(*bytes);
}

std::optional<std::string> read_file_if_present(const std::filesystem::path& path,
                                                std::uint64_t max_bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!file || ::fstat(fileno(file.get()), &status) != 0) fail_on_file("read", path, errno);

  // Pipes have no size, so the limit is also kept while reading.
  std::string bytes;
  std::uint64_t size = status.st_size;
  while (size <= max_bytes) {
    const std::size_t have = bytes.size();
    bytes.resize(size + 1);
    const std::size_t got = std::fread(&bytes[have], 1, bytes.size() - have, file.get());
    if (std::ferror(file.get()) != 0) fail_on_file("read", path, errno);
    if (have + got < bytes.size()) {
      bytes.resize(have + got);
      return bytes;
    }
    size = size == max_bytes ? size + 1 : std::min(max_bytes, 2 * size + 4096);
  }
  refuse("{} is larger than the limit of {} bytes", in_quotes(path.native()), max_bytes);
}

PendingFile::PendingFile(std::filesystem::path destination,
                         std::initializer_list<std::string_view> parts)
    : destination_(std::move(destination)) {
  // Random rather than by process id, which repeats across the hosts that share a folder.
  std::random_device random;
  temporary_ =
      destination_.parent_path() / formatted(".accy-{:08x}{:08x}{}", random(), random(), kSuffix);
  FILE* file = std::fopen(temporary_.c_str(), "wbxe");
  if (file == nullptr) fail_on_file("write", destination_, errno);
  int error = 0;
  for (const std::string_view part : parts) {
    if (error != 0 || part.empty()) continue;
    if (std::fwrite(part.data(), 1, part.size(), file) != part.size()) error = errno;
  }
  if (std::fclose(file) != 0 && error == 0) error = errno;
  if (error != 0) {
    ::unlink(temporary_.c_str());
    fail_on_file("write", destination_, error);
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
}

}  // namespace accy
