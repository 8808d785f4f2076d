// Scans, sorts and top-k by CUB's device-wide routines.
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/version.cuh>
#include <functional>
#include <utility>
#include <vector>

#include "peer.hpp"
#include "runtime.cuh"

namespace kit {
namespace {

// Every routine of CUB's first says how much scratch it needs, when given none.
class Routine final : public Peer {
 public:
  using Function = std::function<cudaError_t(void* scratch, std::size_t& bytes)>;

  Routine(std::string name, Function function)
      : name_(std::move(name)), function_(std::move(function)) {
    check(function_(nullptr, bytes_));
    scratch_ = device_memory(bytes_);
  }

  std::string name() const override {
    return "CUB " + std::to_string(CUB_MAJOR_VERSION) + "." + std::to_string(CUB_MINOR_VERSION) +
           "." + std::to_string(CUB_SUBMINOR_VERSION) + " " + name_;
  }
  void run() override { check(function_(scratch_.get(), bytes_)); }

 private:
  std::string name_;
  Function function_;
  std::size_t bytes_ = 0;
  std::shared_ptr<void> scratch_;
};

struct AddInF32 {
  __device__ float operator()(float a, float b) const { return a + b; }
};
struct Times {
  int factor;
  __host__ __device__ int operator()(int i) const { return i * factor; }
};
struct Over {
  int divisor;
  __host__ __device__ int operator()(int i) const { return i / divisor; }
};
// The offset of a matrix's i-th element, counting down its columns.
struct DownColumns {
  int rows;
  int columns;
  __host__ __device__ int operator()(int i) const { return i % rows * columns + i / rows; }
};

template <class Function>
auto of_indices(Function function) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), function);
}

template <class T>
struct Typed {
  explicit Typed(const Call& call, int tensor = 0)
      : in(static_cast<const T*>(call.in[tensor])),
        out(static_cast<T*>(call.out[tensor])),
        count(call.m * call.n) {}
  const T* in;
  T* out;
  int count;
};

template <class T>
Peer* scan(const Call& call) {
  return new Routine("InclusiveSum", [x = Typed<T>(call)](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, x.in, x.out, x.count);
  });
}

// As in accy, the totals are kept in f32 and rounded once.
Peer* scan_halves(const Call& call) {
  return new Routine("InclusiveScanInit",
                     [x = Typed<__half>(call)](void* scratch, std::size_t& bytes) {
                       return cub::DeviceScan::InclusiveScanInit(scratch, bytes, x.in, x.out,
                                                                 AddInF32{}, 0.0f, x.count);
                     });
}

// CUB scans one sequence, so lines are told apart by keys, and columns are read in turn.
Peer* scan_lines(const Call& call) {
  const Typed<float> x(call);
  const int rows = call.m;
  const int columns = call.n;
  return new Routine("InclusiveSumByKey", [=, axis = call.axis](void* scratch, std::size_t& bytes) {
    if (axis == 1) {
      return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, of_indices(Over{columns}), x.in,
                                                x.out, x.count);
    }
    const auto order = of_indices(DownColumns{rows, columns});
    return cub::DeviceScan::InclusiveSumByKey(
        scratch, bytes, of_indices(Over{rows}), thrust::make_permutation_iterator(x.in, order),
        thrust::make_permutation_iterator(x.out, order), x.count);
  });
}

template <class T>
Peer* sort_keys(const Call& call) {
  return new Routine("RadixSort", [x = Typed<T>(call)](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, x.in, x.out, x.count);
  });
}

Peer* sort_pairs(const Call& call) {
  const Typed<std::uint32_t> keys(call);
  const Typed<std::uint32_t> values(call, 1);
  return new Routine("RadixSort", [=](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.in, keys.out, values.in, values.out,
                                           keys.count);
  });
}

Peer* sort_rows(const Call& call) {
  const Typed<float> x(call);
  const auto starts = of_indices(Times{static_cast<int>(call.n)});
  return new Routine("SegmentedSort", [=, rows = call.m](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedSort::SortKeys(scratch, bytes, x.in, x.out, x.count, rows, starts,
                                              starts + 1);
  });
}

// Sorts the keys with their positions, and copies out the start of each row.
Peer* top_by_sorting(const Call& call) {
  const Typed<float> x(call);
  const std::size_t bytes_each = x.count * sizeof(float);
  const auto memory = device_memory(3 * bytes_each);
  auto* const keys = static_cast<float*>(memory.get());
  auto* const indices = reinterpret_cast<int*>(keys + x.count);
  int* const positions = indices + x.count;
  std::vector<int> host(x.count);
  for (int i = 0; i < x.count; ++i) host[i] = i % call.n;
  check(cudaMemcpy(positions, host.data(), bytes_each, cudaMemcpyHostToDevice));

  const auto starts = of_indices(Times{static_cast<int>(call.n)});
  const auto take = [call](void* to, const void* from) {
    check(cudaMemcpy2DAsync(to, call.k * 4, from, call.n * 4, call.k * 4, call.m,
                            cudaMemcpyDeviceToDevice));
  };
  const char* const name = call.m == 1 ? "RadixSort" : "SegmentedRadixSort";
  return new Routine(name, [=, held = memory](void* scratch, std::size_t& bytes) {
    check(call.m == 1 ? cub::DeviceRadixSort::SortPairsDescending(scratch, bytes, x.in, keys,
                                                                  positions, indices, x.count)
                      : cub::DeviceSegmentedRadixSort::SortPairsDescending(
                            scratch, bytes, x.in, keys, positions, indices, x.count, call.m, starts,
                            starts + 1));
    if (scratch != nullptr) {
      take(call.out[0], keys);
      take(call.out[1], indices);
    }
    return cudaSuccess;
  });
}

}  // namespace
}  // namespace kit

// Signed sums are done unsigned, where wrapping is defined and gives the same bits.
kit::Peer* kit_make_peer(const kit::Call& call) {
  using namespace kit;
  const std::string_view type = call.dtype;
  const bool pairs = call.in[1] != nullptr;
  if (call.op == "topk") {
    if (type == "f32") return top_by_sorting(call);
  } else if (call.m > 1) {
    if (type == "f32" && !pairs) return call.op == "scan" ? scan_lines(call) : sort_rows(call);
  } else if (call.op == "scan") {
    if (type == "i8") return scan<std::uint8_t>(call);
    if (type == "f16") return scan_halves(call);
    if (type == "i32") return scan<std::uint32_t>(call);
    if (type == "f32") return scan<float>(call);
    if (type == "i64") return scan<std::uint64_t>(call);
  } else if (type == "u32") {
    return pairs ? sort_pairs(call) : sort_keys<std::uint32_t>(call);
  } else if (!pairs) {
    if (type == "f32") return sort_keys<float>(call);
    if (type == "u64") return sort_keys<std::uint64_t>(call);
  }
  throw std::runtime_error("the plugin has no CUB routine for this");
}
