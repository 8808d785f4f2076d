// Text to Syntax, by precedence climbing over C's operators. Only nesting recurses, and it is
// bounded; chains loop.
#include <algorithm>
#include <map>
#include <utility>

#include "families/common/expression/tree.hpp"

namespace accy::expression {
namespace {

constexpr std::size_t kMaxTextBytes = 4096;
constexpr int kMaxNesting = 64;
constexpr std::string_view kBlanks = " \t\r\n\f\v";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

bool is_name(std::string_view token) { return !token.empty() && is_letter(token[0]); }
bool is_numeral(std::string_view token) {
  return !token.empty() && (is_digit(token[0]) || token[0] == '.');
}
bool is_number(std::string_view token) {
  return is_numeral(token) || token == "inf" || token == "nan";
}
bool is_hex(std::string_view token) { return token.starts_with("0x") || token.starts_with("0X"); }

const Operator* find_operator(Form form, std::string_view spelling) {
  for (const Operator& candidate : operators()) {
    if (candidate.form == form && candidate.spelling == spelling) return &candidate;
  }
  return nullptr;
}

// The length of the token that starts `rest`, which is not empty.
std::size_t token_length(std::string_view rest) {
  const bool number = is_numeral(rest);
  std::size_t length = 1;
  if (number || is_letter(rest[0])) {
    const std::string_view exponent_marks = is_hex(rest) ? "pP" : "eE";
    for (; length < rest.size(); ++length) {
      const char c = rest[length];
      const bool exponent_sign =
          (c == '+' || c == '-') && exponent_marks.find(rest[length - 1]) != exponent_marks.npos;
      if (!is_letter(c) && !is_digit(c) && !(number && (c == '.' || exponent_sign))) break;
    }
    return length;
  }
  if (rest.size() > 1 && find_operator(Form::infix, rest.substr(0, 2)) != nullptr) return 2;
  // A message shows a UTF-8 character whole.
  while (length < rest.size() && (rest[length] & 0xc0) == 0x80) ++length;
  return length;
}

Token token_after(std::string_view text, const Token& token) {
  const std::size_t start =
      std::min(text.find_first_not_of(kBlanks, token.position + token.text.size()), text.size());
  const std::string_view rest = text.substr(start);
  return {rest.substr(0, rest.empty() ? 0 : token_length(rest)), start};
}

// Whether the parenthesis that starts `rest` has a comma of its own.
bool has_several_arguments(std::string_view rest) {
  int depth = 0;
  for (const char c : rest) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (depth == 0) break;
    if (depth == 1 && c == ',') return true;
  }
  return false;
}

class Parser {
 public:
  Parser(std::string_view field, std::string_view text, const Scope& scope)
      : scope_(scope), syntax_{field, text} {}

  Syntax parse() && {
    take();
    while (is_name(next_.text) && token_after(syntax_.text, next_).text == "=") definition();
    syntax_.root = conditional();
    if (!next_.text.empty()) expected("an operator");
    return std::move(syntax_);
  }

 private:
  [[noreturn]] void reject(const Token& token, std::string_view cause) const {
    syntax_.reject(token, cause);
  }
  [[noreturn]] void expected(std::string_view what) const {
    reject(next_, formatted("expected {}, found {}", what,
                            next_.text.empty() ? "the end" : in_quotes(next_.text)));
  }
  [[noreturn]] void too_deep(const Token& token) const {
    reject(token, formatted("nesting is deeper than the limit of {} levels", kMaxNesting));
  }

  Token take() { return std::exchange(next_, token_after(syntax_.text, next_)); }
  bool accept(std::string_view text) {
    if (next_.text != text) return false;
    take();
    return true;
  }
  void require(std::string_view text) {
    if (!accept(text)) expected(in_quotes(text));
  }

  int add(const Term& term) {
    syntax_.terms.push_back(term);
    return static_cast<int>(syntax_.terms.size()) - 1;
  }
  int apply(const Operator& op, const Token& token, const std::array<int, 3>& operands) {
    return add({.code = op.code, .operands = operands, .token = token});
  }

  void definition() {
    const Token name = take();
    if (is_number(name.text) || std::ranges::count(scope_.names, name.text) != 0) {
      reject(next_, formatted("\"=\" defines a name, and {} is taken; \"==\" compares",
                              in_quotes(name.text)));
    }
    take();
    const int term = conditional();
    require(";");
    syntax_.terms[term].named = true;
    defined_[name.text] = term;
  }

  int nested() {
    if (++depth_ > kMaxNesting) too_deep(next_);
    const int term = conditional();
    --depth_;
    return term;
  }

  int conditional() {
    std::vector<std::pair<int, int>> cases;
    int result = binary(1);
    while (accept("?")) {
      cases.emplace_back(result, nested());
      require(":");
      result = binary(1);
    }
    for (; !cases.empty(); cases.pop_back()) {
      result = add({Code::choose, {cases.back().first, cases.back().second, result}});
    }
    return result;
  }

  int binary(int least_precedence) {
    int left = unary();
    while (true) {
      const Operator* op = find_operator(Form::infix, next_.text);
      if (op == nullptr || op->precedence < least_precedence) return left;
      const Token token = take();
      left = apply(*op, token, {left, binary(op->precedence + 1)});
    }
  }

  int unary() {
    std::vector<Token> prefixes;
    while (next_.text == "+" || find_operator(Form::prefix, next_.text) != nullptr) {
      if (prefixes.size() == kMaxNesting) too_deep(next_);
      prefixes.push_back(take());
    }
    const Token operand = next_;
    int result = primary();
    const bool negative = prefixes.size() == 1 && prefixes[0].text == "-";
    const bool decimal =
        is_numeral(operand.text) && !is_hex(operand.text) && (prefixes.empty() || negative);
    const std::size_t start = negative ? prefixes[0].position : operand.position;
    for (; !prefixes.empty(); prefixes.pop_back()) {
      const Operator* op = find_operator(Form::prefix, prefixes.back().text);
      if (op != nullptr) result = apply(*op, prefixes.back(), {result});
    }
    if (decimal) {
      const std::size_t end = operand.position + operand.text.size();
      syntax_.terms[result].decimal = {syntax_.text.substr(start, end - start), start};
    }
    return result;
  }

  int primary() {
    if (accept("(")) {
      const int inner = nested();
      require(")");
      return inner;
    }
    if (is_number(next_.text)) return add({.code = Code::literal, .token = take()});
    if (!is_name(next_.text)) expected("a value");
    const Token name = take();
    // Functions and values are told apart by the parenthesis, so a new function breaks no name.
    const auto defined = defined_.find(name.text);
    if (defined != defined_.end() && next_.text != "(") return defined->second;
    if (const Operator* function = find_operator(Form::call, name.text)) {
      return call(*function, name);
    }
    const Operator* reduction = find_operator(Form::reduction, name.text);
    if (reduction != nullptr && next_.text == "(") return call(*reduction, name);
    if (const std::optional<DType> dtype = parse_dtype(name.text)) {
      if (!kNumberKinds.accepts(*dtype)) reject(name, formatted("there is no cast to {}", *dtype));
      const int term = call(describe(Code::cast), name);
      syntax_.terms[term].value = static_cast<int>(*dtype);
      return term;
    }
    if (name.text == describe(Code::index).spelling) return position(name);
    const auto variable = std::ranges::find(scope_.names, name.text);
    if (variable == scope_.names.end()) unknown(name);
    return add(
        {.code = Code::variable, .value = static_cast<int>(variable - scope_.names.begin())});
  }

  int position(const Token& name) {
    if (!scope_.shape) reject(name, "index has a meaning only in a map or an epilogue");
    require("(");
    const Token start = next_;
    const int sign = accept("-") ? -1 : 1;
    const std::optional<Index> number = parse_number<Index>(next_.text);
    if (!number) expected("an axis, which is a whole number");
    take();
    require(")");
    const Index axis = sign * *number;
    const auto rank = static_cast<Index>(scope_.shape->size());
    if (axis < -rank || axis >= rank) {
      reject(start, formatted("the result has no axis {}: its shape is {}", axis, *scope_.shape));
    }
    return add({.code = Code::index, .value = static_cast<int>((axis + rank) % rank)});
  }

  int call(const Operator& function, const Token& name) {
    require("(");
    std::vector<int> arguments;
    if (next_.text != ")") {
      do arguments.push_back(nested());
      while (accept(","));
    }
    require(")");
    const Operator* reduction = find_operator(Form::reduction, name.text);
    if (reduction != nullptr && arguments.size() == 1) {
      if (scope_.axis) return apply(*reduction, name, {arguments[0]});
      reject(name,
             formatted("{} of one argument reduces a row, which only a map can do", name.text));
    }
    if (std::ssize(arguments) != function.arity) {
      reject(name, formatted("{} takes {} argument{}, not {}", name.text, function.arity,
                             function.arity == 1 ? "" : "s", arguments.size()));
    }
    return apply(function, name, {arguments.front(), arguments.back()});
  }

  [[noreturn]] void unknown(const Token& name) const {
    if (next_.text != "(") {
      std::vector<std::string> names = scope_.names;
      for (const auto& definition : defined_) names.emplace_back(definition.first);
      reject(name,
             formatted("unknown name {}; {}", in_quotes(name.text),
                       names.empty() ? "it must be a constant" : "the names are " + joined(names)));
    }
    std::vector<std::string> functions;
    for (const Operator& op : operators()) {
      if (op.form == Form::call) functions.emplace_back(op.spelling);
    }
    reject(name,
           formatted("unknown function {}; the functions are {}, a map's sum and mean, index, and "
                     "casts such as f32",
                     in_quotes(name.text), joined(functions)));
  }

  const Scope& scope_;
  Syntax syntax_;
  Token next_;
  int depth_ = 0;
  std::map<std::string_view, int> defined_;  // the latest term of each name
};

}  // namespace

void Syntax::reject(const Token& token, std::string_view cause) const {
  refuse("{} {}, at position {}: {}", field, in_quotes(text), token.position + 1, cause);
}

Syntax parse(std::string_view field, std::string_view text, const Scope& scope) {
  if (text.size() > kMaxTextBytes) {
    refuse("{} is {} bytes long, over the limit of {}", field, text.size(), kMaxTextBytes);
  }
  return Parser(field, text, scope).parse();
}

DType inexact_casts(std::string_view text) {
  DType common = DType::boolean;
  // Every call from Python asks this, and each of those names has an f or a c.
  if (text.find_first_of("fc") == text.npos) return common;
  for (Token token = token_after(text, {}); !token.text.empty();) {
    const std::string_view name = token.text;
    token = token_after(text, token);
    if (token.text != "(") continue;
    const std::optional<DType> dtype = name == "complex" ? DType::c64 : parse_dtype(name);
    if (dtype && is_floating(part_type(*dtype))) common = promoted_type(common, *dtype);
  }
  return common;
}

Reductions reductions_in(std::string_view text) {
  Reductions found;
  // Every call from Python asks this too, so it looks only at what precedes a parenthesis.
  for (std::size_t at = text.find('('); at != text.npos; at = text.find('(', at + 1)) {
    const std::size_t end = text.substr(0, at).find_last_not_of(kBlanks) + 1;
    std::size_t start = end;
    while (start > 0 && (is_letter(text[start - 1]) || is_digit(text[start - 1]))) --start;
    const std::string_view name = text.substr(start, end - start);
    const Operator* op = name.size() >= 3 ? find_operator(Form::reduction, name) : nullptr;
    if (op == nullptr || has_several_arguments(text.substr(at))) continue;
    found.any = true;
    found.sum = found.sum || op->code == Code::row_sum;
    found.mean = found.mean || op->code == Code::row_mean;
  }
  return found;
}

bool varies_along_axis(std::string_view field, std::string_view text, const Scope& scope,
                       const std::vector<bool>& vary) {
  const Syntax syntax = parse(field, text, scope);
  std::vector<bool> varies;
  for (const Term& term : syntax.terms) {
    const auto operands = std::span(term.operands).first(describe(term.code).arity);
    const bool inherits = std::ranges::any_of(operands, [&](int t) -> bool { return varies[t]; });
    varies.push_back(term.code == Code::variable ? vary[term.value]
                     : term.code == Code::index  ? term.value == scope.axis
                                                 : inherits && !is_reduction(term.code));
  }
  return varies[syntax.root];
}

}  // namespace accy::expression
