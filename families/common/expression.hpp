#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/family.hpp"

namespace accy {

namespace expression {
struct Tree;
}

// A user's expression, parsed and checked for one accumulator type. Only code printed from the
// tree reaches a compiler.
class Expression {
 public:
  // `field` names the op's field in refusals. `variables` are the names that the text may use.
  Expression(std::string_view field, std::string_view text, std::vector<std::string> variables,
             DType dtype);

  // Defines `template <class V> ACCY_FN V name(V variable, ...)`, where V is the accumulator's type
  // or, on the CPU, a vector of it. For bool it is u8, holding 0 or 1. This is for
  // KernelBuilder::code.
  std::string function(std::string_view name) const;
  // The same value, computed on the host without the kernels' code.
  Scalar evaluate(std::span<const Scalar> variables) const;

  // One spelling for texts that differ only in blanks and parentheses, for tuning keys.
  std::string canonical() const;
  // Roughly how many simple instructions it takes, for cost models.
  double cost() const;
  // Whether it calls a function whose last bits may differ from the host's.
  bool approximate() const;

 private:
  std::shared_ptr<const expression::Tree> tree_;
};

}  // namespace accy
