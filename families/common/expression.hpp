// The expressions that users write for Map, for an epilogue and for `combine`. This is all that a
// family sees of their compiler, which is in expression/.
#pragma once

#include <memory>

#include "runtime/family.hpp"

namespace accy {

namespace expression {

struct Tree;

// What a text may speak of, and where its value goes.
struct Scope {
  std::vector<std::string> names;
  std::vector<DType> inputs;  // the type of each name
  DType output;
  DType key_type;               // what tuning keys spell numbers in, where it holds them
  std::optional<Dims> shape{};  // whose axes `index` counts along; without one it is refused
  std::optional<int> axis{};    // of that shape, along which reductions go; likewise
};

// A use of `index`.
struct Position {
  int axis;
  DType dtype;  // holds every index along it

  // A tensor of that shape in which each element's offset is its index along the axis. Kernels walk
  // it beside the real ones, so it survives whatever is done to their axes.
  Layout layout(const Dims& shape) const;
};

// The type of NumPy's sum of the text's floating and complex casts, among which complex(re, im)
// counts as c64; or bool if it has none. It reads any text.
DType inexact_casts(std::string_view text);
// The same, or the type of its parts.
inline DType floating_casts(std::string_view text) { return part_type(inexact_casts(text)); }

// The reductions that a text calls.
struct Reductions {
  bool any = false;
  bool sum = false;
  bool mean = false;

  // NumPy's type for them, among inputs of that common type: integers widen, or become floats.
  DType type_among(DType common) const;
};
// It reads any text.
Reductions reductions_in(std::string_view text);

// Whether the value can change along the scope's axis, if the inputs that `vary` do.
bool varies_along_axis(std::string_view field, std::string_view text, const Scope& scope,
                       const std::vector<bool>& vary);

}  // namespace expression

// A user's expression, parsed and typed. Only code printed from the tree reaches a compiler.
class Expression {
 public:
  // `field` names the op's field in refusals.
  Expression(std::string_view field, std::string_view text, const expression::Scope& scope);
  // With variables and a result of one accumulator type.
  Expression(std::string_view field, std::string_view text, std::vector<std::string> variables,
             DType dtype);
  explicit Expression(expression::Tree tree);

  const expression::Tree& tree() const { return *tree_; }

  // The type that it computes in, or that complex values have for their parts.
  DType working_type() const;
  // The output's type, unless that is f16 or bf16: then the working type.
  DType result_type() const;
  // Whether the value is complex before it is converted to the output's type.
  bool has_complex_value() const;
  std::span<const expression::Position> positions() const;

  // Defines `template <class V> ACCY_FN V name(...)`, where V is the result's type or, on the CPU,
  // a vector of it. It takes each variable and then each position, in as many lanes of Math<its
  // type>. This is for KernelBuilder::code.
  std::string function(std::string_view name) const;
  // The same value at an index of the scope's shape, on the host and without the kernels' code.
  Scalar evaluate(std::span<const Scalar> variables, std::span<const Index> index = {}) const;

  // One spelling for texts that differ only in blanks, parentheses and names, for tuning keys.
  std::string canonical() const;
  // Roughly how many simple instructions it takes, for cost models.
  double cost() const;
  // Whether it calls a function whose last bits may differ from the host's.
  bool approximate() const;

 private:
  std::shared_ptr<const expression::Tree> tree_;
};

}  // namespace accy
