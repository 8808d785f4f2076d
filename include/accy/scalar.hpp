#pragma once

#include <cstdint>
#include <type_traits>

#include "accy/dtype.hpp"

namespace accy {

// A number of any arithmetic or complex type. 64-bit integers are kept exactly.
class Scalar {
 public:
  enum class Kind : std::uint8_t {
    signed_integer,
    unsigned_integer,
    floating
  };  // floating may be complex

  constexpr Scalar() = default;
  template <class T>
    requires std::is_arithmetic_v<T> || Element<T>
  constexpr Scalar(T value) {
    if constexpr (std::is_integral_v<T>) {
      kind_ = std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer;
      integer_ = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    } else if constexpr (detail::Complex<T>) {
      *this = complex(value.real(), value.imag());
    } else {
      kind_ = Kind::floating;
      real_ = static_cast<double>(value);
    }
  }

  static constexpr Scalar complex(double real, double imag) {
    Scalar value(real);
    value.imag_ = imag;
    return value;
  }

  constexpr Kind kind() const { return kind_; }
  constexpr double imag() const { return imag_; }

  // The value, converted by static_cast. For a real T, that of the real part.
  template <class T>
  constexpr T as() const {
    if constexpr (detail::Complex<T>) {
      return T(as<typename T::value_type>(), static_cast<typename T::value_type>(imag_));
    } else {
      if (kind_ == Kind::floating) return static_cast<T>(real_);
      if (kind_ == Kind::signed_integer) return static_cast<T>(integer_);
      return static_cast<T>(static_cast<std::uint64_t>(integer_));
    }
  }

 private:
  Kind kind_ = Kind::signed_integer;
  union {
    std::int64_t integer_ = 0;
    double real_;
  };
  double imag_ = 0;
};

}  // namespace accy
