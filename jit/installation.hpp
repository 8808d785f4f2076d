// Finding the files that are installed with accy, such as its plugins.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace accy {

// Where a file that is installed beside the library may be, best first. Other users' folders are
// left out.
std::vector<std::filesystem::path> installed_places(std::string_view file);

}  // namespace accy
