// What the stages of the expression compiler share. parser.cpp makes a Syntax of the text, and
// typing.cpp a Tree of that. printer.cpp prints the Tree as kernel code, and evaluator.cpp computes
// it on the host. Neither takes reductions: passes.cpp first cuts such a Tree into plain ones.
//
// A new function needs a Code, a row in expression.cpp, a case in evaluator.cpp, and a definition
// in ../kernels/functions.hpp. One of integers also needs its range, in range.cpp.
#pragma once

#include <array>

#include "families/common/expression.hpp"

namespace accy::expression {

// clang-format off
enum class Code : std::uint8_t {
  variable, literal, index, cast, choose,
  row_sum, row_mean, row_min, row_max,
  negate, bit_not, logical_not,
  mul, div, rem, add, sub, shift_left, shift_right,
  less, less_equal, greater, greater_equal, equal, not_equal,
  bit_and, bit_xor, bit_or, logical_and, logical_or,
  min, max, abs, relu, floor, ceil, rint, isnan, pow,
  real, imag, conj, complex,
  sqrt, rsqrt, exp, expm1, log, log1p, sin, cos, tanh, erf, sigmoid, silu, gelu, gelu_tanh,
};
// clang-format on

// Each of these groups is a run of neighbours above.
constexpr bool is_reduction(Code code) { return code >= Code::row_sum && code <= Code::row_max; }
constexpr bool is_comparison(Code code) { return code >= Code::less && code <= Code::not_equal; }
constexpr bool is_bitwise(Code code) { return code >= Code::bit_and && code <= Code::bit_or; }
constexpr bool rounds_to_integer(Code code) { return code >= Code::floor && code <= Code::rint; }
constexpr bool is_shift(Code code) { return code == Code::shift_left || code == Code::shift_right; }
constexpr bool is_logical(Code code) {
  return code == Code::logical_not || code == Code::logical_and || code == Code::logical_or;
}

// How an operator is written, and the types that it is defined for.
enum class Form : std::uint8_t { leaf, cast, conditional, prefix, infix, call, reduction };
enum class Domain : std::uint8_t { any, integer, floating };

struct Operator {
  Code code;
  Form form;
  std::string_view spelling;
  std::string_view function;  // in kernels/functions.hpp
  int arity;
  int precedence = 0;  // of an infix operator; the highest binds first
  Domain domain = Domain::any;
  double cost = 1;  // in simple instructions
};

// One row for each Code, in its order.
std::span<const Operator> operators();
inline const Operator& describe(Code code) { return operators()[static_cast<std::size_t>(code)]; }

struct Token {
  std::string_view text{};  // empty at the end
  std::size_t position = 0;
};

struct Term {
  Code code = Code::literal;
  std::array<int, 3> operands{};  // earlier terms
  int value = 0;                  // a variable's number, an axis, or the DType of a cast
  Token token{};
  Token decimal{};     // all of it, if it is a decimal number with no prefix but perhaps a minus
  bool named = false;  // by a definition, as in "y = e0 + 1; y * y"
};

// The text's structure, whatever the types. Operands come before their uses, so a chain of any
// length is walked without recursion. Only a named term has several uses.
struct Syntax {
  std::string_view field;
  std::string_view text;
  std::vector<Term> terms{};
  int root = 0;

  [[noreturn]] void reject(const Token& token, std::string_view cause) const;
};

// Refuses text that is not an expression of the scope's names and axes.
Syntax parse(std::string_view field, std::string_view text, const Scope& scope);
std::string canonical_spelling(const Syntax& syntax, const Scope& scope);

// A tensor's type, or the signed integer of 128 bits in which i64 and u64 meet.
struct Type {
  DType dtype = DType::i64;
  bool wide = false;

  bool operator==(const Type&) const = default;
};

// Operands have their node's type, but for that of a cast and the condition of a choice. Only
// variables, which `real` and `imag` take apart, and a root that is `complex` have complex types.
struct Node {
  Code code = Code::literal;
  Type type{};
  std::array<int, 3> operands{};  // earlier nodes
  std::uint64_t value = 0;        // a variable's or a position's number, or a literal's bits
};

// What is computed, with every conversion spelled out. The root is last, and needs all the others.
struct Tree {
  Scope scope;
  DType working;
  bool complex_value = false;
  std::vector<Position> positions{};
  std::vector<Node> nodes{};
  std::string canonical{};
  std::string key{};  // all that it was made from, to remember it by
};

// Positions along a shorter axis are exact in f32, and their sums fit i32.
constexpr Index kShortAxis = Index{1} << 24;

// All that typing knows of the length of the scope's rows: one of a few bounds on it.
inline Index length_bound(const Scope& scope) {
  for (const Index bound : {Index{0}, kShortAxis, Index{1} << 31}) {
    if ((*scope.shape)[*scope.axis] <= bound) return bound;
  }
  return kMaxBytes;
}

// Refuses numbers and operators that the types do not have.
Tree assign_types(const Syntax& syntax, const Scope& scope);

// In simple instructions.
double cost_of(const Node& node);

// For the end of a switch that has no case for the operator.
[[noreturn]] inline void fail_unhandled(Code code) {
  fail(ErrorCode::unsupported, "{} is not defined for this type", describe(code).function);
}

// A number's bits in `dtype`. If it has none, `error` says why.
struct Literal {
  std::uint64_t bits = 0;
  std::string error{};
};
Literal parse_literal(std::string_view text, DType dtype);

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

// The values that an integer can take, both ends included. They decide the type that it is kept in.
struct Range {
  Int128 low = 0;
  Int128 high = 0;

  static Range of(DType integer);

  bool within(const Range& other) const { return low >= other.low && high <= other.high; }
  // False if 128 bits may not hold it, so that only its low bits are sure.
  bool bounded() const;
  // Of i32, u32, i64, u64 and the wide type, the first that holds it.
  Type storage() const;
};

Range hull(const Range& a, const Range& b);

// Of an operator's result, if nothing wraps and shifts count modulo 64. A unary one ignores `b`.
Range range_of(Code code, const Range& a, const Range& b);

}  // namespace accy::expression
