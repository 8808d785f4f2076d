// The CPU's algorithms, and what their launches have in common.
#pragma once

#include "families/matmul/cpu/partition.hpp"
#include "families/matmul/cpu/tile.hpp"
#include "families/matmul/summation.hpp"

namespace accy::matmul {

// The words of the workspace that a sum takes while it waits: see kernels/cpu/chains.hpp.
inline Index saved_words(const Shape& shape) { return is_chained(shape) ? 2 : 1; }

// Why a kernel that multiplies cannot run it; empty if it can.
inline std::string unless_k(const Shape& shape) {
  return shape.k() == 0 ? "needs k and alpha not 0" : "";
}

// For a kernel that spends little of its time finishing c. Its form for any size then also serves
// a lone column, whose transpose has other steps.
inline Shape with_any_steps(Shape shape) {
  shape.steps_vary = shape.device.any_size;
  return shape;
}

// Whether c and the extras can be read and written a vector at a time.
bool has_dense_output(const Shape& shape);
// Whether whole tiles go from registers to c. Else their sums pass through memory.
bool finishes_in_registers(const Shape& shape);

// What a kernel is compiled for.
struct CpuVariant {
  std::string_view file;
  Order a = Order::strided;
  Order b = Order::strided;
  Index lanes = 1;
  RegisterTile tile{};
  Extents extents = Extents::arguments;
};

// Starts a launch with all that kernels/cpu/output.hpp and kernels/cpu/blocks.hpp need.
KernelBuilder cpu_kernel(const Shape& shape, const CpuVariant& variant, const Partition& cut);
// Gives each worker that many sums of its own, from the start of a cache line.
void add_workspace(KernelBuilder& kernel, Program& program, const Shape& shape,
                   const Partition& cut, Index sums);

// The stride of packed rows of that many sums.
Index packed_stride(const Shape& shape, Index depth);
// The depth of equal steps through a slice, of at most about `deepest`.
Index step_depth(const Shape& shape, Index deepest);

// Enough slices for a large machine, while their sums stay small.
Index cpu_slices(const Shape& shape);

// Each algorithm offers its configurations, from the file of its name.
void offer_packed(Catalog<Shape>& catalog);
void offer_direct(Catalog<Shape>& catalog);
void offer_exact(Catalog<Shape>& catalog);
void offer_outer(Catalog<Shape>& catalog);
void offer_stream(Catalog<Shape>& catalog);
void offer_dot(Catalog<Shape>& catalog);
void offer_weights(Catalog<Shape>& catalog);
void offer_gram(Catalog<Shape>& catalog);

}  // namespace accy::matmul
