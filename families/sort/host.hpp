// What selftest and the tuner need of both sort families, on host tensors.
#pragma once

#include "families/sort/shape.hpp"

namespace accy::sort {

// The layouts of a random call of that form, and its axis.
struct SampledCall {
  std::vector<Layout> layouts;
  Index axis = -1;
};
SampledCall sample_call(Form form, const DeviceInfo& device, Random& random);

// Mostly uniform keys, with some repeats and every special value.
void fill_keys(const Tensor& keys, Random& random);
// Values that tell positions apart, as far as their type can.
void fill_values(const Tensor& values, Random& random);

// std::stable_sort on each row.
void reference_sort(Form form, int axis, bool descending, std::span<const Tensor> tensors);

}  // namespace accy::sort
