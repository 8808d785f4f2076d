// The text of the kernel files, which the library carries so that it can compile them anywhere.
#pragma once

#include <span>
#include <string_view>

namespace accy {

struct EmbeddedFile {
  std::string_view path;  // under families/
  std::string_view text;
};

// Every file in a `kernels` folder. The build generates the definition.
std::span<const EmbeddedFile> embedded_files();

}  // namespace accy
