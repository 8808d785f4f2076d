#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace accy {

// Names a product by everything that went into it.
struct Stamp {
  std::string product;  // in [A-Za-z0-9_.]
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // A 128-bit hash of the inputs, in which their boundaries count.
  static Stamp of(std::string_view product, std::span<const std::string_view> inputs);
  // The stamp of the same product with one more input.
  Stamp with(std::string_view input) const;

  // "product-0123456789abcdef0123456789abcdef": safe as a file's name.
  std::string text() const;
  bool operator==(const Stamp&) const = default;
};

}  // namespace accy
