#include "tools/bench/cuda/data.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "accy/buffer.hpp"
#include "jit/backend.hpp"

namespace accy::bench {
namespace {

// An element is handled as its bits, in a word. `type` is a DType's code.
constexpr const char* kKernels = R"(
using Word = unsigned long long;
enum : Word { kF16 = 9, kBf16 = 10, kF32 = 11, kF64 = 12 };
struct Array { char* data; Word count, width, type; };

#define FOR_EACH(i, array)                                                  \
  for (Word i = blockIdx.x * Word{blockDim.x} + threadIdx.x; i < array.count; \
       i += gridDim.x * Word{blockDim.x})

template <class Visit>
__device__ void at(const Array& array, char* data, Word i, Visit visit) {
  if (array.width == 1) visit(reinterpret_cast<unsigned char*>(data)[i]);
  if (array.width == 2) visit(reinterpret_cast<unsigned short*>(data)[i]);
  if (array.width == 4) visit(reinterpret_cast<unsigned*>(data)[i]);
  if (array.width == 8) visit(reinterpret_cast<Word*>(data)[i]);
}

struct Randomize { Array array; Word seed, whole; };
extern "C" __global__ void randomize(const Randomize args) {
  FOR_EACH(i, args.array) {
    Word bits = ((args.seed << 40) + i + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    const unsigned top = bits >> 40;
    const float value = args.whole ? int(top % 3) - 1 : top * 0x1p-23f - 1;
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    if (args.array.type == kF16) bits = half;
    if (args.array.type == kBf16) bits = __float_as_uint(value) >> 16;
    if (args.array.type == kF32) bits = __float_as_uint(value);
    if (args.array.type == kF64) bits = __double_as_longlong(args.whole ? value : (bits >> 11) * 0x1p-52 - 1);
    at(args.array, args.array.data, i, [&](auto& element) { element = bits; });
  }
}

struct Compare { Array array; char* expected; Word* differences; double absolute, relative; };
extern "C" __global__ void compare(const Compare args) {
  Word differences = 0;
  FOR_EACH(i, args.array) {
    Word actual = 0, expected = 0;
    at(args.array, args.array.data, i, [&](auto element) { actual = element; });
    at(args.array, args.expected, i, [&](auto element) { expected = element; });
    if (args.absolute == 0) {
      differences += actual != expected;
    } else {
      const auto value = [&](Word bits) -> double {
        if (args.array.type == kF64) return __longlong_as_double(bits);
        return __uint_as_float(bits << (args.array.type == kBf16 ? 16 : 0));
      };
      const double a = value(actual), e = value(expected);
      differences += !(fabs(a - e) <= args.absolute + args.relative * fabs(e));
    }
  }
  if (differences != 0) atomicAdd(args.differences, differences);
}

extern "C" __global__ void nothing(Word) {}
)";

std::uint64_t address(const Tensor& tensor) { return std::bit_cast<std::uint64_t>(tensor.data()); }

}  // namespace

const Kernel& DeviceData::kernel(const std::string& name) {
  if (product_.empty()) {
    product_ = compiler_for(Device::Kind::cuda).compile({"data", kKernels}, gpu_.info().target);
  }
  std::shared_ptr<const Kernel>& loaded = kernels_[name];
  if (!loaded) loaded = gpu_.load(name, product_, nullptr);
  return *loaded;
}

void DeviceData::launch(const std::string& name, const Tensor& array,
                        std::initializer_list<std::uint64_t> arguments) {
  // A complex array is taken as its parts.
  const DType part = part_type(array.dtype());
  const std::uint64_t count = array.size() * size_of(array.dtype()) / size_of(part);
  std::vector<std::uint64_t> words = {address(array), count, size_of(part),
                                      static_cast<std::uint64_t>(part)};
  words.insert(words.end(), arguments);
  const Geometry geometry{.blocks = std::min<Index>(ceil_div(array.size(), 256), 1 << 14),
                          .threads = 256};
  const Kernel& code = kernel(name);
  gpu_.submit(Steps([&](Queue& queue) { queue.launch(code, geometry, words); }), nullptr);
}

void DeviceData::randomize(const GpuCall& problem, const Tensor& tensor, std::uint64_t seed) {
  if (is_quantized(tensor.dtype())) {
    const Buffer weights = empty(tensor.dtype(), {tensor.size()});
    Random random(seed);
    fill_weights(weights, random, Weights::fractional);
    return gpu_.upload(tensor.data(), weights.data(), bytes_of(tensor.dtype(), tensor.size()),
                       nullptr);
  }
  launch("randomize", tensor, {seed, problem.call.op == "scan"});
}

void DeviceData::fill(const Tensor& tensor, std::uint8_t byte) {
  const std::size_t bytes = tensor.size() * size_of(tensor.dtype());
  gpu_.submit(Steps([&](Queue& queue) { queue.fill(tensor.data(), byte, bytes); }), nullptr);
}

Index DeviceData::count_differences(const GpuCall& problem, const Tensor& actual,
                                    const Tensor& expected) {
  // Allows a last bit of bf16, or well over f32's error and under TF32's, or the like for f64, both
  // of the element itself and of a typical one.
  double relative = 0;
  const bool averages = problem.call.op == "attention";
  if (problem.call.multiplies() || averages)
    relative = problem.dtype == DType::bf16             ? 0x1p-7
               : part_type(problem.dtype) == DType::f32 ? 1e-4
                                                        : 1e-12;
  const double absolute = relative * (averages ? 0.5 : std::sqrt(problem.call.k) / 3);

  const Buffer counter = empty(DType::i64, {}, actual.device());
  fill(counter, 0);
  launch("compare", actual,
         {address(expected), address(counter), std::bit_cast<std::uint64_t>(absolute),
          std::bit_cast<std::uint64_t>(relative)});
  Index differences = 0;
  gpu_.download(&differences, counter.data(), sizeof differences, nullptr);
  return differences;
}

}  // namespace accy::bench
