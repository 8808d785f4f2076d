#include "cache/entry.hpp"

#include <array>

#include "cache/stamp.hpp"
#include "support/text.hpp"

namespace accy::cache {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kEntrySuffix = ".kernel";
constexpr std::size_t kHashDigits = 32;

}  // namespace

std::string entry_file_name(std::string_view stamp) {
  return formatted("{}{}", stamp, kEntrySuffix);
}

std::optional<std::string_view> entry_stamp(std::string_view file_name) {
  if (!file_name.ends_with(kEntrySuffix)) return std::nullopt;
  file_name.remove_suffix(kEntrySuffix.size());
  const std::size_t dash = file_name.find_last_not_of("0123456789abcdef");
  if (dash == std::string_view::npos || file_name[dash] != '-' ||
      file_name.size() - dash - 1 != kHashDigits) {
    return std::nullopt;
  }
  return file_name;
}

std::string entry_header(std::string_view stamp, std::string_view binary) {
  return formatted("accy-product {} {} {}\n", kFormatVersion, stamp,
                   Stamp::of("checksum", std::array{binary}).text());
}

std::optional<std::string> entry_binary(std::string_view stamp, std::string entry) {
  const std::size_t line_end = entry.find('\n');
  if (line_end == std::string::npos) return std::nullopt;
  const std::string header = entry.substr(0, line_end + 1);
  entry.erase(0, header.size());
  if (header != entry_header(stamp, entry)) return std::nullopt;
  return entry;
}

}  // namespace accy::cache
