// Expressions as text: kernel code, and the spelling that keys hold.
#include "families/common/expression_tree.hpp"

namespace accy {
namespace {

using expression::Code;
using expression::Node;

// A kernel applies an expression in dozens of places. Past this cost, copies would take seconds to
// compile, and a call is cheap beside the body.
constexpr double kMaxInlinedCost = 256;

// `texts` has an entry for each earlier node.
std::string operand_list(const Node& node, const std::vector<std::string>& texts) {
  std::vector<std::string> operands;
  for (const int operand : std::span(node.operands).first(describe(node.code).arity)) {
    operands.push_back(texts[operand]);
  }
  return joined(operands);
}

}  // namespace

// One statement for each node: a compiler refuses, or overflows its stack on, deeply nested calls.
std::string Expression::function(std::string_view name) const {
  std::vector<std::string> values;
  std::string body;
  for (const Node& node : tree_->nodes) {
    if (node.code == Code::variable) {
      values.push_back(tree_->variables[node.value]);
      continue;
    }
    std::string value = formatted(
        "fn::{}({})", node.code == Code::literal ? "literal<V>" : describe(node.code).function,
        node.code == Code::literal ? formatted("{:#x}ULL", node.value)
                                   : operand_list(node, values));
    if (tree_->dtype == DType::boolean) value = formatted("fn::nonzero({})", value);
    values.push_back(formatted("node{}", values.size()));
    body += formatted("  const V {} = {};\n", values.back(), value);
  }
  std::vector<std::string> parameters;
  parameters.reserve(tree_->variables.size());
  for (const std::string& variable : tree_->variables) {
    parameters.push_back("[[maybe_unused]] V " + variable);
  }
  return formatted(
      "#include \"families/common/kernels/functions.hpp\"\n"
      "template <class V>\n{} V {}({}) {{\n{}  return {};\n}}",
      cost() > kMaxInlinedCost ? "ACCY_OUTLINED_FN" : "ACCY_FN", name, joined(parameters), body,
      values.back());
}

std::string Expression::canonical() const {
  std::vector<std::string> texts;
  for (const Node& node : tree_->nodes) {
    if (node.code == Code::variable) {
      texts.push_back(tree_->variables[node.value]);
    } else if (node.code == Code::literal) {
      texts.push_back(formatted("{:#x}", node.value));
    } else {
      texts.push_back(formatted("{}({})", describe(node.code).function, operand_list(node, texts)));
    }
  }
  return texts.back();
}

}  // namespace accy
