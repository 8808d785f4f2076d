// Fits CUDA's cost model to measured times: an architecture's rates, and each kernel's efficiency.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/signature.hpp"

namespace accy {

struct TimedCall {
  Signature signature;
  DeviceInfo device;
  std::multimap<std::string, double> ns{};  // by candidate; each must fit the call
};

// How well a model agrees with the times.
struct ModelScore {
  // The geometric mean of the factor between a prediction and its time, less 1.
  double error = 0;
  // The speed of the timed candidate that it ranks first, as a share of the fastest one's: a
  // geometric mean over the calls.
  double choice = 0;
};

struct FittedModel {
  struct KernelEfficiency {
    std::string family;
    std::string kernel;
    double value = 1;
  };

  CudaRates rates;  // without efficiencies
  std::vector<KernelEfficiency> efficiencies;
  ModelScore before;
  ModelScore after;
};

struct RateField {
  std::string_view name;
  double CudaRates::* member;
};
// In the struct's order.
std::span<const RateField> rate_fields();

// The calls, of which there is at least one, are on devices of one architecture. A rate that the
// times say nothing about stays as those devices have it.
FittedModel fit_model(std::span<const TimedCall> calls);

}  // namespace accy
