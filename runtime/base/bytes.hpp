// The little-endian fields of accy's binary files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/text.hpp"

namespace accy {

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
