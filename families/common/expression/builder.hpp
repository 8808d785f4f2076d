// Makes the nodes of a Tree, and integer arithmetic that loses nothing.
#pragma once

#include "families/common/expression/tree.hpp"

namespace accy::expression {

// A node of an integer type, and the values that it can have.
struct Integer {
  int node = 0;
  Range range{};
};

// Nodes may be made on speculation: `finish` keeps only those that the root needs.
//
// Their order shows in a kernel's source, by which a bundle finds it. C++ compilers differ in the
// order of a call's arguments, so at most one argument of a call may make nodes.
class Builder {
 public:
  explicit Builder(const Syntax& syntax) : syntax_(syntax) {}

  int add(const Node& node);
  // Stands for a value that cannot be had. So does every node that is made of it.
  int refusal(const Token& token, std::string cause);
  bool is_refused(int node) const { return entries_[node].refusal >= 0; }
  void reject_if_refused(int node) const;

  int cast(int node, Type type);

  Integer constant(Int128 value);
  // The true result, in the narrowest type that is sure to hold it. A unary operator ignores `b`.
  Integer exactly(Code code, const Integer& a, const Integer& b);
  // `condition` is a node of any type but the wide one.
  Integer choose(int condition, const Integer& then, const Integer& otherwise);
  // The true sum, least or greatest of 1 to `length` such values, if 64-bit totals can give it.
  std::optional<Integer> reduce(Code code, const Integer& value, Index length);
  // Unchanged if i64 or u64 holds it, and otherwise wrapped to `dtype`, which is one of those.
  Integer confine(const Integer& value, DType dtype);
  Integer clamp(Integer value, const Range& range);

  std::vector<Node> finish(int root) const;

 private:
  struct Entry {
    Node node;
    int refusal = -1;
  };

  const Syntax& syntax_;
  std::vector<Entry> entries_;
  std::vector<std::pair<Token, std::string>> refusals_;
};

}  // namespace accy::expression
