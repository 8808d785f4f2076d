#include "families/scan/operation.hpp"

#include "families/common/types.hpp"

namespace accy::scan {
namespace {

struct NamedCombine {
  std::string_view name;
  std::string_view expression;
};
// In the order of Combine.
constexpr NamedCombine kNamedCombines[] = {
    {"sum", "a + b"}, {"prod", "a * b"}, {"min", "min(a, b)"}, {"max", "max(a, b)"}};

Expression parse_combine(const Scan& scan, Combine kind, DType dtype) {
  const std::string_view text = kind == Combine::expression
                                    ? scan.combine
                                    : kNamedCombines[static_cast<int>(kind)].expression;
  try {
    return {"combine", text, {"a", "b"}, dtype};
  } catch (const Error& error) {
    refuse("{} (combine is sum, prod, min, max, or an expression of a and b)", error.what());
  }
}

std::string highest_value(DType dtype) {
  if (is_floating(dtype)) return "inf";
  if (dtype == DType::boolean) return "1";
  return std::to_string(~0ULL >> (64 - 8 * bytes_of(dtype) + (is_signed_integer(dtype) ? 1 : 0)));
}

std::string identity_text(const Scan& scan, Combine kind, DType dtype) {
  if (!trimmed(scan.identity).empty()) return std::string(scan.identity);
  switch (kind) {
    case Combine::sum: return "0";
    case Combine::prod: return "1";
    case Combine::min: return highest_value(dtype);
    case Combine::max: return is_floating(dtype) ? "-inf" : "~" + highest_value(dtype);
    case Combine::expression: break;
  }
  if (scan.exclusive) {
    refuse("an exclusive scan with combine {} needs an identity", in_quotes(scan.combine));
  }
  return "0";
}

}  // namespace

Combine classify_combine(std::string_view combine) {
  int kind = 0;
  while (kind < std::ssize(kNamedCombines) && kNamedCombines[kind].name != trimmed(combine)) ++kind;
  return static_cast<Combine>(kind);
}

Operation::Operation(const Scan& scan, DType input, DType output)
    : kind(classify_combine(scan.combine)),
      accumulator(accumulator_type(input, output)),
      exclusive(scan.exclusive),
      seeded(exclusive && !trimmed(scan.identity).empty()),
      combine(parse_combine(scan, kind, accumulator)),
      identity("identity", identity_text(scan, kind, accumulator), {}, accumulator) {}

bool Operation::exact() const {
  return kind != Combine::expression &&
         (!is_floating(accumulator) || kind == Combine::min || kind == Combine::max);
}

bool Operation::commutative() const {
  return kind != Combine::expression && (kind != Combine::prod || !is_floating(accumulator));
}

Scalar Operation::apply(Scalar earlier, Scalar later) const {
  const Scalar operands[] = {earlier, later};
  return combine.evaluate(operands);
}

}  // namespace accy::scan
