#pragma once

#include <cstdint>
#include <type_traits>

#include "accy/dtype.hpp"

namespace accy {

// A number of any arithmetic type. 64-bit integers are kept exactly.
class Scalar {
 public:
  enum class Kind : std::uint8_t { signed_integer, unsigned_integer, floating };

  constexpr Scalar() = default;
  template <class T>
    requires std::is_arithmetic_v<T> || Element<T>
  constexpr Scalar(T value) {
    if constexpr (std::is_integral_v<T>) {
      kind_ = std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer;
      integer_ = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    } else {
      kind_ = Kind::floating;
      real_ = static_cast<double>(value);
    }
  }

  constexpr Kind kind() const { return kind_; }

  // The value, converted by static_cast.
  template <class T>
  constexpr T as() const {
    if (kind_ == Kind::floating) return static_cast<T>(real_);
    if (kind_ == Kind::signed_integer) return static_cast<T>(integer_);
    return static_cast<T>(static_cast<std::uint64_t>(integer_));
  }

 private:
  Kind kind_ = Kind::signed_integer;
  union {
    std::int64_t integer_ = 0;
    double real_;
  };
};

}  // namespace accy
