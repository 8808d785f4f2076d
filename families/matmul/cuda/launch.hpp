// What CUDA's algorithms share: their launches' common part, and counts for the cost model.
#pragma once

#include "families/common/cuda_effort.hpp"
#include "families/common/kernel_builder.hpp"
#include "families/matmul/problem.hpp"

namespace accy::matmul {

// The time of a product's launch. It reads its factors ahead, and moves each byte once.
double product_ns(const Shape& shape, CudaEffort effort);
// The same for one that multiplies on the FMA pipes, in the type of its sums.
double fma_product_ns(const Shape& shape, CudaEffort effort);

// Bytes that reading one element moves, where a stride wastes the rest of its sector.
double moved_bytes(const Matrix& factor);

// Enough slices of k to fill a large GPU with blocks, which also bounds the workspace.
Index cuda_slices(const Shape& shape, Index blocks);

// Why that many blocks cannot compute it; empty if they can.
std::string unless_launchable(const Shape& shape, Index blocks);

// Claims no more than an element's alignment for them. A kernel for any size has wide accesses
// to all of its matrices or to none, which spares it a variant for each mixture.
void narrow(std::initializer_list<Matrix*> matrices);

// Whether c can be written in quads. For any size, the extras' rows must then have them too.
bool has_output_quads(const Shape& shape);

// Starts a launch with all that kernels/cuda/output.cuh needs.
KernelBuilder cuda_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                          bool stores_quads);

// The same, and whether each factor is read in quads, for the kernels of the FMA pipes.
KernelBuilder fma_kernel(const Shape& shape, std::string_view file, Order a, Order b,
                         bool stores_quads);

}  // namespace accy::matmul
