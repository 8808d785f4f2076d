// Matrices as the tensor-core kernels read them: lines of contiguous elements. What accesses they
// allow, and copies for those that allow too little.
#pragma once

#include "families/matmul/problem.hpp"

namespace accy::matmul {

struct Access {
  int bytes;    // each line starts on a multiple of this
  bool ragged;  // and does not end on one
};

// The widest that a factor allows.
Access access_of(const Matrix& factor);

// Adds a step to `program` that copies a factor into aligned lines along that axis.
Matrix realigned(const Matrix& factor, const Dims& batch, Order order, Program& program);
double realigning_ns(const Matrix& factor, const Dims& batch, const DeviceInfo& device);

// A batch of matrices as a tensor map of items, lines and planes.
struct Mapping {
  TensorMapRef map;
  Dims plane_strides;  // from a batch's position to its plane
};

// For boxes of 128 bytes of that many lines. Empty if TMA cannot take the matrix. The slices of a
// split share one plane; `depth_strides` tells them from batches, and is empty for c.
std::optional<Mapping> mapping_of(const Matrix& matrix, const Dims& batch,
                                  const Dims& depth_strides, int box_lines);

}  // namespace accy::matmul
