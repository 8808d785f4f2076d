// The file of one compiled kernel. It is named by its stamp, and holds one line of text and then
// the binary:
//
//   accy-product <format version> <stamp> <checksum of the binary>
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace accy::cache {

std::string entry_file_name(std::string_view stamp);
// The stamp of the entry with that file name, if it is an entry's.
std::optional<std::string_view> entry_stamp(std::string_view file_name);

std::string entry_header(std::string_view stamp, std::string_view binary);
// Nothing if the entry is damaged, of another format, or another stamp's.
std::optional<std::string> entry_binary(std::string_view stamp, std::string entry);

}  // namespace accy::cache
