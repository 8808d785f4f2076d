// Every op, one line each. FAMILY(name) stands for make_name_family(), in some family.cpp.
#include "runtime/family.hpp"

#define ACCY_FAMILIES(FAMILY) \
  FAMILY(copy)                \
  FAMILY(scan)                \
  FAMILY(matmul)              \
  FAMILY(syrk)                \
  FAMILY(sort)                \
  FAMILY(argsort)             \
  FAMILY(topk)                \
  FAMILY(map)                 \
  FAMILY(reduce)              \
  FAMILY(einsum)              \
  FAMILY(gather)              \
  FAMILY(segment_sum)         \
  FAMILY(compact)             \
  /* the end */

namespace accy {

#define ACCY_DECLARE(name) const Family* make_##name##_family();
ACCY_FAMILIES(ACCY_DECLARE)

std::span<const Family* const> builtin_families() {
  // Leaked, since static destructors may still run ops.
#define ACCY_MAKE(name) make_##name##_family(),
  static const auto* families = new std::vector<const Family*>{ACCY_FAMILIES(ACCY_MAKE)};
  return *families;
}

// At load, so that no fork can come in the middle of it.
[[gnu::constructor]] static void make_builtin_families() { builtin_families(); }

}  // namespace accy
