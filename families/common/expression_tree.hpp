// What the parser, the printer and the evaluator of expressions share.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "families/common/expression.hpp"

namespace accy::expression {

// clang-format off
enum class Code : std::uint8_t {
  variable, literal, choose,
  negate, bit_not, logical_not,
  mul, div, rem, add, sub, shift_left, shift_right,
  less, less_equal, greater, greater_equal, equal, not_equal,
  bit_and, bit_xor, bit_or, logical_and, logical_or,
  min, max, abs, relu, sqrt, exp, log, tanh, erf, sigmoid, silu, gelu, gelu_tanh,
};
// clang-format on

enum class Form : std::uint8_t { leaf, conditional, prefix, infix, call };
enum class Domain : std::uint8_t { any, integer, floating };

struct Operator {
  Code code;
  Form form;
  std::string_view spelling;
  std::string_view function;  // in kernels/functions.hpp
  int arity;
  int precedence = 0;  // of an infix operator; the highest binds first
  Domain domain = Domain::any;
  double cost = 1;
};

// One row for each Code, in its order.
std::span<const Operator> operators();
inline const Operator& describe(Code code) { return operators()[static_cast<std::size_t>(code)]; }

struct Node {
  Code code = Code::literal;
  std::array<int, 3> operands{};  // earlier nodes
  std::uint64_t value = 0;        // a variable's number, or a literal's bits in the tree's type
};

// Operands come before their uses and the root is last, so a chain of any length is walked without
// recursion.
struct Tree {
  DType dtype;
  std::vector<std::string> variables;
  std::vector<Node> nodes{};
};

// Refuses text that is not an expression of these variables in this type.
Tree parse(std::string_view field, std::string_view text, std::vector<std::string> variables,
           DType dtype);

// A number's bits in `dtype`. If it has none, `error` says why.
struct Literal {
  std::uint64_t bits = 0;
  std::string error{};
};
Literal parse_literal(std::string_view text, DType dtype);

}  // namespace accy::expression
