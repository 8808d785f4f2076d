// CUB's device-wide scan and radix sort, against the standard library.
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <random>

#include "tests/gpusim/calibration/calibration.cuh"

namespace {

// Too wide to share a word with its status, so it travels between blocks behind a flag. Its
// composition does not commute.
struct Affine {
  unsigned long long scale, shift;
  bool operator==(const Affine& other) const {
    return scale == other.scale && shift == other.shift;
  }
};
struct Compose {
  __host__ __device__ Affine operator()(const Affine& f, const Affine& g) const {
    return {f.scale * g.scale, f.shift * g.scale + g.shift};
  }
};

template <class T, class Op, class Make>
void scan(const char* what, int count, Op op, Make make) {
  std::vector<T> values(count);
  std::generate(values.begin(), values.end(), make);
  const T* in = upload(values);
  T* out = device_array<T>(count);
  with_scratch([&](void* scratch, size_t& bytes) {
    cub::DeviceScan::InclusiveScan(scratch, bytes, in, out, op, count);
  });
  std::partial_sum(values.begin(), values.end(), values.begin(), op);
  expect_equal(what, out, values);
}

void expect_scan_to_deadlock(int count) {
  int* data = upload(std::vector<int>(count));
  with_scratch([&](void* scratch, size_t& bytes) {
    cub::DeviceScan::InclusiveScan(scratch, bytes, static_cast<const int*>(data), data,
                                   cuda::std::plus<>(), count);
  });
  conclude("CUB scan deadlocks, as it should, if blocks start out of order",
           cudaStreamSynchronize(nullptr) == cudaErrorLaunchTimeout);
}

void sort(const char* what, int count, std::mt19937& random) {
  std::vector<float> keys(count);
  for (float& key : keys) key = (static_cast<int>(random() % 20001) - 10000) / 7.0F;
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  const float* keys_in = upload(keys);
  const int* order_in = upload(order);
  float* keys_out = device_array<float>(count);
  int* order_out = device_array<int>(count);
  with_scratch([&](void* scratch, size_t& bytes) {
    cub::DeviceRadixSort::SortPairs(scratch, bytes, keys_in, keys_out, order_in, order_out, count);
  });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  expect_equal(what, order_out, order);
}

}  // namespace

int main() {
  std::mt19937 random(1);
  for (const char* seed : {"0", "1", "2"}) {
    gpusimSet("GPUSIM_SEED", seed);
    // CUB's scan numbers its tiles by block index, and counts on blocks starting in that order.
    gpusimSet("GPUSIM_BLOCK_ORDER", "ascending");
    scan<int>("CUB scan of int", 200003, cuda::std::plus<>(), [&] { return random() % 100; });
    scan<double>("CUB scan of double", 50001, cuda::std::plus<>(), [&] { return random() % 100; });
    scan<Affine>("CUB scan of affine maps", 30011, Compose(),
                 [&] { return Affine{random() | 1, random()}; });
    gpusimSet("GPUSIM_BLOCK_ORDER", "shuffled");
    sort("CUB radix sort in one block", 1500, random);
    sort("CUB onesweep radix sort", 60013, random);
  }
  expect_scan_to_deadlock(200003);
  return failures;
}
