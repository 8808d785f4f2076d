// Binary files: telling their kinds apart, and the little-endian fields of accy's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/text.hpp"

namespace accy {

// What a file that starts so is, as in "it is ...", if it is of a kind that users mistake for
// another. Six bytes suffice.
inline std::optional<std::string_view> file_kind(std::string_view start) {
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

// Refuses to read past the end, saying within `what`.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes), size_(bytes.size()) {}

  std::string_view bytes(std::size_t count, std::string_view what) {
    if (count > rest_.size()) refuse("it is truncated: its {} bytes end within {}", size_, what);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class T>
  T integer(std::string_view what) {
    const std::string_view taken = bytes(sizeof(T), what);
    T value = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < sizeof(T); ++i) {
      value |= T{static_cast<std::uint8_t>(taken[i])} << 8 * i;
    }
    return value;
  }

  std::size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
  std::size_t size_;
};

template <class T>
void append_little_endian(std::string& bytes, T value) {
  for (std::size_t i = 0; i < sizeof(T); ++i) bytes += static_cast<char>(value >> 8 * i & 0xff);
}

}  // namespace accy
