// Reading the operands of mma.sync from shared memory.
#pragma once

// Four matrices of 8 x 8. Lane 8m + r gives the shared address of row r of the m-th.
template <bool Transposed>
ACCY_FN Pack<u32, 4> load_matrices(u32 address) {
  Pack<u32, 4> m;
#define ACCY_LOAD(form)                                                                   \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                           \
               : "r"(address)                                                             \
               : "memory")
  if constexpr (Transposed) {
    ACCY_LOAD(".trans");
  } else {
    ACCY_LOAD("");
  }
#undef ACCY_LOAD
  return m;
}
