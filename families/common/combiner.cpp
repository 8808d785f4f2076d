#include "families/common/combiner.hpp"

#include "families/common/types.hpp"

namespace accy {
namespace {

struct NamedCombine {
  std::string_view name;
  std::string_view expression;
};
// In the order of Combine.
constexpr NamedCombine kNamedCombines[] = {
    {"sum", "a + b"}, {"prod", "a * b"}, {"min", "min(a, b)"}, {"max", "max(a, b)"}};

Expression parse_combine(std::string_view combine, Combine kind, DType dtype) {
  const std::string_view text =
      kind == Combine::expression ? combine : kNamedCombines[static_cast<int>(kind)].expression;
  try {
    return {"combine", text, {"a", "b"}, dtype};
  } catch (const Error& error) {
    refuse("{} (combine is sum, prod, min, max, or an expression of a and b)", error.what());
  }
}

// A sum or product gets the same care however it is spelt.
Combine recognize(std::string_view text, const Expression& combine, DType dtype) {
  if (classify_combine(text) != Combine::expression) return classify_combine(text);
  const std::string spelling = combine.canonical();
  const auto is = [&](std::string_view other) {
    return parse_combine(other, Combine::expression, dtype).canonical() == spelling;
  };
  if (is("a + b") || is("b + a")) return Combine::sum;
  return is("a * b") || is("b * a") ? Combine::prod : Combine::expression;
}

// A sum's or a product's low bits are the same with either sign, and rounding keeps an order.
DType accumulator_for(Combine kind, DType input, DType output) {
  const DType usual = accumulator_type(input, output);
  const bool suffices = kind == Combine::sum || kind == Combine::prod ||
                        (kind != Combine::expression && is_floating(usual));
  return suffices ? usual : holding_accumulator(input, output);
}

std::string highest_value(DType dtype) {
  if (is_floating(dtype)) return "inf";
  if (dtype == DType::boolean) return "1";
  return std::to_string(~0ULL >> (64 - 8 * bytes_of(dtype) + (is_signed_integer(dtype) ? 1 : 0)));
}

std::string identity_or_default(std::string_view identity, Combine kind, DType dtype) {
  if (!trimmed(identity).empty()) return std::string(identity);
  switch (kind) {
    case Combine::sum: return "0";
    case Combine::prod: return "1";
    case Combine::min: return highest_value(dtype);
    case Combine::max: return is_floating(dtype) ? "-inf" : "~" + highest_value(dtype);
    case Combine::expression: break;
  }
  return "0";
}

}  // namespace

Combine classify_combine(std::string_view combine) {
  int kind = 0;
  while (kind < std::ssize(kNamedCombines) && kNamedCombines[kind].name != trimmed(combine)) ++kind;
  return static_cast<Combine>(kind);
}

DType combined_type(Combine kind, DType input) {
  if (is_inexact(input) || (kind != Combine::sum && kind != Combine::prod)) return input;
  return is_unsigned_integer(input) ? DType::u64 : DType::i64;
}

std::string_view why_in_order(std::string_view combine, DType input, DType output,
                              const DeviceInfo& device) {
  if (is_complex(output) && !device.is_cuda()) return "needs real totals, or a plain complex sum";
  if (is_associative(combine, input, output)) return "";
  return "combine is not associative, so it is applied in order from the first element";
}

bool sums_in_parts(std::string_view combine, const Request& request) {
  const DType output = request.operands.back().dtype;
  return is_complex(output) && !request.device.is_cuda() &&
         Combiner(combine, "", request.operands[0].dtype, output).kind == Combine::sum;
}

Request in_parts(Request& request) {
  const int out = static_cast<int>(request.operands.size()) - 1;
  if (!is_complex(request.operands[0].dtype)) {
    Layout real = request.operands[out].packed();
    real.dtype = part_type(real.dtype);
    request.stage(out, real);
    return request;
  }
  Request parts = request;
  for (Operand* operand : {&parts.operands[0], &parts.operands[out]}) {
    operand->dtype = part_type(operand->dtype);
    for (Index& stride : operand->strides) stride *= 2;
    operand->shape.push_back(2);
    operand->strides.push_back(1);
  }
  return parts;
}

Combiner::Combiner(std::string_view combine_text, std::string_view identity_text, DType input,
                   DType output)
    : accumulator(accumulator_for(classify_combine(combine_text), input, output)),
      has_identity(classify_combine(combine_text) != Combine::expression ||
                   !trimmed(identity_text).empty()),
      combine(parse_combine(combine_text, classify_combine(combine_text), accumulator)),
      kind(recognize(combine_text, combine, accumulator)),
      identity("identity", identity_or_default(identity_text, kind, accumulator), {}, accumulator) {
}

bool Combiner::exact() const {
  return kind != Combine::expression &&
         (!is_inexact(accumulator) || kind == Combine::min || kind == Combine::max);
}

bool Combiner::commutative() const {
  return kind != Combine::expression && (kind != Combine::prod || !is_inexact(accumulator));
}

Scalar Combiner::apply(Scalar earlier, Scalar later) const {
  const Scalar operands[] = {earlier, later};
  return combine.evaluate(operands);
}

void Combiner::define_in(KernelBuilder& kernel) const {
  kernel.code(combine.function("combine"))
      .code(identity.function("identity"))
      .type("Acc", arithmetic_type(accumulator))
      .flag("kCommutative", commutative())
      .flag("kFloatSum", is_float_sum())
      .flag("kFloatProduct", is_float_product());
}

}  // namespace accy
