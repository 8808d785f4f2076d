// Between Python's values and the types that an op's fields have.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "accy/op.hpp"
#include "tools/python/native/array.hpp"

namespace accy::python {

// The names in OpTraits are string literals, so they end in a NUL.
constexpr const char* c_string(std::string_view name) { return name.data(); }

// Each raises an error that has `name` if the value does not fit. Text lasts as long as `value`.
void parse(const char* name, nb::handle value, bool& field);
void parse(const char* name, nb::handle value, std::int64_t& field);
void parse(const char* name, nb::handle value, Scalar& field);
void parse(const char* name, nb::handle value, std::optional<Scalar>& field);
void parse(const char* name, nb::handle value, std::string_view& field);
void parse(const char* name, nb::handle value, Dims& field);
int parse_choice(const char* name, nb::handle value, std::span<const std::string_view> choices);

template <class Enum>
  requires std::is_enum_v<Enum>
void parse(const char* name, nb::handle value, Enum& field) {
  field = static_cast<Enum>(parse_choice(name, value, detail::EnumTraits<Enum>::names));
}

// False if the op has no such field.
template <Operation Op>
bool set_field(Op& op, [[maybe_unused]] std::string_view name, [[maybe_unused]] nb::handle value) {
  return std::apply(
      [&](const auto&... field) {
        return (... || (field.name == name &&
                        (parse(c_string(field.name), value, op.*field.member), true)));
      },
      detail::OpTraits<Op>::fields);
}

// Its name, type annotation, default and help.
nb::tuple describe_field(std::string_view name, std::string_view help,
                         const detail::FieldValue& value,
                         std::span<const std::string_view> choices);

template <Operation Op>
nb::list describe_fields() {
  nb::list fields;
  [[maybe_unused]] const auto add = [&]<class T>(const detail::Field<Op, T>& field) {
    const Op defaults;
    std::span<const std::string_view> choices;
    if constexpr (std::is_enum_v<T>) choices = detail::EnumTraits<T>::names;
    fields.append(describe_field(field.name, field.help,
                                 detail::field_value(defaults.*field.member), choices));
  };
  std::apply([&](const auto&... field) { (add(field), ...); }, detail::OpTraits<Op>::fields);
  return fields;
}

nb::tuple to_tuple(detail::Integers integers);

}  // namespace accy::python
