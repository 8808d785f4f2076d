#include "runtime/family/op.hpp"

#include <cmath>

namespace accy {

OwnedOp::OwnedOp(OpView op) : name_(op.name), fields_(op.fields.size()) {
  for (std::size_t field = 0; field < fields_.size(); ++field) set(field, op.fields[field]);
}

void OwnedOp::set(std::size_t field, const FieldValue& value) {
  fields_.at(field) = value;
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    fields_[field] = std::string_view(*texts_.emplace_back(std::make_shared<std::string>(*text)));
  }
}

ScalarClass classify(Scalar value) {
  const auto real = value.as<double>();
  if (real == 0) return ScalarClass::zero;
  if (real == 1) return ScalarClass::one;
  const bool whole = value.kind() != Scalar::Kind::floating ||
                     (std::abs(real) < 0x1p63 && static_cast<std::int64_t>(real) == real);
  return whole ? ScalarClass::whole : ScalarClass::fractional;
}

}  // namespace accy
