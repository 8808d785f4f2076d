// What families and the runtime ask of element types. The table itself is in accy/dtype.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "accy/dtype.hpp"
#include "support/math.hpp"

namespace accy {

using detail::is_complex, detail::is_quantized;
using detail::is_floating, detail::is_integer, detail::is_signed_integer,
    detail::is_unsigned_integer;
using detail::type_info, detail::TypeKind;

inline constexpr auto kAllTypes = [] {
  std::array<DType, detail::kTypeTable.size()> types{};
  for (std::size_t code = 0; code < types.size(); ++code) types[code] = static_cast<DType>(code);
  return types;
}();

// Of an element, or for a quantised type of a block.
constexpr Index bytes_of(DType type) { return type_info(type).block_bytes; }
// Of that many elements, which are whole blocks. It may be negative, as a stride is.
constexpr Index bytes_of(DType type, Index elements) {
  return elements * bytes_of(type) >> std::countr_zero(unsigned(type_info(type).block_elements));
}
constexpr int alignment_of(DType type) { return type_info(type).alignment; }

// The type of a complex type's parts, or any other type itself.
constexpr DType part_type(DType type) {
  return type == DType::c64 ? DType::f32 : type == DType::c128 ? DType::f64 : type;
}
// The type that quantised weights decode to, or any other type itself.
constexpr DType decoded_type(DType type) { return is_quantized(type) ? DType::f32 : type; }

std::optional<DType> parse_dtype(std::string_view name);
// The type of NumPy's `a + b`.
DType promoted_type(DType a, DType b);

// A set of kinds of type.
class Kinds {
 public:
  constexpr Kinds(std::initializer_list<TypeKind> kinds) {
    for (const TypeKind kind : kinds) bits_ |= bit(kind);
  }

  constexpr bool has(TypeKind kind) const { return (bits_ & bit(kind)) != 0; }
  // Whether the type is of one of these kinds, and kernels know it.
  constexpr bool accepts(DType type) const {
    return has(type_info(type).kind) && !type_info(type).kernel_name.empty();
  }
  constexpr Kinds operator|(Kinds other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  static constexpr unsigned bit(TypeKind kind) { return 1U << static_cast<unsigned>(kind); }

  unsigned bits_ = 0;
};

inline constexpr Kinds kIntegerKinds{TypeKind::signed_integer, TypeKind::unsigned_integer};
inline constexpr Kinds kRealKinds = kIntegerKinds | Kinds{TypeKind::boolean, TypeKind::floating};
inline constexpr Kinds kNumberKinds = kRealKinds | Kinds{TypeKind::complex};
inline constexpr Kinds kQuantizedKinds{TypeKind::quantized};

inline constexpr auto kRealTypes = [] {
  constexpr auto is_real = [](DType type) { return kRealKinds.accepts(type); };
  std::array<DType, std::ranges::count_if(kAllTypes, is_real)> types{};
  std::ranges::copy_if(kAllTypes, types.begin(), is_real);
  return types;
}();

// The names of the types that are accepted: "i8, i16, ...".
std::string to_string(Kinds kinds);

}  // namespace accy
