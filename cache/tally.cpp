#include "cache/tally.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/file.hpp"
#include "support/math.hpp"
#include "support/signals.hpp"

namespace accy::cache {
namespace {

constexpr Index kTallyUnit = 1024;
constexpr int kTallyFlags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

}  // namespace

Tally::Tally(const std::filesystem::path& folder) : file_(folder / ".accy-tally") {}

std::optional<Tally::Change> Tally::add(std::uint64_t bytes) const {
  const Descriptor file(::open(file_.c_str(), kTallyFlags));
  // In a folder that a group may write, the name could be a link to any file.
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_nlink != 1) {
    return std::nullopt;
  }
  const Index units = ceil_div(static_cast<Index>(bytes), kTallyUnit);
  if (file.write(std::string(units, '\0')) != 0) return std::nullopt;
  const std::uint64_t before = status.st_size * kTallyUnit;
  return Change{before, before + units * kTallyUnit};
}

void Tally::set(std::uint64_t bytes) const {
  remove();
  const Descriptor file(::open(file_.c_str(), kTallyFlags | O_CREAT | O_EXCL, 0644));
  const QuietWrites quiet;
  if (file && ::ftruncate(file.get(), ceil_div(static_cast<Index>(bytes), kTallyUnit)) != 0) {
    remove();
  }
}

void Tally::remove() const { ::unlink(file_.c_str()); }

}  // namespace accy::cache
