#pragma once

#include <optional>
#include <string_view>

namespace accy {

// What a file that starts so is, as in "it is ...", if it is of a kind that users mistake for
// another. Six bytes suffice.
std::optional<std::string_view> file_kind(std::string_view start);

}  // namespace accy
