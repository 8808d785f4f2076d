#include "support/control_groups.hpp"

#include <algorithm>
#include <fstream>

#include "support/file.hpp"
#include "support/text.hpp"

namespace accy {

std::vector<ControlGroup> control_groups(const std::filesystem::path& root,
                                         std::string_view controller) {
  std::vector<ControlGroup> groups;
  std::ifstream lines(path_in(root, "proc/self/cgroup"));
  // Lines are "id:controllers:path". Version 2 has one, which names no controller.
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    const bool unified = controllers.empty();
    if (!unified && std::ranges::count(split(controllers, ','), controller) == 0) continue;
    std::filesystem::path folder =
        path_in(root, formatted("sys/fs/cgroup/{}", unified ? "" : controller));
    for (const std::string_view step : split(path, '/')) {
      folder = path_in(folder, step);
      groups.push_back({folder, unified});
    }
  }
  return groups;
}

}  // namespace accy
