#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstdlib>

#include "tests/gpusim/ptx/syntax.hpp"

namespace gpusim {
namespace {

struct TypeInfo {
  std::string_view name;
  u32 size;
};
constexpr std::array<TypeInfo, 21> kTypes{
    {{"pred", 4}, {"b8", 1},    {"b16", 2},  {"b32", 4},    {"b64", 8},  {"b128", 16}, {"u8", 1},
     {"u16", 2},  {"u32", 4},   {"u64", 8},  {"s8", 1},     {"s16", 2},  {"s32", 4},   {"s64", 8},
     {"f16", 2},  {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4}, {"f32", 4},   {"f64", 8}}};

bool is_word_char(char c) {
  return std::isalnum(static_cast<u8>(c)) != 0 || c == '_' || c == '$' || c == '%';
}
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Splits text into words, `.directives`, numbers, strings and single marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { next(); }

  std::string_view peek() const { return token_; }
  u32 line() const { return line_; }
  bool at_directive() const { return token_.starts_with('.'); }

  std::string_view next() {
    const std::string_view previous = token_;
    skip_blanks();
    const size_t start = at_;
    if (at_ < text_.size()) scan_token();
    token_ = text_.substr(start, at_ - start);
    return previous;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    next();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("expected '" + std::string(token) + "'");
  }

  void skip_line() {
    for (const u32 line = line_; line_ == line && !token_.empty();) next();
  }

  void skip_past(std::string_view token) {
    while (!token_.empty() && token_ != token) next();
    expect(token);
  }

  [[noreturn]] void fail(const std::string& what) const {
    throw PtxError(line_, what + " at '" + std::string(token_) + "'");
  }

 private:
  char ahead(size_t n = 0) const { return at_ + n < text_.size() ? text_[at_ + n] : '\0'; }

  void skip_blanks() {
    for (;;) {
      size_t end = at_ + 1;
      if (ahead() == '/' && ahead(1) == '/') {
        end = text_.find('\n', at_);
      } else if (ahead() == '/' && ahead(1) == '*') {
        end = std::min(text_.find("*/", at_ + 2), text_.size()) + 2;
      } else if (std::isspace(static_cast<u8>(ahead())) == 0) {
        return;
      }
      for (end = std::min(end, text_.size()); at_ < end; ++at_) line_ += text_[at_] == '\n';
    }
  }

  void scan_token() {
    const char first = text_[at_++];
    if (first == '"') {
      at_ = std::min(text_.find('"', at_), text_.size() - 1) + 1;
    } else if (is_digit(first)) {
      while (is_word_char(ahead()) || ahead() == '.') ++at_;
    } else if (first == '.' || is_word_char(first)) {
      while (is_word_char(ahead()) || (ahead() == ':' && ahead(1) == ':')) {
        at_ += ahead() == ':' ? 2 : 1;
      }
    }
  }

  std::string_view text_;
  std::string_view token_;
  size_t at_ = 0;
  u32 line_ = 1;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  PtxModule parse_module() {
    PtxModule module;
    in_.expect(".version");
    const std::string version(in_.next());
    module.version = std::stoi(version) * 10 + (version.back() - '0');
    in_.expect(".target");
    if (!in_.peek().starts_with("sm_")) in_.fail("expected a target");
    module.exact_target = in_.peek().ends_with('a');
    module.target = std::stoi(std::string(in_.peek().substr(3)));
    in_.skip_line();
    in_.expect(".address_size");
    in_.expect("64");
    while (!in_.peek().empty()) {
      if (skip_annotation() || in_.accept(".visible") || in_.accept(".weak")) continue;
      const bool external = in_.accept(".extern");
      if (in_.peek() == ".entry" || in_.peek() == ".func") {
        parse_function(module);
      } else {
        module.variables.push_back(parse_variable());
        module.variables.back().external = external;
        in_.expect(";");
      }
    }
    return module;
  }

 private:
  using Kind = Operand::Kind;

  bool skip_annotation() {
    if (in_.peek() == ".loc" || in_.peek() == ".file") {
      in_.skip_line();
    } else if (in_.accept(".pragma")) {
      in_.skip_past(";");
    } else if (in_.accept(".section")) {
      in_.skip_past("}");
    } else {
      return in_.accept(";");
    }
    return true;
  }

  void parse_function(PtxModule& module) {
    Function function;
    function.is_kernel = in_.next() == ".entry";
    function.results = parse_parameters();
    function.name = in_.next();
    function.parameters = parse_parameters();
    while (in_.at_directive()) {
      if (in_.accept(".maxntid")) {
        function.max_threads = parse_product();
      } else if (in_.accept(".reqntid")) {
        function.required_threads = parse_product();
      } else if (in_.accept(".minnctapersm") || in_.accept(".maxnreg")) {
        parse_product();
      } else if (!in_.accept(".noreturn") && !skip_annotation()) {
        in_.fail("unknown directive");
      }
    }
    if (in_.accept(";")) return;
    in_.expect("{");
    function.body = parse_scope();
    module.functions.push_back(std::move(function));
  }

  u32 parse_product() {
    u32 product = 1;
    do {
      product *= parse_number().value;
    } while (in_.accept(","));
    return product;
  }

  std::vector<Variable> parse_parameters() {
    std::vector<Variable> parameters;
    if (!in_.accept("(")) return parameters;
    while (!in_.accept(")")) {
      parameters.push_back(parse_variable());
      in_.accept(",");
    }
    return parameters;
  }

  Variable parse_variable() {
    static constexpr std::array<std::string_view, 6> kSpaces{".reg",   ".global", ".shared",
                                                             ".local", ".param",  ".const"};
    const auto* space = std::ranges::find(kSpaces, in_.peek());
    if (space == kSpaces.end()) in_.fail("unknown directive");
    in_.next();
    Variable variable;
    variable.space = static_cast<Space>(space - kSpaces.begin() + 1);
    bool pointer = false;  // attributes after .ptr describe the pointee
    while (in_.at_directive()) {
      if (in_.accept(".align")) {
        const s64 alignment = parse_number().value;
        if (!pointer) variable.alignment = alignment;
        continue;
      }
      pointer |= in_.peek() == ".ptr";
      if (const auto type = type_named(in_.peek().substr(1))) {
        variable.type = *type;
      } else if (!pointer) {
        in_.fail("unknown attribute");
      }
      in_.next();
    }
    variable.alignment = std::max(variable.alignment, size_of(variable.type));
    parse_declarator(variable);
    return variable;
  }

  void parse_declarator(Variable& variable) {
    variable.name = in_.next();
    variable.bytes = size_of(variable.type);
    variable.range = 0;
    if (in_.accept("<")) {
      variable.range = parse_number().value;
      in_.expect(">");
    }
    while (in_.accept("[")) {
      variable.bytes *= in_.peek() == "]" ? 0 : parse_number().value;
      in_.expect("]");
    }
    if (!in_.accept("=")) return;
    const Operand value = parse_operand();
    variable.initializer = value.kind == Kind::vector ? value.items : std::vector{value};
  }

  std::vector<Statement> parse_scope() {
    std::vector<Statement> body;
    while (!in_.accept("}")) {
      if (skip_annotation()) continue;
      Statement statement;
      statement.line = in_.line();
      if (in_.accept("{")) {
        statement.kind = Statement::Kind::scope;
        statement.body = parse_scope();
      } else if (in_.at_directive()) {
        statement.kind = Statement::Kind::declaration;
        statement.variable = parse_variable();
        while (in_.accept(",")) {
          body.push_back(statement);
          parse_declarator(*statement.variable);
        }
        in_.expect(";");
      } else {
        parse_instruction(statement);
      }
      body.push_back(std::move(statement));
    }
    return body;
  }

  void parse_instruction(Statement& statement) {
    if (in_.accept("@")) statement.guard = parse_operand();
    statement.name = parse_word();
    if (in_.accept(":")) {
      statement.kind = Statement::Kind::label;
      if (in_.accept(".branchtargets")) statement.operands = parse_operands(";");
    } else {
      statement.operands = parse_operands(";");
    }
  }

  std::string parse_word() {
    if (in_.peek().empty() || !is_word_char(in_.peek()[0])) in_.fail("expected a name");
    std::string word(in_.next());
    while (in_.at_directive()) word += in_.next();
    return word;
  }

  std::vector<Operand> parse_operands(std::string_view close) {
    std::vector<Operand> operands;
    if (in_.accept(close)) return operands;
    do {
      operands.push_back(parse_operand());
    } while (in_.accept(","));
    in_.expect(close);
    return operands;
  }

  Operand parse_operand() {
    Operand operand;
    if (in_.peek() == "{" || in_.peek() == "(") {
      operand.kind = Kind::vector;
      operand.items = parse_operands(in_.next() == "{" ? "}" : ")");
    } else if (in_.accept("[")) {
      operand.kind = Kind::address;
      operand.items = parse_operands("]");
    } else if (in_.peek() == "-" || (!in_.peek().empty() && is_digit(in_.peek()[0]))) {
      operand = parse_number();
    } else if (in_.accept("generic")) {
      in_.expect("(");
      operand = parse_operand();
      in_.expect(")");
    } else {
      operand.kind = Kind::name;
      operand.negated = in_.accept("!");
      operand.name = parse_word();
    }
    while (in_.accept("+") || in_.peek() == "-") operand.value += parse_number().value;
    if (!in_.accept("|")) return operand;
    Operand pair;
    pair.kind = Kind::pair;
    pair.items = {operand, parse_operand()};
    return pair;
  }

  Operand parse_number() {
    const bool negative = in_.accept("-");
    const std::string text(in_.peek());
    if (!is_digit(text[0])) in_.fail("expected a number");
    Operand number;
    char* end = nullptr;
    u64 bits = 0;
    const int prefix = text[0] == '0' ? std::tolower(text[1]) : 0;
    if (prefix == 'f' || prefix == 'd') {
      number.kind = prefix == 'f' ? Kind::f32 : Kind::f64;
      bits = std::strtoull(&text[2], &end, 16);
    } else if (text.find('.') != std::string::npos) {
      number.kind = Kind::f64;
      bits = std::bit_cast<u64>(std::strtod(text.c_str(), &end));
    } else {
      bits = prefix == 'b' ? std::strtoull(&text[2], &end, 2) : std::strtoull(&text[0], &end, 0);
    }
    if (*end != '\0' && *end != 'U') in_.fail("bad number");
    if (negative && number.kind == Kind::integer) {
      bits = -bits;
    } else if (negative) {
      bits ^= u64{1} << (number.kind == Kind::f32 ? 31 : 63);
    }
    number.value = static_cast<s64>(bits);
    in_.next();
    return number;
  }

  Lexer in_;
};

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &TypeInfo::name);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<Type>(found - kTypes.begin());
}

u32 size_of(Type type) { return kTypes[static_cast<size_t>(type)].size; }

PtxModule parse_ptx(std::string_view text) { return Parser(text).parse_module(); }

}  // namespace gpusim
