// A named number in the CPU's cost models, which `accy fit` can estimate from measured times.
#pragma once

#include "runtime/family.hpp"

namespace accy {

// Read it as rates::name(device). It steers predictions and the division of work among threads,
// and never the bits of a candidate's result.
struct Rate {
  std::string_view name;
  double shipped;  // positive

  double operator()(const DeviceInfo& device) const {
    return device.cpu.trial_rates == nullptr ? shipped : among(*device.cpu.trial_rates);
  }

 private:
  [[gnu::cold, gnu::noinline]] double among(RateValues& trial) const {
    return trial.try_emplace(name, shipped).first->second;
  }
};

}  // namespace accy

#define ACCY_RATE(name, value) \
  inline constexpr Rate name { #name, value }
