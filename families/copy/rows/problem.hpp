// A Map with reductions as its algorithms see it: rows along the axis, and passes over each.
#pragma once

#include "families/common/passes.hpp"
#include "families/copy/problem.hpp"

namespace accy::copying::rows {

struct Shape {
  // `scope` is the formula's.
  Shape(const Request& request, const expression::Scope& scope, Expression whole);

  DeviceInfo device;
  Expression formula;
  bool in_place;
  bool uniform;  // whether out has one element for each row, in place of `length`
  Index length;

  // As in copying::Shape, the rest has an entry for each input and position, and last for out.
  std::vector<DType> types;
  std::vector<Argument> starts;
  Dims steps;  // along a row
  Walk walk;   // over the rows
  // What the start of every row is aligned to, in elements.
  std::vector<Index> alignments;

  int out() const { return int(types.size()) - 1; }
  bool is_position(int tensor) const { return std::holds_alternative<Index>(starts[tensor]); }
  Index rows() const { return walk.count(); }
  double elements() const { return double(rows()) * double(length); }
  // Along the innermost axis of the rows.
  Index neighbours() const { return walk.sizes[walk.rank() - 1]; }
  Dims neighbour_steps() const { return walk.steps(walk.rank() - 1); }

  // The bytes that one pass reads of the tensor, or writes, if lanes go by those steps and memory
  // moves `line` at a time.
  double traffic(int tensor, const Dims& lane_steps, Index line) const;
  ProblemKey key() const;
};

// How one kernel goes through a Shape: what it keeps, and how it reads each input.
struct Schedule {
  // read(input) says how, and cost(reading) in how many instructions.
  Schedule(const Shape& shape, const std::function<Reading(int)>& read,
           const std::function<double(Reading)>& cost, bool keep);

  std::vector<Reading> readings;
  std::shared_ptr<const Passes> passes;

  // The inputs that a pass reads.
  std::vector<int> inputs_of(int pass) const;
  // With the types of kernels/passes.hpp, Out, kOut, kUniform and the pointers.
  KernelBuilder kernel(const Shape& shape, std::string_view file) const;
};

// A kernel's List of those inputs.
std::string input_list(std::span<const int> inputs);

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

}  // namespace accy::copying::rows
