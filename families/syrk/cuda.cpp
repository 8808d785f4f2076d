// CUDA's candidates.
#include "families/matmul/catalogs.hpp"
#include "families/syrk/shape.hpp"

namespace accy::syrk {

void offer_cuda_kernels(Catalog<Shape>& catalog) { matmul::offer_cuda_last_resort(catalog); }

}  // namespace accy::syrk
