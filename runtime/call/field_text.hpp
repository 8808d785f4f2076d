#pragma once

#include "runtime/family.hpp"

namespace accy {

// A field's value as the command line takes it, unquoted: "true", "0,2", "1-2j", "lower" or "none".
// It is inline because the C library uses it too.
inline std::string field_text(const FieldInfo& field, const FieldValue& value) {
  if (const auto* integer = std::get_if<Index>(&value)) {
    return field.choices.empty() ? std::to_string(*integer) : std::string(field.choices[*integer]);
  }
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* list = std::get_if<Integers>(&value)) return joined_integers(*list, ",");
  if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
  const auto* number = std::get_if<Scalar>(&value);
  if (number == nullptr) return "none";
  if (number->kind() == Scalar::Kind::signed_integer) return std::to_string(number->as<Index>());
  if (number->kind() != Scalar::Kind::floating) return std::to_string(number->as<std::uint64_t>());
  if (number->imag() == 0) return formatted("{}", number->as<double>());
  return formatted("{}{:+}j", number->as<double>(), number->imag());
}

}  // namespace accy
