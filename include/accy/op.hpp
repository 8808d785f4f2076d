// How an op's fields are described, once. Plan keys, flags and bindings all derive from that.
// Nothing in `detail` is for applications to name.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <variant>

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

using FieldValue = std::variant<bool, std::int64_t, Scalar, std::string_view>;

// An op with its type erased. It owns nothing.
struct OpView {
  std::string_view name;
  std::span<const FieldValue> fields;
};

template <class Op>
auto field_values(const Op& op) {
  return std::apply(
      [&](const auto&... field) {
        return std::array<FieldValue, sizeof...(field)>{FieldValue(op.*field.member)...};
      },
      OpTraits<Op>::fields);
}

}  // namespace detail

template <class T>
concept Operation = requires { detail::OpTraits<T>::name; };

}  // namespace accy
