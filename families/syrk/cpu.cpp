// The CPU's candidates.
#include "families/matmul/catalogs.hpp"
#include "families/syrk/shape.hpp"

namespace accy::syrk {

void offer_cpu_kernels(Catalog<Shape>& catalog) { matmul::offer_cpu_last_resort(catalog); }

}  // namespace accy::syrk
