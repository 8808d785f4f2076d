// What the programs that run other people's kernels have in common.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

#include "tests/gpusim/gpusim.hpp"

template <class T>
T* device_array(size_t count) {
  T* array = nullptr;
  cudaMalloc(&array, count * sizeof(T));
  return array;
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* array = device_array<T>(values.size());
  cudaMemcpyAsync(array, values.data(), values.size() * sizeof(T), cudaMemcpyDefault);
  return array;
}

// CUB is called twice: for the size of its scratch, and then to work.
template <class Call>
void with_scratch(Call call) {
  size_t bytes = 0;
  call(nullptr, bytes);
  call(device_array<char>(bytes), bytes);
}

inline int failures = 0;

inline void conclude(const char* what, bool right) {
  std::printf("%s %s\n", right ? "ok    " : "FAILED", what);
  failures += !right;
  gpusimRecover();
}

template <class T>
void expect_equal(const char* what, const T* array, const std::vector<T>& want) {
  std::vector<T> got(want.size());
  const auto status = cudaMemcpyAsync(got.data(), array, got.size() * sizeof(T), cudaMemcpyDefault);
  conclude(what, status == cudaSuccess && got == want);
}
