// The start of every CUDA kernel.
#pragma once

#define ACCY_FN __device__ __forceinline__

// Opens the entry point; takes the arguments of __launch_bounds__.
#define ACCY_KERNEL(...)                                    \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
      ACCY_ENTRY(const __grid_constant__ Args args)

#include "families/common/kernels/prelude.hpp"

constexpr int kWarp = 32;
constexpr u32 kAllLanes = 0xffffffff;

template <class To, class From>
ACCY_FN To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// N elements moved by one aligned access, or by several of 16 bytes.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T items[N];
  ACCY_FN T& operator[](int i) { return items[i]; }
  ACCY_FN const T& operator[](int i) const { return items[i]; }
};

// Opaque, and read by TMA where it lies among the arguments.
struct alignas(128) TensorMap {
  u64 words[16];
};

// The launch's dynamic shared memory.
template <class T>
ACCY_FN T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
}
