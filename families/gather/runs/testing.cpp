// What selftest and the tuner use of RunLengthEncode: seeded calls and data, and the reference.
#include <cmath>

#include "families/common/sampling.hpp"
#include "families/gather/runs/problem.hpp"

namespace accy::gathering {
namespace {

Sample sample_runs(const DeviceInfo& device, Random& random) {
  const DType input = random_type(random);
  const DType output = random.chance(0.8) ? input : random_type(random);
  const Index length = random_size(device.is_cuda() ? 14'000 : 60'000, random);
  const auto index_type = [&] { return random.pick({DType::i32, DType::i64}); };
  return {RunLengthEncode{},
          {random_layout(input, {length}, Role::Access::read, random),
           random_layout(output, {length}, Role::Access::write, random),
           random_layout(index_type(), {length + 1}, Role::Access::write, random),
           Layout::row_major(index_type(), {})}};
}

// Stretches of every length, with short or long runs. A run of zeros or NaNs has both signs.
void fill(const RunLengthEncode& /*op*/, std::span<const Tensor> tensors, Random& random) {
  Index left = 0;
  double heads = 0;
  double value = 0;
  generate(tensors[0], [&] {
    if (left-- == 0) {
      left = random_size(3000, random);
      heads = random.pick({0.0, 0.02, 0.25, 0.25, 1.0});
    }
    if (random.chance(heads)) value = random.pick({0.0, 1.0, -1.0, 2.5, 100.0, 256.0, double(NAN)});
    return (value == 0 || std::isnan(value)) && random.chance(0.5) ? -value : value;
  });
}

void reference(const RunLengthEncode& /*op*/, std::span<const Tensor> tensors) {
  const Tensor& x = tensors[0];
  const auto equal = [&](Scalar a, Scalar b) {
    if (!is_floating(x.dtype())) return a.as<Index>() == b.as<Index>();
    return a.as<double>() == b.as<double>() ||
           (std::isnan(a.as<double>()) && std::isnan(b.as<double>()));
  };
  Index runs = 0;
  for (Index i = 0; i < x.size(); ++i) {
    if (i > 0 && equal(load_at(x, Dims{i - 1}), load_at(x, Dims{i}))) continue;
    move_element(x, {i}, tensors[1], {runs});
    store_at(tensors[2], Dims{runs++}, i);
  }
  store_at(tensors[2], Dims{runs}, x.size());
  store(tensors[3].data(), tensors[3].dtype(), runs);
}

}  // namespace

Testing<RunLengthEncode> run_length_encode_testing() { return {sample_runs, fill, reference}; }

}  // namespace accy::gathering
