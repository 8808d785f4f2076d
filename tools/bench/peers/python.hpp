// Contenders written in Python. Each set of modules has a process of its own, in the first Python
// that can import them: that of a prefix in ACCY_BENCH_PEERS, or else build/venv's. So peers may
// live in different environments, and each reads its number of threads from the usual variables.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "accy/tensor.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// The code sees the modules, the arrays, `np`, `threads`, and the repository's folder as `root`.
struct PythonCode {
  std::string name;
  // As after `import`. The first gives the version. `accy` is the one in this build.
  std::string modules = "numpy";
  // Copied now, as NumPy's arrays. No stride is negative.
  std::vector<std::pair<std::string, Tensor>> arrays{};
  std::string set_up{};  // statements, run once
  std::string reset{};   // statements, run before each run, off the clock
  std::string run;       // the expression that is timed
  // Whether the value of `run` is the measurement, in place of its time.
  bool measures_itself = false;

  // accy's result. It must match the value of `result`, or else of `run`, to within `tolerance`
  // times the largest element.
  std::optional<Tensor> ours{};
  std::string result{};
  double tolerance = 0;
};

// One that is left out if no Python has the modules. An exception in Python is thrown here.
Contender in_python(const PythonCode& code, int threads);

}  // namespace accy::bench
