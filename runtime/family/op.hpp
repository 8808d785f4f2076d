// Between typed ops and their erased form.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "accy/op.hpp"

namespace accy {

using detail::FieldValue;
using detail::Integers;
using detail::OpView;

// An erased op that owns its fields' text and lists.
class OwnedOp {
 public:
  OwnedOp() = default;
  explicit OwnedOp(OpView op);
  template <Operation Op>
  OwnedOp(const Op& op) : OwnedOp(OpView{detail::OpTraits<Op>::name, detail::field_values(op)}) {}

  OpView view() const { return {name_, fields_}; }
  void set(std::size_t field, const FieldValue& value);

 private:
  std::string_view name_;  // always a literal of OpTraits
  std::vector<FieldValue> fields_;
  std::vector<std::shared_ptr<const void>> contents_;  // shared, so that copies stay valid
};

struct FieldInfo {
  std::string_view name;
  std::string_view help;
  FieldValue default_value;
  std::span<const std::string_view> choices{};  // an enumeration's names, by value
};

template <class Op, class T>
FieldInfo describe_field(const detail::Field<Op, T>& field) {
  static const auto* const defaults = new Op{};  // leaked, like the family that refers to it
  FieldInfo info{field.name, field.help, detail::field_value(defaults->*field.member)};
  if constexpr (std::is_enum_v<T>) info.choices = detail::EnumTraits<T>::names;
  return info;
}

template <Operation Op>
std::vector<FieldInfo> describe_fields() {
  return std::apply(
      [](const auto&... field) { return std::vector<FieldInfo>{describe_field(field)...}; },
      detail::OpTraits<Op>::fields);
}

// The typed op.
template <Operation Op>
Op decode(OpView erased) {
  Op op;
  std::size_t next = 0;
  [[maybe_unused]] const auto assign = [&]<class T>(T& member) {
    const FieldValue& value = erased.fields[next++];
    if constexpr (std::is_enum_v<T>) {
      member = static_cast<T>(std::get<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, Dims>) {
      member = std::get<Integers>(value);
    } else if constexpr (std::is_same_v<T, std::optional<Scalar>>) {
      if (const auto* given = std::get_if<Scalar>(&value)) member = *given;
    } else {
      member = std::get<T>(value);
    }
  };
  std::apply([&](const auto&... field) { (assign(op.*field.member), ...); },
             detail::OpTraits<Op>::fields);
  return op;
}

// All that a plan may know of a Scalar field. Its value is bound on each call.
// A real number that is not a 64-bit integer, such as 0.5, 1e30 or NaN, is `fractional`.
enum class ScalarClass { zero, one, whole, fractional, complex };
ScalarClass classify(Scalar value);

}  // namespace accy
