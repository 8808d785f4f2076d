// Linux's control groups (cgroups), through which a container limits CPU time and memory.
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <limits>

#include "support/cores.hpp"
#include "support/text.hpp"

namespace accy {
namespace {

struct ControlGroup {
  std::filesystem::path folder;
  bool unified;  // of version 2
};

// The group `top` of a hierarchy, and all below it, are seen at `folder`. Neither ends in a slash.
struct GroupMount {
  std::string top;
  std::string folder;
};

bool lists(std::string_view commas, std::string_view word) {
  return std::ranges::count(split(commas, ','), word) != 0;
}

std::string mounted_path(std::string_view field) {
  std::string path(field == "/" ? "" : field);
  for (const auto& [escape, character] :
       {std::pair("\\040", " "), {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}}) {
    path = replaced(std::move(path), escape, character);
  }
  return path;
}

// Those that show the group at `path`. Version 2 is the hierarchy of no controller.
std::vector<GroupMount> mounts_of(const std::filesystem::path& root, std::string_view controller,
                                  const std::string& path) {
  std::vector<GroupMount> mounts;
  std::ifstream lines(root / "proc/self/mountinfo");
  // Lines are "id parent device top folder options... - type source options".
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (controller.empty() ? type != "cgroup2"
                           : type != "cgroup" || !lists(fields.back(), controller)) {
      continue;
    }
    GroupMount mount{mounted_path(fields[3]), mounted_path(fields[4])};
    if ((path + '/').starts_with(mount.top + '/')) mounts.push_back(std::move(mount));
  }
  if (mounts.empty()) mounts.push_back({"", formatted("/sys/fs/cgroup/{}", controller)});
  return mounts;
}

// This process's groups for a controller such as "cpu", and all that enclose them, wherever
// `mountinfo` has them. Some folders may not exist.
std::vector<ControlGroup> control_groups(const std::filesystem::path& root,
                                         std::string_view controller) {
  std::vector<ControlGroup> groups;
  std::ifstream lines(root / "proc/self/cgroup");
  // Lines are "id:controllers:path". Version 2 has one, which names no controller.
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    const bool unified = controllers.empty();
    if (!unified && !lists(controllers, controller)) continue;
    for (const GroupMount& mount : mounts_of(root, unified ? "" : controller, path)) {
      std::filesystem::path folder = root / std::filesystem::path(mount.folder).relative_path();
      for (const std::string_view step :
           split(std::string_view(path).substr(mount.top.size()), '/')) {
        if (!step.empty()) folder /= step;
        groups.push_back({folder, unified});
      }
    }
  }
  return groups;
}

// The whole threads that one control group allows. No limit is written "max" or -1.
std::optional<int> group_thread_limit(const std::filesystem::path& group) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<Index>(ceil_div(quota, period), INT_MAX));
}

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

std::optional<int> cgroup_thread_limit(const std::filesystem::path& root) {
  std::optional<int> tightest;
  for (const ControlGroup& group : control_groups(root, "cpu")) {
    const std::optional<int> limit = group_thread_limit(group.folder);
    if (limit && (!tightest || *limit < *tightest)) tightest = limit;
  }
  return tightest;
}

Index free_host_bytes(const std::filesystem::path& root) {
  const std::optional<Index> kib = number_in(root / "proc/meminfo", "MemAvailable:");
  Index room = kib ? *kib << 10 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const ControlGroup& group : control_groups(root, "memory")) {
    room = std::min(room, room_in_group(group).value_or(room));
  }
  return room;
}

}  // namespace accy
