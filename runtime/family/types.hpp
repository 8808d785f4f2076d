// What families and the runtime ask of element types. The table itself is in accy/dtype.hpp.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "accy/dtype.hpp"
#include "support/math.hpp"

namespace accy {

using detail::is_floating, detail::is_integer, detail::is_signed_integer,
    detail::is_unsigned_integer;
using detail::type_info, detail::TypeKind;

inline constexpr auto kAllTypes = [] {
  std::array<DType, detail::kTypeTable.size()> types{};
  for (std::size_t code = 0; code < types.size(); ++code) types[code] = static_cast<DType>(code);
  return types;
}();

constexpr Index bytes_of(DType type) { return type_info(type).block_bytes; }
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

// The names of the types that are accepted: "i8, i16, ...".
std::string to_string(Kinds kinds);

}  // namespace accy
