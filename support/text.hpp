// Formatting, and the errors made with it.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <concepts>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "accy/device.hpp"
#include "accy/dims.hpp"
#include "accy/dtype.hpp"
#include "accy/error.hpp"

namespace accy {

// Specialise as true to let `formatted` print a type through its to_string.
template <class T>
inline constexpr bool kPrintable = false;
template <>
inline constexpr bool kPrintable<DType> = true;
template <>
inline constexpr bool kPrintable<Dims> = true;
template <>
inline constexpr bool kPrintable<Device> = true;

// Out of line, so that fmt's implementation is compiled in one file. Use this, not fmt::format.
std::string vformatted(fmt::string_view pattern, fmt::format_args args);

// What a bare "{}" prints for text, a type or an integer.
class PlainField {
 public:
  explicit PlainField(std::string_view text) : text_(text) {}
  explicit PlainField(DType dtype) : text_(to_string(dtype)) {}
  template <std::integral T>
    requires(sizeof(T) > 1)
  explicit PlainField(T number)
      : text_(digits_, std::to_chars(digits_, std::end(digits_), number).ptr) {}
  PlainField(const PlainField&) = delete;

  std::string_view text() const { return text_; }

 private:
  char digits_[20];
  std::string_view text_;
};

// Planning a new shape makes dozens of short names, and this is several times quicker than fmt.
// It gives nothing for a long text, or if a field has an index or options.
std::optional<std::string> substituted(fmt::string_view pattern,
                                       std::initializer_list<PlainField> fields);

template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... args) {
  if constexpr ((std::constructible_from<PlainField, Args&> && ...)) {
    if (auto text = substituted(pattern, {PlainField(args)...})) return std::move(*text);
  }
  return vformatted(pattern, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(code, vformatted(pattern, fmt::make_format_args(args...)));
}

// Throws invalid_argument.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> pattern, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, vformatted(pattern, fmt::make_format_args(args...)));
}

// Throws invalid_argument for a value in a tensor.
template <class... Args>
[[noreturn]] void refuse_data(fmt::format_string<Args...> pattern, Args&&... args) {
  throw detail::DataError(vformatted(pattern, fmt::make_format_args(args...)));
}

// Throws the same kind of error, with "accy NAME: " in front.
[[noreturn]] void throw_named(std::string_view name, const Error& error);

// Runs `action`, and makes its failure an Error that starts "accy NAME: ".
template <class Action>
[[gnu::always_inline]] inline auto naming_errors(const std::string_view& name, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw_named(name, error);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "accy {}: the host is out of memory", name);
  }
}

// Users' text for a message: in quotes, with control characters escaped, and cut short if long.
std::string in_quotes(std::string_view text);

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
std::string lowered(std::string_view text);
// With `to` in place of each `from`, which is not empty.
std::string replaced(std::string text, std::string_view from, std::string_view to);

template <class List>
std::string joined_integers(const List& integers, std::string_view separator = ", ") {
  std::string text;
  for (const auto item : integers)
    text.append(text.empty() ? "" : separator) += std::to_string(item);
  return text;
}

// Nothing unless all of the text is a decimal number that T holds.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

// A copy that lasts as long as the process. Equal texts share one.
std::string_view interned(std::string_view text);

// An environment variable, trimmed. An empty one counts as unset.
std::optional<std::string_view> variable_value(const char* name);

// "850 ns", "1.25 ms".
std::string duration_text(double nanoseconds);

}  // namespace accy

template <class T>
  requires accy::kPrintable<T>
struct fmt::formatter<T, char> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    auto out = context.out();
    for (const char c : to_string(value)) *out++ = c;
    return out;
  }
};
