// Given a path, the layout of every intermediate, and which factors are copied before use.
#pragma once

#include <array>
#include <map>

#include "families/einsum/estimate.hpp"

namespace accy::einsum {

// How one step of a path is done.
struct Product {
  struct Input {
    View view{};
    bool copied = false;  // to `view`, from where the factor lies
  };

  std::array<Input, 2> inputs{};
  // For Matmul. Without it, Map multiplies element by element.
  std::optional<Folding> folding{};
  // What that call writes, if it is not the result. A Copy or a Reduce then makes the result.
  std::optional<View> draft{};
  View result{};
  double ns = 0;  // with its copies, and the sums over its operands' own labels
};

struct Arrangement {
  std::vector<View> operands;  // after the sums over their own labels
  std::vector<Product> products;
};

enum class Aim {
  speed,
  memory,  // copies nothing that strides can express, however slowly
};

// For two operands or more. Each step's result must have a size that can be addressed.
// `settled` has the layouts that some steps' results must have, by step.
Arrangement arrange(const Contraction& contraction, const Estimator& estimator, const Path& path,
                    Aim aim, const std::map<int, View>& settled = {});

}  // namespace accy::einsum
