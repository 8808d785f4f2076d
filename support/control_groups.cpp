#include "support/control_groups.hpp"

#include <algorithm>
#include <fstream>

#include "support/text.hpp"

namespace accy {
namespace {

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

}  // namespace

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

}  // namespace accy
