// Random calls that reach the corners of the tensor-core kernels, which sizes spread over the
// magnitudes seldom do.
#pragma once

#include "runtime/family.hpp"

namespace accy::matmul {

// Crosses tiles and laps the ring of stages, or has more tiles than the GPU has multiprocessors, or
// is long enough to split.
Sample random_tensor_call(const DeviceInfo& device, Random& random);

// Matrices whose rows or columns are aligned lines, so far apart that TMA takes them.
Layout random_mappable_layout(DType dtype, const Dims& shape, bool by_columns, Random& random);

}  // namespace accy::matmul
