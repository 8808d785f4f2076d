// Pieces of the random calls that selftest makes.
#pragma once

#include "runtime/family.hpp"

namespace accy {

// Usually dense and row-major; else with axes permuted, padded, stepped or reversed. An input's
// axes may also be broadcast.
Layout random_layout(DType dtype, const Dims& shape, Role::Access access, Random& random);

// From 1 to `largest`, spread over the magnitudes, and often at or next to a power of two.
Index random_size(Index largest, Random& random);

// A shape of up to `max_rank` axes with at most `max_elements` elements.
Dims random_shape(int max_rank, Index max_elements, Random& random);

DType random_type(Random& random);

}  // namespace accy
