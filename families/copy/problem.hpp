// Element-wise work with its axes folded. Map has any number of inputs and an expression; Copy
// has one input and none.
#pragma once

#include "accy/ops/copy.hpp"
#include "accy/ops/map.hpp"
#include "families/common/definition.hpp"
#include "families/common/expression.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/common/kernels/reading.hpp"

namespace accy::copying {

// A Map's name for that input: e0, e1, ...
std::string input_name(std::size_t input);
// The names of a Map's inputs, and their types, for a call over that shape.
expression::Scope scope_over(const Map& op, std::span<const Layout> inputs, DType output,
                             const Dims& shape);
// The same for tensors of these layouts: the inputs, and then out. The shape is out's, but that the
// rows of reductions have their whole length.
expression::Scope scope_of(const Map& op, std::span<const Layout> tensors);
// An input's own extent along that axis of the shape that it broadcasts to.
Index row_length(const Layout& input, const Dims& shape, int axis);
// A Map's expression, in that scope.
Expression parse_formula(const Map& op, std::span<const Layout> tensors);

struct Shape {
  Shape(const Request& request, std::optional<Expression> formula_or_none);

  DeviceInfo device;
  std::optional<Expression> formula;
  bool in_place;

  // The rest has an entry for each input, and last for out. A row is the walk's innermost axis.
  // Each index(axis) in the formula is one more input, a "position". It takes no memory: its value
  // is its own offset in the walk.

  // Copies that only move bits have unsigned types here, so that they share kernels.
  std::vector<DType> types;
  std::vector<Argument> starts;
  // Out's strides are positive: a reversed axis is walked from its far end.
  Walk walk;
  // What the start of every row is aligned to, in elements.
  std::vector<Index> alignments;

  int out() const { return static_cast<int>(types.size()) - 1; }
  bool is_position(int tensor) const { return std::holds_alternative<Index>(starts[tensor]); }
  int column_axis() const { return walk.rank() - 1; }
  Index columns() const { return walk.sizes[column_axis()]; }
  Index step(int tensor) const { return walk.strides[tensor][column_axis()]; }
  double elements() const { return double(walk.count()); }
  // The formula's working type, made complex if any tensor is; or what a copy converts to.
  DType accumulator() const;
  Index widest() const;  // the bytes of the widest tensor's element
  // Roughly the instructions that an element takes, beyond its loads and its store.
  double cost() const { return formula ? formula->cost() : 0; }

  // The outer axis along which an input is contiguous, where out is so along the rows; else -1.
  int transposed_axis() const;
  // How an input is read by a kernel that transposes along that axis. With -1, by one that does
  // not.
  Reading reading(int input, int transposed_axis = -1) const;
  Index inputs_read(Reading how, int transposed_axis = -1) const;
  // Whether CUDA can move the tensor's rows in packs of 16 bytes of the widest type.
  bool moves_packs(int tensor) const;

  // The bytes that memory moves if it moves `line` at a time, and only a transposing kernel or a
  // broadcast uses a line twice.
  double traffic(Index line, int transposed_axis = -1) const;
  // Over the tiles of the transposed planes, with two more tensors: a tile's first row and column.
  Walk tiles(Index tile_rows, Index tile_columns) const;

  ProblemKey key() const;
  // With the inputs, the expression and the pointers. read(input) says how each input is read.
  KernelBuilder kernel(std::string_view file, const std::function<Reading(int)>& read) const;
};

void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

Testing<Copy> copy_testing();
Testing<Map> map_testing();

}  // namespace accy::copying
