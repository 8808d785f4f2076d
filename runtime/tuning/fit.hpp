// Fits a back end's cost model to measured times: its rates, and on CUDA, where all kernels share
// one formula, each kernel's efficiency.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/call/signature.hpp"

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

  // On CUDA all of CudaRates, in its order. On the CPU those that the predictions read, by name.
  std::vector<std::pair<std::string_view, double>> rates;
  std::vector<KernelEfficiency> efficiencies;
  ModelScore before;
  ModelScore after;
};

// The calls, of which there is at least one, are on CPUs, or on GPUs of one architecture. A rate
// that the times say nothing about stays as those devices have it.
FittedModel fit_model(std::span<const TimedCall> calls);

}  // namespace accy
