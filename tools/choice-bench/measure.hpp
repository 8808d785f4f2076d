// The yardstick: every candidate's time, measured apart from any way of choosing.
#pragma once

#include <string>
#include <vector>

#include "runtime/tuning/check.hpp"

namespace accy::choice_bench {

struct Measured {
  std::string kernel;
  double predicted_ns = 0;
  double first_pass_ns = 0;
  double ns = 0;     // of the second pass, or of the first if that showed it to be far behind
  bool ran = false;  // else both times are the prediction
};

// All that fit, in the model's order, in about `seconds`.
std::vector<Measured> measure_all(Context& context, const Analysis& analysis, const Target& target,
                                  double seconds);

// Fills the cache with what measure_all and the tuner will need.
void compile_all(Context& context, const Analysis& analysis, const Target& target);

}  // namespace accy::choice_bench
