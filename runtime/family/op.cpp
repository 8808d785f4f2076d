#include "runtime/family/op.hpp"

#include <cmath>

namespace accy {

OwnedOp::OwnedOp(OpView op) : name_(op.name), fields_(op.fields.size()) {
  for (std::size_t field = 0; field < fields_.size(); ++field) set(field, op.fields[field]);
}

void OwnedOp::set(std::size_t field, const FieldValue& value) {
  fields_.at(field) = value;
  if (const auto* text = std::get_if<std::string_view>(&value); text && text->empty()) {
    fields_[field] = std::string_view("");
  } else if (text != nullptr) {
    const auto copy = std::make_shared<const std::string>(*text);
    contents_.push_back(copy);
    fields_[field] = std::string_view(*copy);
  } else if (const auto* list = std::get_if<Integers>(&value)) {
    const auto copy = std::make_shared<const Dims>(*list);
    contents_.push_back(copy);
    fields_[field] = detail::field_value(*copy);
  }
}

ScalarClass classify(Scalar value) {
  if (value.imag() != 0) return ScalarClass::complex;
  const auto real = value.as<double>();
  if (real == 0) return ScalarClass::zero;
  if (real == 1) return ScalarClass::one;
  const bool whole = value.kind() != Scalar::Kind::floating ||
                     (std::abs(real) < 0x1p63 && static_cast<std::int64_t>(real) == real);
  return whole ? ScalarClass::whole : ScalarClass::fractional;
}

}  // namespace accy
