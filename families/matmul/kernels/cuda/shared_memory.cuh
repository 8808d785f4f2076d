// Places in shared memory, and asynchronous copies to them.
#pragma once

// Shared memory is named by offsets into the launch's dynamic part.
template <class T>
ACCY_FN T& shared_at(u32 offset) {
  return *reinterpret_cast<T*>(dynamic_shared<u8>() + offset);
}
ACCY_FN u32 shared_address(u32 offset) {
  return u32(__cvta_generic_to_shared(dynamic_shared<u8>())) + offset;
}

constexpr bool kHasAsyncCopies = __CUDA_ARCH__ >= 800;

// A copy that is not `live` does nothing, without a branch. Else it reads `bytes` and adds zeros.
// Unless Ragged that is all or none, which the hardware takes as a predicate.
template <int Size, bool Ragged>
ACCY_FN void copy_async(u32 to, u64 from, int bytes, bool live) {
#define ACCY_COPY(cache, amount)                                                       \
  asm volatile(                                                                        \
      "{ .reg .pred live, none; setp.ne.u32 live, %4, 0; setp.eq.u32 none, %3, 0;\n"   \
      "@live cp.async." cache ".shared.global.L2::128B [%0], [%1], %2, " amount ";\n}" \
      :                                                                                \
      : "r"(shared_address(to)), "l"(from), "n"(Size), "r"(bytes), "r"(u32(live))      \
      : "memory")
  if constexpr (Size < 16) {
    ACCY_COPY("ca", "none");
  } else if constexpr (Ragged) {
    ACCY_COPY("cg", "%3");
  } else {
    ACCY_COPY("cg", "none");
  }
#undef ACCY_COPY
}
