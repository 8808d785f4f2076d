// Precedence climbing over C's operators. Only nesting recurses, and it is bounded; chains loop.
#include <algorithm>
#include <map>
#include <utility>

#include "families/common/expression_tree.hpp"

namespace accy::expression {
namespace {

constexpr std::size_t kMaxTextBytes = 4096;
constexpr int kMaxNesting = 64;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

struct Token {
  std::string_view text;  // empty at the end
  std::size_t position = 0;

  bool is_name() const { return !text.empty() && is_letter(text[0]); }
  bool is_number() const { return !text.empty() && (is_digit(text[0]) || text[0] == '.'); }
  bool is_hex() const { return text.starts_with("0x") || text.starts_with("0X"); }
};

const Operator* find_operator(Form form, std::string_view spelling) {
  for (const Operator& candidate : operators()) {
    if (candidate.form == form && candidate.spelling == spelling) return &candidate;
  }
  return nullptr;
}

// The length of the token that starts `rest`, which is not empty.
std::size_t token_length(std::string_view rest) {
  const bool number = Token{rest}.is_number();
  std::size_t length = 1;
  if (number || is_letter(rest[0])) {
    const std::string_view exponent_marks = Token{rest}.is_hex() ? "pP" : "eE";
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

// Whether the integer with this sign and magnitude is a value of the type. The magnitude fits its
// width.
bool is_value_of(DType dtype, bool negative, std::uint64_t magnitude) {
  if (!is_signed_integer(dtype)) return !negative || magnitude == 0;
  const std::uint64_t half = std::uint64_t{1} << (8 * bytes_of(dtype) - 1);
  return negative ? magnitude <= half : magnitude < half;
}

// The other operators on integers give the same bits for a number that has wrapped.
bool needs_true_values(Code code) {
  using enum Code;
  return (code >= less && code <= not_equal) || code == div || code == rem || code == min ||
         code == max;
}

class Parser {
 public:
  Parser(std::string_view field, std::string_view text, Tree tree)
      : field_(field), text_(text), tree_(std::move(tree)) {}

  Tree parse() && {
    take();
    conditional();
    if (!next_.text.empty()) expected("an operator");
    return std::move(tree_);
  }

 private:
  [[noreturn]] void reject(const Token& token, std::string_view cause) const {
    refuse("{} {}, at position {}: {}", field_, in_quotes(text_), token.position + 1, cause);
  }
  [[noreturn]] void expected(std::string_view what) const {
    reject(next_, formatted("expected {}, found {}", what,
                            next_.text.empty() ? "the end" : in_quotes(next_.text)));
  }
  [[noreturn]] void too_deep(const Token& token) const {
    reject(token, formatted("nesting is deeper than the limit of {} levels", kMaxNesting));
  }

  Token take() {
    const std::size_t start = std::min(
        text_.find_first_not_of(" \t\r\n\f\v", next_.position + next_.text.size()), text_.size());
    const std::string_view rest = text_.substr(start);
    return std::exchange(next_, {rest.substr(0, rest.empty() ? 0 : token_length(rest)), start});
  }
  bool accept(std::string_view text) {
    if (next_.text != text) return false;
    take();
    return true;
  }
  void require(std::string_view text) {
    if (!accept(text)) expected(in_quotes(text));
  }

  int add(const Node& node) {
    tree_.nodes.push_back(node);
    return static_cast<int>(tree_.nodes.size()) - 1;
  }
  int apply(const Operator& op, const Token& token, const std::array<int, 3>& operands) {
    if (op.domain != Domain::any && (op.domain == Domain::floating) != is_floating(tree_.dtype)) {
      reject(token,
             formatted("{} needs {} type, and the expression's is {}", in_quotes(op.spelling),
                       op.domain == Domain::floating ? "a floating" : "an integer", tree_.dtype));
    }
    for (int i = 0; i < op.arity && needs_true_values(op.code); ++i) {
      const auto found = wrapped_.find(operands[i]);
      if (found == wrapped_.end()) continue;
      reject(found->second,
             formatted("{} is out of the range of {}, so {} would see another value",
                       in_quotes(found->second.text), tree_.dtype, in_quotes(op.spelling)));
    }
    // As in NumPy, the complement of a bool is its negation.
    const bool logical = op.code == Code::bit_not && tree_.dtype == DType::boolean;
    return add({.code = logical ? Code::logical_not : op.code, .operands = operands});
  }

  int nested() {
    if (++depth_ > kMaxNesting) too_deep(next_);
    const int node = conditional();
    --depth_;
    return node;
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
    const std::uint64_t magnitude = tree_.nodes[result].value;
    const bool negative = prefixes.size() == 1 && prefixes[0].text == "-";
    const bool wraps = operand.is_number() && !operand.is_hex() && !is_floating(tree_.dtype) &&
                       (prefixes.empty() || negative) &&
                       !is_value_of(tree_.dtype, negative, magnitude);
    const std::size_t start = negative ? prefixes[0].position : operand.position;
    for (; !prefixes.empty(); prefixes.pop_back()) {
      const Operator* op = find_operator(Form::prefix, prefixes.back().text);
      if (op != nullptr) result = apply(*op, prefixes.back(), {result});
    }
    if (wraps) {
      wrapped_[result] = {text_.substr(start, operand.position + operand.text.size() - start),
                          start};
    }
    return result;
  }

  int primary() {
    if (accept("(")) {
      const int inner = nested();
      require(")");
      return inner;
    }
    if (next_.is_number() || next_.text == "inf" || next_.text == "nan") return number(take());
    if (!next_.is_name()) expected("a value");
    const Token name = take();
    if (const Operator* function = find_operator(Form::call, name.text)) {
      return call(*function, name);
    }
    const auto variable = std::ranges::find(tree_.variables, name.text);
    if (variable == tree_.variables.end()) unknown(name);
    return add({.code = Code::variable,
                .value = static_cast<std::uint64_t>(variable - tree_.variables.begin())});
  }

  int number(const Token& token) {
    const Literal literal = parse_literal(token.text, tree_.dtype);
    if (!literal.error.empty()) {
      reject(token, formatted("{} {}", in_quotes(token.text), literal.error));
    }
    return add({.code = Code::literal, .value = literal.bits});
  }

  int call(const Operator& function, const Token& name) {
    require("(");
    std::vector<int> arguments;
    if (next_.text != ")") {
      do arguments.push_back(nested());
      while (accept(","));
    }
    require(")");
    if (std::ssize(arguments) != function.arity) {
      reject(name, formatted("{} takes {} argument{}, not {}", name.text, function.arity,
                             function.arity == 1 ? "" : "s", arguments.size()));
    }
    return apply(function, name, {arguments.front(), arguments.back()});
  }

  [[noreturn]] void unknown(const Token& name) const {
    if (next_.text != "(") {
      reject(name, formatted("unknown name {}; {}", in_quotes(name.text),
                             tree_.variables.empty() ? "it must be a constant"
                                                     : "the names are " + joined(tree_.variables)));
    }
    std::vector<std::string> functions;
    for (const Operator& op : operators()) {
      if (op.form == Form::call) functions.emplace_back(op.spelling);
    }
    reject(name, formatted("unknown function {}; the functions are {}", in_quotes(name.text),
                           joined(functions)));
  }

  std::string_view field_;
  std::string_view text_;
  Tree tree_;
  Token next_;
  int depth_ = 0;
  std::map<int, Token> wrapped_;  // by node: decimal numbers such as 200 in i8, or -1 in u8
};

}  // namespace

Tree parse(std::string_view field, std::string_view text, std::vector<std::string> variables,
           DType dtype) {
  if (text.size() > kMaxTextBytes) {
    refuse("{} is {} bytes long, over the limit of {}", field, text.size(), kMaxTextBytes);
  }
  return Parser(field, text, {dtype, std::move(variables)}).parse();
}

}  // namespace accy::expression
