// The last resort, or with `reduces` the second half of a split: a loop for each element of c.
#pragma once

#include "families/matmul/cpu/partition.hpp"

namespace accy::matmul {

struct CpuGeneral {
  bool reduces = false;

  static std::string name() { return "general"; }
  static std::string unfit(const Shape& /*shape*/) { return ""; }
  double predict(const Shape& shape) const { return plan(shape).ns; }
  void launch(const Shape& shape, Program& program) const;
  Partition plan(const Shape& shape) const;
};

}  // namespace accy::matmul
