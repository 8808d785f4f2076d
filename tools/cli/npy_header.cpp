#include "tools/cli/npy_header.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

namespace accy::cli {
namespace {

// What else numpy.dtype takes on a 64-bit Linux, besides a type's code and name.
constexpr std::pair<std::string_view, std::string_view> kNumpyAliases[] = {
    {"b1", "? bool_"},
    {"i1", "b byte"},
    {"i2", "h short"},
    {"i4", "i intc"},
    {"i8", "l q n p int int_ intp long longlong"},
    {"u1", "B ubyte"},
    {"u2", "H ushort"},
    {"u4", "I uintc"},
    {"u8", "L Q N P uint uintp ulong ulonglong"},
    {"f2", "e half"},
    {"f4", "f single"},
    {"f8", "d float double"},
    {"c8", "F csingle"},
    {"c16", "D complex cdouble"}};

std::optional<DType> type_spelt(std::string_view spelling) {
  for (const auto& [code, aliases] : kNumpyAliases) {
    if (std::ranges::count(split(aliases, ' '), spelling) != 0) spelling = code;
  }
  return detail::find_type([&](const detail::TypeInfo& type) {
    return !spelling.empty() && (spelling == type.numpy_code || spelling == type.numpy_name);
  });
}

std::string_view foreign_kind(std::string_view code) {
  if (code == "object") return "pickled Python objects";
  if (code.find(',') != std::string_view::npos) return "structured records";
  if (code == "f16" || code == "g") return "extended-precision floats";
  if (code == "c32" || code == "G") return "extended-precision complex numbers";
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or times";
    case 'V': return "raw bytes";
    default: return "items of an unknown type";
  }
}

DType described_type(std::string_view descr, NpyItems items) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const std::optional<DType> dtype = type_spelt(code);
  if (!dtype) {
    refuse("it holds {} ({}), which accy does not read", foreign_kind(code), in_quotes(descr));
  }
  if (items == NpyItems::as_described) {
    if (dtype == DType::bf16) refuse("it holds raw items of 2 bytes; add :bf16 if they are bf16");
    return *dtype;
  }
  if (size_of(*dtype) != 2) refuse(":bf16 needs items of 2 bytes, but it holds {}", *dtype);
  if (dtype == DType::f16) {
    refuse(
        "it holds f16, whose bits are other numbers as bf16; leave out :bf16, or convert "
        "it with `accy run copy FILE --dtype bf16`");
  }
  return DType::bf16;
}

// The part of Python's literals that a header can use.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) malformed(token);
  }

  void expect_end() {
    skip_blanks();
    if (!rest_.empty()) malformed("the end");
  }

  // Calls read() for each item up to `close`, and returns whether there was a comma.
  template <class Read>
  bool items(std::string_view close, Read read) {
    bool comma = false;
    while (!take(close)) {
      read();
      if (take(close)) break;
      if (!take(",")) malformed(formatted("a comma or {}", close));
      comma = true;
    }
    return comma;
  }

  std::string_view string() {
    for (const std::string_view opening : {"'", "\"", "u'", "u\""}) {
      if (!take(opening)) continue;
      const std::size_t end = rest_.find(opening.back());
      if (end == std::string_view::npos) malformed("a closing quote");
      const std::string_view text = rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      return text;
    }
    malformed("a string");
  }

  bool boolean() {
    if (take("True")) return true;
    if (take("False")) return false;
    malformed("True or False");
  }

  Dims shape() {
    Dims sizes;
    expect("(");
    const bool comma = items(")", [&] { sizes.push_back(size()); });
    if (sizes.size() == 1 && !comma) refuse("its shape is a number, not a tuple");
    return sizes;
  }

 private:
  Index size() {
    take("+");
    skip_blanks();
    Index value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) malformed("a size from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // as Python 2 wrote
    return value;
  }

  // And comments.
  void skip_blanks() {
    while (!rest_.empty()) {
      const bool comment = rest_.front() == '#';
      if (!comment && std::isspace(static_cast<unsigned char>(rest_.front())) == 0) return;
      rest_.remove_prefix(comment ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
  }

  [[noreturn]] void malformed(std::string_view expected) const {
    constexpr std::size_t kShown = 24;
    refuse("its header is malformed: expected {} at {}", expected,
           rest_.empty() ? "its end" : in_quotes(trimmed(rest_.substr(0, kShown))));
  }

  std::string_view rest_;
};

Dims reversed(Dims dims) {
  std::ranges::reverse(dims);
  return dims;
}

}  // namespace

NpyHeader parse_npy_header(std::string_view text, NpyItems items) {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  LiteralReader reader(text);
  reader.expect("{");
  reader.items("}", [&] {
    const std::string_view key = reader.string();
    reader.expect(":");
    if (key == "descr") {
      if (reader.take("[") || reader.take("(")) {
        refuse("it holds structured records, which accy does not read");
      }
      descr = reader.string();
    } else if (key == "fortran_order") {
      fortran_order = reader.boolean();
    } else if (key == "shape") {
      shape = reader.shape();
    } else {
      refuse("its header has the unknown key {}", in_quotes(key));
    }
  });
  reader.expect_end();
  if (!descr) refuse("its header lacks descr");
  if (!fortran_order) refuse("its header lacks fortran_order");
  if (!shape) refuse("its header lacks shape");

  Layout layout = Layout::row_major(described_type(*descr, items), *shape);
  if (*fortran_order) {
    layout.strides = reversed(Layout::row_major(layout.dtype, reversed(*shape)).strides);
  }
  return {layout, descr->starts_with('>')};
}

std::string format_npy_header(DType dtype, const Dims& shape) {
  return formatted("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                   size_of(dtype) == 1 ? '|' : '<', type_info(dtype).numpy_code,
                   joined_integers(shape), shape.size() == 1 ? "," : "");
}

}  // namespace accy::cli
