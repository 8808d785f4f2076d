// How an op's fields are described, once. Plan keys, flags and bindings all derive from that.
// Nothing in `detail` is for applications to name.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include "accy/dims.hpp"
#include "accy/scalar.hpp"

namespace accy {
namespace detail {

template <class Op, class T>
struct Field {
  std::string_view name;
  T Op::* member;
  std::string_view help;
};
template <class Op, class T>
Field(const char*, T Op::*, const char*) -> Field<Op, T>;

// Specialised beside each op with its `name` and a tuple of its `fields`.
template <class Op>
struct OpTraits;

// Specialised beside each enumeration that is a field, with the `names` of its values 0, 1, ...
template <class Enum>
struct EnumTraits;

using Integers = std::span<const std::int64_t>;
// The last is an optional Scalar that was left out.
using FieldValue =
    std::variant<bool, std::int64_t, Scalar, std::string_view, Integers, std::monostate>;

template <class T>
FieldValue field_value(const T& member) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<std::int64_t>(member);
  } else if constexpr (std::is_same_v<T, Dims>) {
    return Integers(member.data(), member.size());
  } else if constexpr (std::is_same_v<T, std::optional<Scalar>>) {
    return member ? FieldValue(*member) : std::monostate();
  } else {
    return member;
  }
}

// An op with its type erased. It owns nothing.
struct OpView {
  std::string_view name;
  std::span<const FieldValue> fields;
};

template <class Op>
auto field_values(const Op& op) {
  return std::apply(
      [&](const auto&... field) {
        return std::array<FieldValue, sizeof...(field)>{field_value(op.*field.member)...};
      },
      OpTraits<Op>::fields);
}

}  // namespace detail

template <class T>
concept Operation = requires { detail::OpTraits<T>::name; };

}  // namespace accy
