#include "runtime/workload/text.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/call/field_text.hpp"
#include "runtime/call/placement.hpp"

namespace accy {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

// As a shell would take it too, unless it has control characters.
std::string quoted_word(std::string_view word) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("+,-.:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  if (std::ranges::none_of(word, [](char c) { return c == '\'' || is_control(c); })) {
    return formatted("'{}'", word);
  }
  std::string text = "\"";
  for (const char c : word) {
    if (is_control(c)) {
      text += formatted("\\x{:02x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\' || c == '$' || c == '`') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string field_words(const Family::Info& info, OpView op) {
  std::string text;
  for (std::size_t i = 0; i < info.fields.size(); ++i) {
    const FieldInfo& field = info.fields[i];
    const std::string value = field_text(field, op.fields[i]);
    if (value == field_text(field, field.default_value)) continue;
    text += ' ' + flag_for(field.name);
    if (const auto* flag = std::get_if<bool>(&op.fields[i])) {
      text += *flag ? "" : "=false";
    } else {
      text += ' ' + quoted_word(value);
    }
  }
  return text;
}

bool outputs_are_implied(const Signature& signature, std::size_t inputs) try {
  const std::vector<Layout> layouts = signature.layouts();
  return std::ranges::equal(
      signature.family->outputs(signature.op.view(), std::span(layouts).first(inputs), {}),
      std::span(layouts).subspan(inputs));
} catch (const Error&) {
  return false;  // only the outputs make the call valid
}

std::string placement_words(const Signature& signature, const DeviceInfo& device) {
  std::vector<Index> alignments;
  bool implied = true;
  std::vector<std::string> in_place;
  std::vector<std::string> twins;
  for (const Operand& operand : signature.operands) {
    alignments.push_back(operand.alignment);
    implied &= operand.alignment == implied_alignment(operand, device);
    if (operand.in_place()) {
      const bool implied_input = signature.roles[alignments.size() - 1].in_place_of >= 0;
      in_place.push_back(operand.name +
                         (implied_input ? "" : '=' + signature.operands[operand.in_place_of].name));
    }
    if (operand.twin_of >= 0) twins.push_back(operand.name);
  }
  std::vector<std::string> overlapped;
  overlapped.reserve(signature.overlapped_inputs.size());
  for (const int input : signature.overlapped_inputs) {
    overlapped.push_back(signature.operands[input].name);
  }
  std::string text = implied ? "" : " --align " + joined_integers(alignments, ",");
  if (!in_place.empty()) text += " --in-place " + quoted_word(joined(in_place, ","));
  if (!overlapped.empty()) text += " --overlapped " + quoted_word(joined(overlapped, ","));
  if (!twins.empty()) text += " --twin " + quoted_word(joined(twins, ","));
  return text;
}

// Takes what follows a backslash in double quotes off the front of `rest`.
std::string take_escape(std::string_view& rest) {
  const char c = rest.front();
  rest.remove_prefix(1);
  switch (c) {
    case 'n': return "\n";
    case 'r': return "\r";
    case 't': return "\t";
    case '"':
    case '\\':
    case '$':
    case '`': return {c};
    case 'x': break;
    default: return {'\\', c};
  }
  unsigned char byte = 0;
  const char* digits = rest.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  if (rest.size() < 2 || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
    refuse("\\x needs two hexadecimal digits");
  }
  rest.remove_prefix(2);
  return {static_cast<char>(byte)};
}

}  // namespace

std::string spec_of(const Layout& layout) {
  std::string spec = formatted("{}:{}", layout.dtype, joined_integers(layout.shape, "x"));
  if (layout.strides == Layout::row_major(DType::u8, layout.shape).strides) return spec;
  return spec + '@' + joined_integers(layout.strides, ",");
}

std::string flag_for(std::string_view field) {
  std::string flag = formatted("--{}", field);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

int implied_alignment(const Layout& layout, const DeviceInfo& device) {
  return alignment_class(-layout.reach().begin, layout.dtype, device.useful_alignment);
}

std::string workload_line(const Signature& signature, const DeviceInfo& device,
                          const CallOptions& options) {
  const std::span operands(signature.operands);
  const std::size_t inputs =
      std::ranges::find_if(signature.roles, &Role::is_output) - signature.roles.begin();
  std::string line(signature.family->info().name);
  for (const Operand& input : operands.first(inputs)) line += ' ' + spec_of(input);
  line += field_words(signature.family->info(), signature.op.view());
  if (!outputs_are_implied(signature, inputs)) {
    for (const Operand& output : operands.subspan(inputs)) line += " --out " + spec_of(output);
  }
  line += placement_words(signature, device);
  if (signature.exact_sizes) line += " --prepared";
  if (options.deterministic) line += " --deterministic";
  if (!options.kernel.empty()) line += " --kernel " + quoted_word(options.kernel);
  return line + (device.is_cuda() ? " --device cuda" : " --device cpu");
}

std::vector<std::string_view> workload_lines(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos) {
    refuse("it is UTF-16 or binary; save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::vector<std::string_view> lines;
  for (std::string_view line : split(text, '\n')) {
    // Not only on the first line: files are joined with cat.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line.ends_with('\r')) line.remove_suffix(1);
    for (const std::string_view part : split(line, '\r')) lines.push_back(part);
  }
  return lines;
}

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool within_word = false;
  char quote = 0;
  while (!line.empty()) {
    const char c = line.front();
    line.remove_prefix(1);
    if (quote == 0 && (c == ' ' || c == '\t')) {
      within_word = false;
      continue;
    }
    if (!within_word && c == '#') break;
    if (!std::exchange(within_word, true)) words.emplace_back();
    if (c == '\\' && quote != '\'') {
      if (line.empty()) refuse("it ends in a backslash, but a call must be on one line");
      if (quote == '"') {
        words.back() += take_escape(line);
      } else {
        words.back() += line.front();
        line.remove_prefix(1);
      }
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) refuse("the quote {} is not closed", quote);
  return words;
}

}  // namespace accy
