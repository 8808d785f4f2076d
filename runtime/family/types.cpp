#include "runtime/family/types.hpp"

#include <vector>

#include "support/text.hpp"

namespace accy {

DType promoted_type(DType a, DType b) {
  a = decoded_type(a);
  b = decoded_type(b);
  if (is_complex(a) || is_complex(b)) {
    return promoted_type(part_type(a), part_type(b)) == DType::f32 ? DType::c64 : DType::c128;
  }
  // Whether every value of `narrow` is one of `wide`, where f64 counts as holding everything.
  const auto holds = [](DType wide, DType narrow) {
    if (wide == narrow) return true;
    if (!kRealKinds.accepts(wide) || !kRealKinds.accepts(narrow)) return false;
    if (wide == DType::f64 || narrow == DType::boolean) return true;
    if (size_of(wide) <= size_of(narrow)) return false;
    if (is_floating(wide)) return true;
    return is_unsigned_integer(narrow) || (is_signed_integer(narrow) && is_signed_integer(wide));
  };
  if (holds(a, b)) return a;
  if (holds(b, a)) return b;
  for (const DType both : kAllTypes) {
    if (holds(both, a) && holds(both, b)) return both;
  }
  refuse("no type holds both {} and {}", a, b);
}

std::optional<DType> parse_dtype(std::string_view name) {
  return detail::find_type([&](const detail::TypeInfo& type) { return type.name == name; });
}

std::string to_string(Kinds kinds) {
  std::vector<std::string> names;
  for (const DType type : kAllTypes) {
    if (kinds.accepts(type)) names.emplace_back(to_string(type));
  }
  return joined(names);
}

}  // namespace accy
