// Every op, one line each. FAMILY(space, name) stands for space::make_name_family(), in a
// family.cpp.
#include "runtime/family.hpp"

#define ACCY_FAMILIES(FAMILY)          \
  FAMILY(copying, copy)                \
  FAMILY(scan, scan)                   \
  FAMILY(matmul, matmul)               \
  FAMILY(matmul, syrk)                 \
  FAMILY(matmul, herk)                 \
  FAMILY(matmul, matmul_topk)          \
  FAMILY(sort, sort)                   \
  FAMILY(sort, argsort)                \
  FAMILY(sort, topk)                   \
  FAMILY(copying, map)                 \
  FAMILY(reducing, reduce)             \
  FAMILY(einsum, einsum)               \
  FAMILY(gathering, gather)            \
  FAMILY(segments, segment_sum)        \
  FAMILY(gathering, compact)           \
  FAMILY(attention, attention)         \
  FAMILY(gathering, take_along_axis)   \
  FAMILY(gathering, run_length_encode) \
  FAMILY(segments, segment_reduce)     \
  FAMILY(scattering, scatter)          \
  FAMILY(searching, search_sorted)     \
  /* the end */

namespace accy {

#define ACCY_DECLARE(space, name)       \
  namespace space {                     \
  const Family* make_##name##_family(); \
  }
ACCY_FAMILIES(ACCY_DECLARE)

std::span<const Family* const> builtin_families() {
  // Leaked, since static destructors may still run ops.
#define ACCY_MAKE(space, name) space::make_##name##_family(),
  static const auto* families = new std::vector<const Family*>{ACCY_FAMILIES(ACCY_MAKE)};
  return *families;
}

// At load, so that no fork can come in the middle of it.
[[gnu::constructor]] static void make_builtin_families() { builtin_families(); }

}  // namespace accy
