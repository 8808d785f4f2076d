// Linux's control groups (cgroups), through which a container limits CPU time and memory.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace accy {

struct ControlGroup {
  std::filesystem::path folder;
  bool unified;  // of version 2
};

// This process's groups for a controller such as "cpu", and all that enclose them, wherever
// `mountinfo` has them. Some folders may not exist.
std::vector<ControlGroup> control_groups(const std::filesystem::path& root,
                                         std::string_view controller);

}  // namespace accy
