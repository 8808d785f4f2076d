// Runs the CUB algorithm named by the macro JOB once, on random data, so that gpusim can count it.
// Arguments: the length, or the number of rows and their length.
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <random>
#include <string>

#include "tests/gpusim/calibration/calibration.cuh"

namespace {

template <class T>
const T* random_array(int count) {
  std::mt19937_64 random(1);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random());
  return upload(values);
}

template <class T>
struct Scan {
  static void run(int count, int) {
    const T* in = random_array<T>(count);
    T* out = device_array<T>(count);
    with_scratch([&](void* scratch, size_t& bytes) {
      cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count);
    });
  }
};

template <class T>
struct SortKeys {
  static void run(int count, int) {
    const T* in = random_array<T>(count);
    T* out = device_array<T>(count);
    with_scratch([&](void* scratch, size_t& bytes) {
      cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, count);
    });
  }
};

template <class T>
struct SortPairs {
  static void run(int count, int) {
    const T* in[] = {random_array<T>(count), random_array<T>(count)};
    T* out[] = {device_array<T>(count), device_array<T>(count)};
    with_scratch([&](void* scratch, size_t& bytes) {
      cub::DeviceRadixSort::SortPairs(scratch, bytes, in[0], out[0], in[1], out[1], count);
    });
  }
};

template <class T>
struct SortRows {
  static void run(int rows, int length) {
    const T* in = random_array<T>(rows * length);
    T* out = device_array<T>(rows * length);
    std::vector<int> starts;
    for (int row = 0; row <= rows; ++row) starts.push_back(row * length);
    const int* offsets = upload(starts);
    with_scratch([&](void* scratch, size_t& bytes) {
      cub::DeviceSegmentedSort::SortKeys(scratch, bytes, in, out, rows * length, rows, offsets,
                                         offsets + 1);
    });
  }
};

using scan_i8 = Scan<std::int8_t>;
using scan_i32 = Scan<std::int32_t>;
using scan_f32 = Scan<float>;
using scan_i64 = Scan<std::int64_t>;
using sort_u32 = SortKeys<std::uint32_t>;
using sort_u64 = SortKeys<std::uint64_t>;
using sort_pairs = SortPairs<std::uint32_t>;
using sort_rows = SortRows<std::uint32_t>;

}  // namespace

int main(int count, char** words) {
  JOB::run(std::stoi(words[1]), std::stoi(words[count - 1]));
  return cudaStreamSynchronize(nullptr) != cudaSuccess;
}
