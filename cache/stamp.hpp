#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace accy {

// The cache's key for a compiled kernel: its name, and a hash of all that went into compiling it,
// such as source, options and compiler. Equal stamps mean interchangeable binaries.
struct Stamp {
  std::string name;  // in [A-Za-z0-9_.]
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // A 128-bit hash of the inputs, in which their boundaries count.
  static Stamp of(std::string_view name, std::span<const std::string_view> inputs);
  // The stamp of the same kernel with one more input.
  Stamp with(std::string_view input) const;

  // "name-0123456789abcdef0123456789abcdef": safe as a file's name.
  std::string text() const;
  bool operator==(const Stamp&) const = default;
};

}  // namespace accy
