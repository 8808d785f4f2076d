#include "runtime/base/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>

#include "support/control_groups.hpp"
#include "support/file.hpp"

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
std::optional<Index> room_in_group(const ControlGroup& group) {
  const auto& [folder, unified] = group;
  const auto limit = number_in(folder / (unified ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return std::nullopt;
  const auto used = number_in(folder / (unified ? "memory.current" : "memory.usage_in_bytes"));
  const auto idle =
      number_in(folder / "memory.stat", unified ? "inactive_file" : "total_inactive_file");
  return *limit - std::clamp<Index>(used.value_or(0) - idle.value_or(0), 0, *limit);
}

}  // namespace

Index free_host_bytes(const std::filesystem::path& root) {
  const std::optional<Index> kib = number_in(root / "proc/meminfo", "MemAvailable:");
  Index room = kib ? *kib << 10 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const ControlGroup& group : control_groups(root, "memory")) {
    room = std::min(room, room_in_group(group).value_or(room));
  }
  return room;
}

}  // namespace accy
