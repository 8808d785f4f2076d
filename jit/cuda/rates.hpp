#pragma once

#include "jit/cuda_rates.hpp"

namespace accy::jit_cuda {

// Those of the newest architecture that is no newer than this, or else of the oldest.
CudaRates rates_of(int capability);

}  // namespace accy::jit_cuda
