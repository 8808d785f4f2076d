#include "runtime/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>

#include "support/text.hpp"

namespace accy {
namespace {

// The number after `label` on a line of the file; or without a label, the number that it holds.
std::optional<Index> number_in(const std::filesystem::path& path, std::string_view label = "") {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// A group's use includes files that it has cached, which give way.
std::optional<Index> room_in_group(const std::filesystem::path& group, bool unified) {
  const auto limit = number_in(group / (unified ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return std::nullopt;
  const auto used = number_in(group / (unified ? "memory.current" : "memory.usage_in_bytes"));
  const auto idle =
      number_in(group / "memory.stat", unified ? "inactive_file" : "total_inactive_file");
  return *limit - std::clamp<Index>(used.value_or(0) - idle.value_or(0), 0, *limit);
}

}  // namespace

Index free_host_bytes(const std::filesystem::path& root) {
  const std::optional<Index> kib = number_in(root / "proc/meminfo", "MemAvailable:");
  Index room = kib ? *kib << 10 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string_view> fields = split(line, ':');  // id, controllers, path
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), "memory") == 0) continue;
    std::filesystem::path group = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (const std::string_view step : split(fields[2], '/')) {
      room = std::min(room, room_in_group(group /= step, unified).value_or(room));
    }
  }
  return room;
}

}  // namespace accy
