// libxsmm's bare kernels. It is a static library, so it is found when the benchmark is built.
#pragma once

namespace accy::bench {

// Takes b, a and c, in that order.
using XsmmKernel = void (*)(const float*, const float*, float*, ...);

// For row-major c = a @ b, where rows of b and c are `stride` apart. Null if libxsmm is missing, or
// has no such kernel.
XsmmKernel xsmm_kernel(int m, int n, int k, int stride);

}  // namespace accy::bench
