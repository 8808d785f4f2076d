#pragma once

#include "families/matmul/shape.hpp"

namespace accy::matmul {

// Each offers its device's candidates, ending with the last resort.
void offer_cpu_kernels(Catalog<Shape>& catalog);
void offer_cuda_kernels(Catalog<Shape>& catalog);

// The kernel `general`, which also takes any part of c.
void offer_cpu_last_resort(Catalog<Shape>& catalog);
void offer_cuda_last_resort(Catalog<Shape>& catalog);

}  // namespace accy::matmul
