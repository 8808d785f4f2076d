// NumPy as a peer: the prefix's Python, run inside this process on the benchmark's own memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "accy/accy.hpp"

namespace accy::bench {

struct NamedArray {
  std::string name;
  Tensor tensor;  // its memory must outlive the function
};

struct PythonCode {
  // One line. It sees the arrays by their names, and NumPy as `np`.
  std::string statement;
  std::vector<NamedArray> arrays;
  int threads = 1;  // for NumPy's BLAS, set at once
};

// A function that runs the statement, on the main thread; empty if there is no NumPy. An exception
// in Python is printed, and thrown as a runtime_error.
std::function<void()> python_function(const PythonCode& code);

// Whether Python can import a module. Notes its version, or that it is missing.
bool has_python_module(const std::string& module);

}  // namespace accy::bench
