#include "runtime/workload/values.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace accy {
namespace {

template <class T>
std::optional<T> number_from(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number<T>(text);
}

// As Python writes it: 2j, 1-2j or (1e+20+2j).
std::optional<Scalar> complex_from(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j') && !text.ends_with('J')) return std::nullopt;
  text.remove_suffix(1);
  if (const auto imag = number_from<double>(text)) return Scalar::complex(0, *imag);
  for (auto sign = text.find_first_of("+-", 1); sign != std::string_view::npos;
       sign = text.find_first_of("+-", sign + 1)) {
    const auto real = number_from<double>(text.substr(0, sign));
    const auto imag = number_from<double>(text.substr(sign));
    if (real && imag) return Scalar::complex(*real, *imag);
  }
  return std::nullopt;
}

}  // namespace

Index parse_integer(std::string_view what, std::string_view text) {
  if (const auto value = number_from<Index>(text)) return *value;
  refuse("{}: {} is not a 64-bit integer", what, in_quotes(text));
}

Dims parse_integers(std::string_view what, std::string_view text, char separator) {
  Dims list;
  if (trimmed(text).empty()) return list;
  for (const std::string_view item : split(text, separator))
    list.push_back(parse_integer(what, item));
  return list;
}

Index parse_choice(std::string_view what, std::string_view text,
                   std::span<const std::string_view> names) {
  std::string wanted = lowered(trimmed(text));
  std::ranges::replace(wanted, '_', '-');
  if (wanted == "automatic") wanted = "auto";  // as C++ has to spell it
  const auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    refuse("{}: {} is none of {}", what, in_quotes(text), joined({names.begin(), names.end()}));
  }
  return found - names.begin();
}

Scalar parse_scalar(std::string_view what, std::string_view text) {
  if (const auto value = number_from<std::int64_t>(text)) return *value;
  if (const auto value = number_from<std::uint64_t>(text)) return *value;
  if (const auto value = number_from<double>(text)) return *value;
  if (const auto value = complex_from(text)) return *value;
  refuse("{}: {} is not a number within the range of f64", what, in_quotes(text));
}

bool parse_switch(std::string_view what, std::string_view text) {
  constexpr std::string_view kWords[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
  return parse_choice(what, text, kWords) % 2 == 1;
}

DType parse_type(std::string_view what, std::string_view text) {
  if (const auto dtype = parse_dtype(lowered(trimmed(text)))) return *dtype;
  std::vector<std::string> names;
  names.reserve(std::size(kAllTypes));
  for (const DType dtype : kAllTypes) names.emplace_back(to_string(dtype));
  refuse("{}: {} is not a type; the types are {}", what, in_quotes(text), joined(names));
}

Device parse_device(std::string_view what, std::string_view text) {
  constexpr std::string_view kNumbered = "cuda:";
  const std::string name = lowered(trimmed(text));
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  if (name.starts_with(kNumbered)) {
    const auto index = number_from<int>(std::string_view(name).substr(kNumbered.size()));
    if (index && *index >= 0) return cuda(*index);
  }
  refuse("{}: {} is not cpu, cuda or cuda:N", what, in_quotes(text));
}

Layout parse_spec(std::string_view text) try {
  const std::string spec = lowered(text);
  const std::size_t colon = spec.find(':');
  const DType dtype = parse_type("type", spec.substr(0, colon));
  const std::string_view rest = std::string_view(spec).substr(colon + 1);
  const std::size_t at = rest.find('@');
  const Dims shape = parse_integers("shape", rest.substr(0, at), 'x');
  if (at == std::string_view::npos) return Layout::row_major(dtype, shape);
  return Layout::of(view(nullptr, dtype, shape, parse_integers("strides", rest.substr(at + 1))));
} catch (const Error& error) {
  refuse("{} is not a spec like f32:64x32 or f32:64x32@1,64: {}", in_quotes(text), error.what());
}

}  // namespace accy
