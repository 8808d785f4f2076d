// Values as users type them. A refusal starts with `what`, the flag or argument at fault.
#pragma once

#include <string_view>

#include "runtime/family.hpp"

namespace accy {

Index parse_integer(std::string_view what, std::string_view text);
// There may be none.
Dims parse_integers(std::string_view what, std::string_view text, char separator = ',');
// The position of one of the names, in any letter case, with _ or -.
Index parse_choice(std::string_view what, std::string_view text,
                   std::span<const std::string_view> names);
// Whole numbers of up to 64 bits, signed or not, stay exact.
Scalar parse_scalar(std::string_view what, std::string_view text);
// "true" or "false", or as on/off, yes/no or 1/0.
bool parse_switch(std::string_view what, std::string_view text);
DType parse_type(std::string_view what, std::string_view text);
// "cpu", "cuda" or "cuda:N".
Device parse_device(std::string_view what, std::string_view text);
// "f32:64x32" or "f32:64x32@1,64".
Layout parse_spec(std::string_view text);

}  // namespace accy
