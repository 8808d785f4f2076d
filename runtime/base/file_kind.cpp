#include "runtime/base/file_kind.hpp"

#include <utility>

#include "support/text.hpp"

namespace accy {

std::optional<std::string_view> file_kind(std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"2TQA", "a tuning table"},
      {"ACCYBN", "a bundle"},
      {"accy-p", "a kernel from the cache"},
      {"\x93NUMPY", "a NumPy array"},
      {"PK\x03\x04", "a zip archive"},
      {"\x1f\x8b", "compressed with gzip"},
      {"\177ELF", "a program, a library or an object file"}};
  if (start.empty()) return "empty";
  for (const auto& [signature, kind] : kSignatures) {
    if (start.starts_with(signature)) return kind;
  }
  if (trimmed(start.substr(0, 8)).starts_with('{')) return "JSON text";
  return std::nullopt;
}

}  // namespace accy
