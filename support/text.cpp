#include "support/text.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace accy {

std::string vformatted(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

std::optional<std::string> substituted(fmt::string_view pattern,
                                       std::initializer_list<PlainField> fields) {
  char text[400];
  std::size_t most = pattern.size();
  for (const PlainField& field : fields) most += field.text().size();
  if (most > sizeof text) return std::nullopt;

  char* out = text;
  const PlainField* field = fields.begin();
  for (const char* at = pattern.begin(); at != pattern.end();) {
    const char c = *at++;
    const bool is_brace = c == '{' || c == '}';
    const char next = is_brace && at != pattern.end() ? *at++ : '\0';
    if (!is_brace || next == c) {
      *out++ = c;
    } else if (next == '}' && field != fields.end()) {
      out += field++->text().copy(out, most);
    } else {
      return std::nullopt;
    }
  }
  return std::string(text, out);
}

void throw_named(std::string_view name, const Error& error) {
  const std::string message = formatted("accy {}: {}", name, error.what());
  if (dynamic_cast<const detail::DataError*>(&error) != nullptr) throw detail::DataError(message);
  throw Error(error.code(), message);
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return formatted("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::optional<std::string_view> variable_value(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trimmed(value).empty()) return std::nullopt;
  return trimmed(value);
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds < 999.5) return formatted("{:.0f} ns", nanoseconds);
  if (nanoseconds < 999.5e3) return formatted("{:.3g} us", nanoseconds / 1e3);
  if (nanoseconds < 999.5e6) return formatted("{:.3g} ms", nanoseconds / 1e6);
  return formatted("{:.2f} s", nanoseconds / 1e9);
}

}  // namespace accy
