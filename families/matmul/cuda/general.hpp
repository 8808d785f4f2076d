// The last resort, or with `reduces` the second half of a split: a thread for each element of c.
#pragma once

#include "families/matmul/problem.hpp"

namespace accy::matmul {

struct CudaGeneral {
  bool reduces = false;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }
  double predict(const Shape& shape) const;
  void launch(const Shape& shape, Program& program) const;
};

}  // namespace accy::matmul
