// Expressions as text: kernel code, and the spelling that keys hold.
#include <set>
#include <utility>

#include "families/common/expression/tree.hpp"
#include "families/common/memo.hpp"

namespace accy {
namespace expression {
namespace {

// A kernel applies an expression in dozens of places. Past this cost, copies would take seconds to
// compile, and a call is cheap beside the body.
constexpr double kMaxInlinedCost = 256;
// A compiler's time grows faster than a function's length. Past this cost, the costly operators
// are compiled once each, and called.
constexpr double kMaxFlatCost = 2048;
constexpr double kLeastCalledCost = 12;

std::uint64_t key_bits(std::string_view number, DType key_type) {
  for (const DType dtype : {part_type(key_type), DType::u64}) {
    const Literal literal = parse_literal(number, dtype);
    if (literal.error.empty()) return literal.bits;
  }
  return parse_literal(number, DType::f64).bits;
}

// The kernel header that defines a node's function. They are apart because each adds some
// milliseconds to a compile.
std::string_view header_of(const Node& node) {
  using enum Code;
  if (node.type.wide) return "wide";
  if (node.code == real || node.code == imag || node.code == complex) return "complex";
  if (node.code == pow || node.code == expm1 || node.code == log1p) return "power";
  const bool floating_rem = node.code == rem && is_floating(node.type.dtype);
  if (node.code == sin || node.code == cos || floating_rem) return "periodic";
  return node.code >= exp && node.type.dtype == DType::f64 ? "transcendental_f64" : "functions";
}

class Printer {
 public:
  Printer(const Tree& tree, std::string_view name, double cost)
      : tree_(tree), name_(name), cost_(cost) {}

  // One statement for each node: a compiler refuses, or overflows its stack on, deep nesting.
  std::string print() && {
    std::string body;
    for (const Node& node : tree_.nodes) {
      if (node.code == Code::variable || node.code == Code::index) {
        values_.push_back(node.code == Code::index ? position_name(node.value)
                                                   : tree_.scope.names[node.value]);
        continue;
      }
      headers_.insert(header_of(node));
      body += formatted("  const auto node{} = {};\n", values_.size(), value_of(node));
      values_.push_back(formatted("node{}", values_.size()));
    }
    // An input is loaded even if it is not used.
    if (std::ranges::any_of(tree_.scope.inputs, is_complex)) headers_.insert("complex");
    std::string head;
    for (const std::string_view header : headers_) {
      head += formatted("#include \"families/common/kernels/{}.hpp\"\n", header);
    }
    for (const std::string& definition : called_) head += definition;
    return formatted("{}template <class V>\n{} V {}({}) {{\n{}  return {};\n}}", head,
                     cost_ > kMaxInlinedCost ? "ACCY_OUTLINED_FN" : "ACCY_FN", name_, parameters(),
                     body, values_.back());
  }

 private:
  static std::string position_name(std::size_t number) { return formatted("position{}", number); }

  // The result's type is spelled V, so that callers with one type need not name it.
  std::string lanes_of(DType dtype) const {
    if (dtype == tree_.nodes.back().type.dtype) return "V";
    return formatted("Like<Math<{}>, V>", type_info(dtype).kernel_name);
  }

  std::string parameters() const {
    std::vector<std::string> all;
    const auto add = [&](DType dtype, const std::string& name) {
      all.push_back(formatted("[[maybe_unused]] {} {}", lanes_of(dtype), name));
    };
    for (std::size_t i = 0; i < tree_.scope.names.size(); ++i) {
      add(tree_.scope.inputs[i], tree_.scope.names[i]);
    }
    for (std::size_t i = 0; i < tree_.positions.size(); ++i) {
      add(tree_.positions[i].dtype, position_name(i));
    }
    return joined(all);
  }

  std::string value_of(const Node& node) {
    if (node.code == Code::literal) {
      return formatted("fn::literal<{}>({:#x}ULL)", lanes_of(node.type.dtype), node.value);
    }
    std::vector<std::string> operands;
    for (const int operand : std::span(node.operands).first(describe(node.code).arity)) {
      operands.push_back(values_[operand]);
    }
    const std::string value = formatted("{}({})", function_of(node), joined(operands));
    const bool normalized = node.type.dtype != DType::boolean || node.code == Code::cast;
    return normalized ? value : formatted("fn::nonzero({})", value);
  }

  std::string function_of(const Node& node) {
    const Operator& op = describe(node.code);
    if (node.code == Code::cast) {
      if (node.type.wide) return "wide::from";
      return formatted("{}::to<{}>", tree_.nodes[node.operands[0]].type.wide ? "wide" : "fn",
                       type_info(node.type.dtype).kernel_name);
    }
    const std::string_view space = node.type.wide ? "wide" : "fn";
    if (cost_ <= kMaxFlatCost || cost_of(node) < kLeastCalledCost) {
      return formatted("{}::{}", space, op.function);
    }
    std::string callee = formatted("{}_{}_{}", name_, space, op.function);
    called_.insert(formatted(
        "template <class... V>\nACCY_OUTLINED_FN auto {}(V... x) {{ return {}::{}(x...); }}\n",
        callee, space, op.function));
    return callee;
  }

  const Tree& tree_;
  std::string_view name_;
  double cost_;
  std::vector<std::string> values_;  // how each node so far is referred to
  std::set<std::string_view> headers_{"functions"};
  std::set<std::string> called_;  // definitions
};

}  // namespace

// A name is spelled out once, as its uses may double with each.
std::string canonical_spelling(const Syntax& syntax, const Scope& scope) {
  std::vector<std::string> texts;
  std::string definitions;
  int names = 0;
  for (const Term& term : syntax.terms) {
    const Operator& op = describe(term.code);
    std::vector<std::string> operands;
    for (const int operand : std::span(term.operands).first(op.arity)) {
      operands.push_back(syntax.terms[operand].named ? texts[operand]
                                                     : std::exchange(texts[operand], {}));
    }
    std::string& text = texts.emplace_back();
    if (term.code == Code::variable) {
      text = scope.names[term.value];
    } else if (term.code == Code::literal) {
      text = formatted("{:#x}", key_bits(term.token.text, scope.key_type));
    } else if (term.code == Code::index) {
      text = formatted("index({})", term.value);
    } else {
      const bool negation = term.code == Code::bit_not && scope.key_type == DType::boolean;
      const std::string_view function = term.code == Code::cast ? term.token.text
                                        : negation              ? "logical_not"
                                                                : op.function;
      text = formatted("{}({})", function, joined(operands));
    }
    if (!term.named) continue;
    definitions += formatted("n{} = {}; ", names, text);
    text = formatted("n{}", names++);
  }
  return definitions + texts[syntax.root];
}

}  // namespace expression

std::string Expression::function(std::string_view name) const {
  constinit static Memo<std::string> functions;
  return functions.get(std::string(name).append(" ").append(tree_->key),
                       [&] { return expression::Printer(*tree_, name, cost()).print(); });
}

}  // namespace accy
