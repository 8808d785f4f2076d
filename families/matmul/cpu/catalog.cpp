// The CPU's candidates. Only those that pack, and the last resort, take a part of c.
#include "families/matmul/cpu/general.hpp"
#include "families/matmul/split.hpp"

namespace accy::matmul {

void offer_cpu_algorithms(Catalog<Shape>& catalog) {
  offer_packed(catalog);
  if (catalog.shape().part == Part::all) {
    offer_direct(catalog);
    offer_exact(catalog);
    offer_outer(catalog);
    offer_stream(catalog);
    offer_dot(catalog);
    offer_weights(catalog);
  }
  offer_gram(catalog);
  offer_whole(catalog, CpuGeneral{});
}

}  // namespace accy::matmul
