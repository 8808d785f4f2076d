// Element-wise work as its algorithms see it. Map has any number of inputs and an expression; Copy
// has one input and none.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "families/common/expression.hpp"
#include "families/common/kernel_builder.hpp"

namespace accy::copying {

// How a kernel reads an input along a row. kernels/inputs.hpp has the same list.
enum class Reading { forward, backward, broadcast, strided, transposed, unaligned };

struct Shape {
  Shape(const Request& request, std::optional<Expression> formula_or_none);

  DeviceInfo device;
  std::optional<Expression> formula;
  bool in_place;

  // The rest has an entry for each input, and last for out. A row is the walk's innermost axis.
  // The last inputs are the formula's positions, which take no memory: each is its own offset.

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
  double elements() const { return static_cast<double>(walk.count()); }
  // The formula's working type, or what a copy converts to.
  DType accumulator() const;
  Index widest() const;
  // Roughly the instructions that an element takes, beyond its loads and its store.
  double cost() const { return formula ? formula->cost() : 0; }

  // The outer axis along which an input is contiguous, where out is so along the rows; else -1.
  int transposed_axis() const;
  // For a kernel that transposes along that axis, or for -1 does not.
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
  // With all that kernels/inputs.hpp needs. read(input) says how each is read.
  KernelBuilder kernel(std::string_view file, const std::function<Reading(int)>& read) const;
};

Problem analyze_elementwise(const Request& request, std::optional<Expression> formula);
void offer_cpu_algorithms(Catalog<Shape>& catalog);
void offer_cuda_algorithms(Catalog<Shape>& catalog);

// For selftest: a shape for out, and how inputs of these types lie under it.
std::vector<Layout> sample_layouts(std::span<const DType> inputs, DType output, Index most_elements,
                                   Random& random);

}  // namespace accy::copying
